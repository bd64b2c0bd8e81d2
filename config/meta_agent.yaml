# Parameters of the nodes, read by the launch files and by `meta-agent bringup`.
# Limits are not set here, but in the profile. `ros2 param describe` explains each parameter.
/**/agent:
  ros__parameters:
    answer_timeout: 120.0
