# Simulate, then bench, then robot. `meta-agent workflow init` copies this into a workspace.
version: 1
name: simulate_bench_robot
phases:
  - name: simulate
    description: Change code and try it in simulation. Nothing moves on hardware.
    allowed_tools:
      - write_file
      - edit_file
      - notebook_edit
      - bash
      - powershell
      - job_cancel
      - sleep
      - config
      - record_experience
      - run_agent
      - dispatch_agent
      - cancel_agent
      - merge_agent
      - discard_agent
    simulator_tools: [move_joints, drive, tune, run_study, resume_campaign]
    gates:
      - name: tests
        # In folders of its own, because those of a sourced workspace are read-only in the sandbox.
        command: >-
          bases="--build-base build/gate --install-base build/gate_install";
          colcon build $bases && colcon test $bases --return-code-on-test-failure
        timeout: 25 min
      - name: simulated_run
        evidence: [summarise_signal, signal_lag, move_joints, drive, tune]
      - name: bench_ready
        approval: The robot is secured on the bench, and the emergency stop is within reach.
  - name: bench
    description: Try it on secured hardware. A person approves each motion.
    approval_tools: [move_joints, drive, tune, run_study, resume_campaign]
    gates:
      - name: bench_run
        evidence: [move_joints, drive, tune]
      - name: release
        approval: The bench results are good, and the robot's surroundings are clear.
  - name: robot
    description: Work on the robot, within its profile.
