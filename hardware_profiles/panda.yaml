version: 1
name: panda
notes:
  - >-
    The Franka Emika Panda without its hand. Ranges and efforts are from the URDF in
    Gepetto/example-robot-data. Velocity, acceleration and jerk are from panda_moveit_config in
    moveit/moveit_resources. Give `--urdf FILE` for torque and collision checks.

joints:
  panda_joint1:
    type: revolute
    min_position: -2.8973 rad
    max_position: 2.8973 rad
    max_velocity: 2.175 rad/s
    max_acceleration: 3.75 rad/s^2
    max_jerk: 300 rad/s^3
    max_effort: 87 N*m
  panda_joint2:
    type: revolute
    min_position: -1.7628 rad
    max_position: 1.7628 rad
    max_velocity: 2.175 rad/s
    max_acceleration: 1.875 rad/s^2
    max_jerk: 300 rad/s^3
    max_effort: 87 N*m
  panda_joint3:
    type: revolute
    min_position: -2.8973 rad
    max_position: 2.8973 rad
    max_velocity: 2.175 rad/s
    max_acceleration: 2.5 rad/s^2
    max_jerk: 300 rad/s^3
    max_effort: 87 N*m
  panda_joint4:
    type: revolute
    min_position: -3.0718 rad
    max_position: -0.0698 rad
    max_velocity: 2.175 rad/s
    max_acceleration: 3.125 rad/s^2
    max_jerk: 300 rad/s^3
    max_effort: 87 N*m
  panda_joint5:
    type: revolute
    min_position: -2.8973 rad
    max_position: 2.8973 rad
    max_velocity: 2.61 rad/s
    max_acceleration: 3.75 rad/s^2
    max_jerk: 300 rad/s^3
    max_effort: 12 N*m
  panda_joint6:
    type: revolute
    min_position: -0.0175 rad
    max_position: 3.7525 rad
    max_velocity: 2.61 rad/s
    max_acceleration: 5 rad/s^2
    max_jerk: 300 rad/s^3
    max_effort: 12 N*m
  panda_joint7:
    type: revolute
    min_position: -2.8973 rad
    max_position: 2.8973 rad
    max_velocity: 2.61 rad/s
    max_acceleration: 5 rad/s^2
    max_jerk: 300 rad/s^3
    max_effort: 12 N*m

controllers:
  arm:
    kind: trajectory
    topic: panda_arm_controller/joint_trajectory
    joints:
      - panda_joint1
      - panda_joint2
      - panda_joint3
      - panda_joint4
      - panda_joint5
      - panda_joint6
      - panda_joint7
    rate: 1000 Hz
