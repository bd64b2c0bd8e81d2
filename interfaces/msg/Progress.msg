builtin_interfaces/Time started   # when the guard sent the trajectory
float64 elapsed
float64 duration
string[] joint_names
trajectory_msgs/JointTrajectoryPoint start   # the state that it was checked from
trajectory_msgs/JointTrajectory planned      # empty unless the guard planned the motion
