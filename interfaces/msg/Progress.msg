builtin_interfaces/Time started   # when the controller began it; speed scaling moves this on
float64 elapsed                   # along the trajectory, at the time started + elapsed
float64 duration
string[] joint_names
trajectory_msgs/JointTrajectoryPoint start   # the state that it was checked from
trajectory_msgs/JointTrajectory planned      # empty unless the guard planned the motion
