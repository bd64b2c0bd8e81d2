# The profile in force, for every GuardedController. It is latched on guard/limits.
string profile_hash
JointLimits[] joints
float64 command_timeout      # of another commander's velocities and efforts
string estop_topic           # fully resolved; empty if there is none
