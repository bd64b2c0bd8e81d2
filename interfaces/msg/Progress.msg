builtin_interfaces/Time started   # when the controller began it; speed scaling moves this on
float64 elapsed                   # along the trajectory, at the time started + elapsed
float64 duration
string[] joint_names
trajectory_msgs/JointTrajectoryPoint start   # the state that it was checked from
trajectory_msgs/JointTrajectory planned      # empty unless the guard planned the motion
uint8 ending                      # in a result: one of those below

uint8 ARRIVED = 1
uint8 FELL_SHORT = 2    # it was carried out, but the joints did not arrive
uint8 REJECTED = 3
uint8 UNSENT = 4        # it passed, in shadow mode
uint8 CANCELLED = 5
uint8 REPLACED = 6
uint8 INTERRUPTED = 7   # by a stop, a halt, a path tolerance or the controller
uint8 GUARD_DIED = 8
