version: 1
name: turtlebot3_burger
notes:
  - >-
    Speeds are ROBOTIS's for the TurtleBot3 Burger (BURGER_MAX_LIN_VEL and BURGER_MAX_ANG_VEL in
    turtlebot3_teleop). Accelerations and the radius are from turtlebot3_navigation2's
    param/burger.yaml. The scanner's settings and the timeouts are our own choices.

base:
  max_linear_velocity: 0.22 m/s
  max_angular_velocity: 2.84 rad/s
  max_linear_acceleration: 2.5 m/s^2
  max_angular_acceleration: 3.2 rad/s^2
  radius: 0.1 m
  scanner:
    topic: scan
    timeout: 500 ms
    clearance: 8 cm
    own_radius: 0.1 m

controllers:
  base:
    kind: base
    topic: cmd_vel
    type: geometry_msgs/msg/TwistStamped
    command_rate: 20 Hz
    ramp: true

safety:
  command_timeout: 400 ms
