version: 1
name: ur5
notes:
  - >-
    Limits are Universal Robots' for the UR5 (CB3), from config/ur5/joint_limits.yaml in
    Universal_Robots_ROS2_Description, which cites the user manual, version 3.13. The elbow's range
    there is half a turn each way.
  - >-
    Universal Robots publishes no acceleration limit, so none is given and none is checked. Add
    your cell's own, and give `--urdf FILE` for torque and collision checks.

joints:
  shoulder_pan_joint: &large
    type: revolute
    min_position: -360 deg
    max_position: 360 deg
    max_velocity: 180 deg/s
    max_effort: 150 N*m
  shoulder_lift_joint: *large
  elbow_joint:
    <<: *large
    min_position: -180 deg
    max_position: 180 deg
  wrist_1_joint: &small
    <<: *large
    max_effort: 28 N*m
  wrist_2_joint: *small
  wrist_3_joint: *small

controllers:
  arm:
    kind: trajectory
    topic: scaled_joint_trajectory_controller/joint_trajectory
    joints:
      - shoulder_pan_joint
      - shoulder_lift_joint
      - elbow_joint
      - wrist_1_joint
      - wrist_2_joint
      - wrist_3_joint
    rate: 125 Hz
