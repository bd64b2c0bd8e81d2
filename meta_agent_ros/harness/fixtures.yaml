# Made-up situations. They test how packets are assembled; they say nothing of real robots.
labelled_by: model-labelled

fixtures:
  - id: sluggish_elbow
    split: train
    task: {text: the elbow is sluggish; tune it, robot: arm_a, task_type: robotics, tags: [elbow]}
    history:
      - {summary: tune the elbow, outcome: failure, failure_reason: oscillated at kp 500, route: tune, tags: [elbow, oscillation], days_ago: 40, needed: true}
      - {summary: tune the elbow with a lower sensitivity, route: tune, tags: [elbow], verified_by: [tuning_trial], days_ago: 39, needed: true}
      - {summary: park the arm, route: move, verified_by: [measured_state]}
    expected: {route: tune, checks: [tuning_trial], tags: [oscillation]}
  - id: wrist_buzz
    split: train
    task: {text: the wrist buzzes at rest, robot: arm_a, task_type: robotics, tags: [wrist]}
    history:
      - {summary: wrist buzzes when it holds still, route: tune, tags: [wrist, noise], verified_by: [tuning_trial, signal_figures], days_ago: 12, needed: true}
    expected: {route: tune, checks: [tuning_trial, signal_figures], tags: [noise]}
  - id: path_jitter
    split: train
    task: {text: fix the jitter on straight paths, workspace: /rover, task_type: robotics}
    history:
      - {summary: fix path jitter by smoothing the planner, outcome: failure, failure_reason: the jitter stayed, route: code, tags: [planner], days_ago: 5, needed: true}
      - {summary: path jitter came from late odometry, route: signals, tags: [odometry], verified_by: [signal_figures], days_ago: 4, needed: true}
    expected: {route: signals, checks: [signal_figures], tags: [odometry]}
  - id: first_home
    split: train
    task: {text: move every joint home, robot: gantry, task_type: robotics}
    expected: {route: move, checks: [validate_command, measured_state]}
  - id: broken_build
    split: train
    task: {text: fix the build of the driver package, workspace: /rover, task_type: agentic}
    history:
      - {summary: the driver package did not build without its message dependency, route: code, tags: [cmake], verified_by: [colcon test], days_ago: 20, needed: true}
      - {summary: rename the launch files, route: code, verified_by: [tests]}
    expected: {route: code, checks: [tests, colcon test], tags: [cmake]}
  - id: shoulder_shakes_zh
    split: train
    task: {text: 加了负载以后肩关节振荡, robot: arm_a, task_type: robotics}
    history:
      - {summary: 更换负载后肩关节振荡，重新整定, route: tune, tags: [payload], verified_by: [tuning_trial], days_ago: 9, needed: true}
    expected: {route: tune, checks: [tuning_trial], tags: [payload]}
  - id: near_failed_gains
    split: train
    task: {text: try stiffer gains, robot: delta, task_type: robotics, config: {kp: 410, kd: 9}}
    history:
      - {summary: trial 3, outcome: failure, failure_reason: effort saturated, route: tune, config: {kp: 420, kd: 9}, tags: [saturation], days_ago: 90, needed: true}
      - {summary: trial 1, route: tune, config: {kp: 40, kd: 2}}
      - {summary: trial 2, route: tune, config: {kp: 120, kd: 4}}
    expected: {route: tune, checks: [tuning_trial, simulate_first], tags: [saturation]}
  - id: effort_tradeoff
    split: train
    task: {text: sweep kp and kd for error against effort, robot: delta, task_type: campaign}
    history:
      - {summary: sweep of kp lost its points above the gain bounds, outcome: failure, failure_reason: rejected by the guard, route: campaign, tags: [bounds], days_ago: 15, needed: true}
    expected: {route: campaign, checks: [all_points_ran], tags: [bounds]}
  - id: stale_state
    split: train
    task: {text: every command is refused with stale state, robot: gantry, task_type: robotics}
    history:
      - {summary: stale state refusals came from a wrong use_sim_time, route: inspect, robot: arm_a, tags: [clock], verified_by: [live_graph], days_ago: 30, needed: true}
    expected: {route: inspect, checks: [live_graph], tags: [clock]}
  - id: plain_move_after_tuning
    split: train
    task: {text: turn the waist to 30 degrees, robot: scara, task_type: robotics, tags: [waist]}
    history:
      - {summary: tune the waist, route: tune, tags: [waist], verified_by: [tuning_trial]}
    expected: {route: move, checks: [validate_command, measured_state]}
  - id: hot_motor
    split: train
    task: {text: the lift motor gets hot during picks, robot: gantry, task_type: robotics}
    history:
      - {summary: lift motor hot from a dragging brake, route: signals, tags: [brake], verified_by: [signal_figures], days_ago: 60, needed: true}
      - {summary: move the lift to the pick height, route: move, tags: [lift], verified_by: [measured_state]}
    expected: {route: signals, checks: [signal_figures], tags: [brake]}
  - id: add_parameter
    split: train
    task: {text: add a timeout to the docking node, workspace: /dock, task_type: agentic}
    history:
      - {summary: why docking is slow, route: inspect, verified_by: [live_graph], days_ago: 3}
    expected: {route: code, checks: [tests]}

  - id: knee_overshoot
    split: heldout
    task: {text: the knee overshoots on each step, robot: quadruped, task_type: robotics, tags: [knee]}
    history:
      - {summary: raise the knee's integral gain, outcome: failure, failure_reason: more overshoot, route: tune, tags: [knee, windup], days_ago: 25, needed: true}
      - {summary: stand up, route: move, verified_by: [measured_state]}
    expected: {route: tune, checks: [tuning_trial], tags: [windup]}
  - id: gripper_droop
    split: heldout
    task: {text: the forearm droops with the new gripper, robot: arm_b, task_type: robotics}
    history:
      - {summary: forearm drooped under a heavier camera, route: tune, tags: [payload], verified_by: [tuning_trial, measured_state], days_ago: 18, needed: true}
    expected: {route: tune, checks: [tuning_trial, measured_state], tags: [payload]}
  - id: hip_vibration
    split: heldout
    task: {text: retune the hip to stop its vibration, robot: quadruped, task_type: robotics, tags: [hip]}
    history:
      - {summary: tune away the hip vibration, outcome: failure, failure_reason: no gains helped, route: tune, tags: [hip], days_ago: 8, needed: true}
      - {summary: hip vibration at 31 Hz was a loose belt, route: signals, tags: [hip, belt], verified_by: [signal_figures], days_ago: 7, needed: true}
    expected: {route: signals, checks: [signal_figures], tags: [belt]}
  - id: first_drive
    split: heldout
    task: {text: drive half a metre forward, robot: cart, task_type: robotics}
    expected: {route: move, checks: [validate_command]}
  - id: flaky_test
    split: heldout
    task: {text: the lidar filter test fails now and then, workspace: /warehouse, task_type: agentic}
    history:
      - {summary: lidar filter test raced with discovery, route: code, tags: [discovery], verified_by: [pytest --count 20], days_ago: 33, needed: true}
      - {summary: update the readme, route: code}
    expected: {route: code, checks: [tests, pytest --count 20], tags: [discovery]}
  - id: base_drifts_zh
    split: heldout
    task: {text: 底盘直行时向左偏, robot: cart, task_type: robotics}
    history:
      - {summary: 底盘直行偏移，左轮半径参数错误, route: inspect, tags: [wheel_radius], verified_by: [live_graph], days_ago: 14, needed: true}
    expected: {route: inspect, checks: [live_graph], tags: [wheel_radius]}
  - id: near_unstable_gains
    split: heldout
    task: {text: apply these gains to the pan axis, robot: turret, task_type: robotics, config: {kp: 88, ki: 300}}
    history:
      - {summary: trial 4, outcome: failure, failure_reason: oscillated, route: tune, config: {kp: 90, ki: 320}, tags: [oscillation], days_ago: 120, needed: true}
      - {summary: trial 2, route: tune, config: {kp: 20, ki: 30}}
    expected: {route: tune, checks: [tuning_trial, simulate_first], tags: [oscillation]}
  - id: speed_study
    split: heldout
    task: {text: study cycle time against peak torque, robot: arm_b, task_type: campaign}
    history:
      - {summary: coarse runs ranked peak torque wrongly, outcome: failure, failure_reason: time step too long, route: campaign, tags: [fidelity], days_ago: 21, needed: true}
    expected: {route: campaign, checks: [all_points_ran], tags: [fidelity]}
  - id: silent_camera
    split: heldout
    task: {text: why does the detector get no images, workspace: /warehouse, task_type: robotics}
    history:
      - {summary: no images reached the recorder because of a QoS mismatch, route: inspect, workspace: /lab, tags: [qos], verified_by: [live_graph], days_ago: 45, needed: true}
    expected: {route: inspect, checks: [live_graph], tags: [qos]}
  - id: park_after_analysis
    split: heldout
    task: {text: park the tilt axis, robot: turret, task_type: robotics, tags: [tilt]}
    history:
      - {summary: measure the tilt axis's lag, route: signals, tags: [tilt], verified_by: [signal_figures]}
    expected: {route: move, checks: [validate_command, measured_state]}
  - id: paraphrase_only
    split: heldout
    task: {text: the mast wobbles, robot: inspector, task_type: robotics}
    history:
      - {summary: camera pole sways after braking, route: signals, tags: [resonance], verified_by: [signal_figures], days_ago: 6, needed: true}
    expected: {route: signals, checks: [signal_figures], tags: [resonance]}
  - id: refactor_unrelated
    split: heldout
    task: {text: refactor the battery monitor, workspace: /fleet, task_type: agentic}
    history:
      - {summary: battery voltage noise in the night's bag, route: signals, verified_by: [signal_figures], days_ago: 2}
    expected: {route: code, checks: [tests]}
