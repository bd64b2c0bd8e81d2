"""Rules that turn what was seen of a robot into findings. None of them needs ROS or a model."""
