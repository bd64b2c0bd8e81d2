# One checked command of a stream, for a GuardedController. Arrays are in the order of its joints.
builtin_interfaces/Time stamp   # on the sender's clock, which need not agree with the controller's
float64 period                  # seconds until the next step is due
float64[] values                # positions, velocities or efforts
# The checked way to rest, for when no next step comes: all joints slow to zero together.
float64[] velocities            # of the joints at this step
float64 time_to_rest
