name: elbow_gains
notes: >-
  Gains of the simulated bench arm's elbow: tracking error against how hard the motor works. One
  short move screens every point, and a long route confirms the promising ones.
seed: 1

factors:
  kp: {type: log, min: 10, max: 600}
  ki: {type: log, min: 10, max: 5000}
  kd: {type: log, min: 0.5, max: 20}
constraints:
  - ki <= 15 * kp

objectives:
  tracking_error: {goal: minimize, unit: rad}      # RMS
  effort_variation: {goal: minimize, unit: N*m/s}  # the sum of the torque's changes, each second

fidelities:
  short:
    kind: simulation
    profile: bench_arm
    joint: elbow
    positions: [1.0 rad, 0.7 rad]
    move_time: 0.7 s
    hold_time: 0.2 s
  long:
    kind: simulation
    profile: bench_arm
    joint: elbow
    positions: [1.0 rad, 0.6 rad, 0.1 rad, -0.4 rad, -0.2 rad, 0.3 rad, 0.8 rad, 1.3 rad, 1.2 rad, 1.0 rad]
    move_time: 0.8 s
    hold_time: 0.4 s

stages:
  - {name: screen, design: sobol, points: 80, fidelity: short}
  - {name: confirm, design: promote, points: 9, fidelity: long}
