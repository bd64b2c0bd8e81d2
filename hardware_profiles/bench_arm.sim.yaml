# The true robot behind bench_arm.yaml. Neither the guard nor a tuning sees this.
delay: 4 ms
payload: {link: tool, mass: 0.3 kg}
joints:
  waist:
    gains: {kp: 300, ki: 900, kd: 25}
    rotor_inertia: 0.15
    position_noise: 2e-5
    velocity_noise: 2e-3
  shoulder:
    position: -0.5
    gains: {kp: 400, ki: 1500, kd: 30}
    rotor_inertia: 0.2
    position_noise: 2e-5
    velocity_noise: 2e-3
  elbow:
    position: 1.0
    gains: {kp: 6, ki: 3, kd: 1.2}  # sluggish
    rotor_inertia: 0.08
    position_noise: 2e-5
    velocity_noise: 2e-3
