"""Servo's points and a policy's targets before `adapt`, judged by the true motion.

Usage: python -m benchmarks.guard.adapt_streams [SECONDS]        on the simulator, in one process
       python -m benchmarks.guard.adapt_streams SECONDS CASE...  over DDS, on the real controllers
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from support import adapting, control_arm
from support.adapting import arrivals, beyond_the_limits, lag_of, wave

# The controller's kind, and the sender's rate, jitter and share of wild outliers.
CASES = {
    "servo": ("trajectory", 50, 0.0, 0.0),
    "policy_points": ("trajectory", 30, 0.02, 0.02),
    "policy_10": ("position", 10, 0.02, 0.02),
    "policy_30": ("position", 30, 0.02, 0.02),
    "policy_50": ("position", 50, 0.02, 0.02),
}
SPELL = 30.0  # seconds within the limits, and then as long beyond them


def by_turns(times):
    return np.where((times // SPELL % 2 == 0)[:, None], wave(times), beyond_the_limits(times))


def simulated(case, seconds):
    kind, rate, jitter, outliers = CASES[case]
    robot = adapting.adapting_robot(kind)
    verdicts, _ = adapting.play(robot, arrivals(by_turns, seconds, rate, jitter, outliers), rate)
    robot.wait(4)
    rows = adapting.play(adapting.adapting_robot(kind), arrivals(wave, 20, rate, jitter), rate)[1]
    added = lag_of(rows, wave) - jitter / 2 - (1 / rate if kind == "trajectory" else 0)
    rejected = [verdict.message for verdict in verdicts if not verdict.accepted]
    report(case, len(verdicts), rejected, robot.stop_reason(), robot.simulator.violations())
    print(f"  the guard adds a lag of {added * 1e3:.0f} ms; the period is {1e3 / rate:.0f} ms")


def real(case, seconds):
    from std_msgs.msg import Float64MultiArray
    from trajectory_msgs.msg import JointTrajectory

    from meta_agent_ros import msg
    from meta_agent_ros.ros.bench.plugin import require_plugin
    from meta_agent_ros.ros.bringup import private_domain
    from meta_agent_ros.ros.convert import trajectory_message

    require_plugin()
    (kind, rate, jitter, outliers), folder = CASES[case], Path(tempfile.mkdtemp())
    stream = arrivals(by_turns, seconds, rate, jitter, outliers)
    with private_domain(), control_arm.running(folder, *adapting.adapting_arm(kind)) as graph:
        verdicts, is_point = graph.listen(msg.Verdict, "guard/verdicts"), kind == "trajectory"
        message_type = JointTrajectory if is_point else Float64MultiArray
        publisher, began = graph.publisher(message_type, "guard/arm/command"), time.monotonic()
        for due, target in stream:
            time.sleep(max(began + due - time.monotonic(), 0))
            if is_point:
                publisher.publish(trajectory_message(adapting.servo_point(target, rate)))
            else:
                publisher.publish(Float64MultiArray(data=target))
        rejected = [verdict.message for verdict in verdicts if not verdict.accepted]
        time.sleep(4)
        truth = graph.true_motion()
        report(case, len(stream), rejected, graph.robot.stop_reason(), truth["violations"])
        for key in "max_velocity", "max_acceleration":
            print(f"  true {key}: {max(joint[key] for joint in truth['joints'].values()):.2f}")


def report(case, count, rejected, latch, violations):
    print(f"{case}: {count} targets, {len(rejected)} rejected {rejected[:3]}")
    print(f"  latch: {latch or 'none'}; limits passed: {violations or 'none'}", flush=True)


if __name__ == "__main__":
    for name in sys.argv[2:] or CASES:
        (real if sys.argv[2:] else simulated)(name, float(sys.argv[1]) if sys.argv[1:] else 600.0)
