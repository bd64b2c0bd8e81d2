plugin: paper-repro
name: simc_robustness
citation: >-
  S. Skogestad, "Simple analytic rules for model reduction and PID controller tuning", Journal of
  Process Control 13, 2003
notes: The SIMC PI rule, with the closed loop's time constant set to the delay.

experiments:
  first_order:  # k exp(-theta s) / (tau s + 1)
    kind: pid_loop
    num: [k]
    den: [tau, 1]
    delay: theta
    kp: tau / (2 * k * theta)
    ki: tau / (2 * k * theta) / min(tau, 8 * theta)
    inputs: {k: 2, tau: 3 s, theta: 0.5 s}
  integrator:  # k exp(-theta s) / s
    kind: pid_loop
    num: [k]
    den: [1, 0]
    delay: theta
    kp: 1 / (2 * k * theta)
    ki: 1 / (2 * k * theta) / (8 * theta)
    inputs: {k: 2, theta: 0.5 s}

claims:
  - statement: Peak sensitivity on a first-order plant with delay
    value: 1.59
    tolerance: 0.01
    experiment: first_order
    output: ms
  - statement: Gain margin on a first-order plant with delay
    value: 3.14
    tolerance: 0.01
    experiment: first_order
    output: gain_margin
  - statement: Peak sensitivity on an integrator with delay
    value: 1.70
    tolerance: 0.01
    experiment: integrator
    output: ms
  - statement: Gain margin on an integrator with delay
    value: 2.96
    tolerance: 0.01
    experiment: integrator
    output: gain_margin
