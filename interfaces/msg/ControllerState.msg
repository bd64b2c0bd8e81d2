# What the simulator publishes where control_msgs/JointTrajectoryControllerState is not installed.
std_msgs/Header header
string[] joint_names
trajectory_msgs/JointTrajectoryPoint reference   # time_from_start is along its trajectory
float64 speed_scaling_factor
