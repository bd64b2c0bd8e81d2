# What the simulator takes where control_msgs/SpeedScalingFactor is not installed.
float64 factor
