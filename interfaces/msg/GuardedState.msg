# What a GuardedController is doing, on its ~/guarded_state.
uint8 NO_LIMITS=0   # it has heard none that it can use, and moves nothing
uint8 RESTING=1
uint8 PLAYING=2     # the guard's steps
uint8 BRAKING=3
uint8 FOLLOWING=4   # another commander

# The bits of `limited`.
uint8 RANGE=1
uint8 VELOCITY=2
uint8 ACCELERATION=4
uint8 EFFORT=8
uint8 NOT_FINITE=16   # a command or a measurement

builtin_interfaces/Time stamp
string profile_hash
uint8 mode
bool stopped            # by the guard's latch or the e-stop: it obeys no other commander
string[] joint_names
float64[] positions     # its reference
float64[] velocities
uint8[] limited         # for each joint, since the last report
uint32 refused_steps    # in a row, for being too far from the joints
