"""The agent's runtime. It needs no ROS: start from `runtime.Agent`."""
