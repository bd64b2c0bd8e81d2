version: 1
name: bench_arm
notes: A made-up three-axis arm for the demo. Its figures describe no real robot.
urdf: bench_arm.urdf

joints:
  waist:
    type: revolute
    min_position: -170 deg
    max_position: 170 deg
    max_velocity: 180 deg/s
    max_acceleration: 8 rad/s^2
    max_effort: 40 N*m
  shoulder:
    type: revolute
    min_position: -120 deg
    max_position: 120 deg
    max_velocity: 180 deg/s
    max_acceleration: 8 rad/s^2
    max_effort: 60 N*m
  elbow:
    type: revolute
    min_position: -170 deg
    max_position: 170 deg
    max_velocity: 180 deg/s
    max_acceleration: 8 rad/s^2
    max_jerk: 400 rad/s^3
    max_effort: 40 N*m
    max_tracking_error: 30 deg

sensors:
  elbow_motor:
    topic: elbow/temperature
    type: sensor_msgs/msg/Temperature
    field: temperature
    max: 70 degC
    timeout: 1 s

controllers:
  arm:
    kind: trajectory
    topic: arm_controller/joint_trajectory
    joints: [waist, shoulder, elbow]
    rate: 500 Hz
    gains:
      waist: {kp: [0, 1500], ki: [0, 10000], kd: [0, 60]}
      shoulder: {kp: [0, 1500], ki: [0, 10000], kd: [0, 60]}
      elbow: {kp: [0, 600], ki: [0, 5000], kd: [0, 20]}

safety:
  # Generous, because the simulator shares its processor with everything else.
  state_timeout: 500 ms
  commander_timeout: 1500 ms
  latency: 100 ms
