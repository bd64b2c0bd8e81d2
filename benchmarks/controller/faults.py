"""Faults in streams to the real GuardedController, judged by the true motion on the bench.

python -m benchmarks.controller.faults [--faults 300] [--seed 0] [--real-time]

The clock steps with the control loop, which keeps that loop's own stalls out. With --real-time it
does not, and the faults in which the loop stalled are counted apart.
"""

import argparse
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from meta_agent_ros.ros.bench.plugin import require_controller, require_plugin
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces

STALL = 0.01  # seconds between two cycles, which are 2 ms apart


def measure(
    kind: str, count: int, chance: np.random.Generator, folder: Path, real_time: bool
) -> None:
    from std_srvs.srv import Trigger

    from meta_agent_ros.ros.bench.record import Record

    from support.control_arm import JOINTS
    from support.stream_fault_rig import FAULTS, running_rig

    speeds, loads, outcomes, peaks = [], [], Counter[tuple[bool, bool]](), np.zeros(3)
    with running_rig(folder, kind, steps_clock=not real_time) as rig:
        record = Record(folder / "record", JOINTS)
        for index in range(count):
            fault, seconds = FAULTS[index % len(FAULTS)], 0.02 * 100 ** chance.random()
            rig.graph.call(Trigger, "sim/forget_motion")
            record.read()
            speed, violations = rig.run(fault, seconds, chance)
            gap = float(np.diff(record.read().time).max())
            for joint in rig.graph.true_motion()["joints"].values():
                farthest = max(joint["max_position"], -joint["min_position"])
                own = farthest, joint["max_velocity"], joint["max_acceleration"]
                peaks = np.maximum(peaks, own)
            speeds.append(speed)
            loads.append(os.getloadavg()[0])
            outcomes[gap > STALL, bool(violations)] += 1
            said = "; ".join(violations) or "within the limits"
            said += f"; the loop stalled for {gap * 1000:.0f} ms" * (gap > STALL)
            print(f"  {index}: {fault}, {seconds:.2f} s, at {speed:.2f} rad/s: {said}", flush=True)
    print(
        f"{kind}: {count} faults ended at rest. The loop stalled in"
        f" {outcomes[True, False] + outcomes[True, True]}, of which {outcomes[True, True]} passed a"
        f" limit; of the others {outcomes[False, True]} did. Median speed at the"
        f" fault {np.median(speeds):.2f} rad/s; {np.sum(np.less(speeds, 0.3))} below 0.3. Peaks"
        f" {peaks[0]:.3f} rad, {peaks[1]:.2f} rad/s, {peaks[2]:.2f} rad/s^2."
        f" Load {min(loads):.1f} to {max(loads):.1f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["position", "velocity", "effort"])
    parser.add_argument("--faults", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--real-time", action="store_true")
    options = parser.parse_args()
    require_interfaces()
    require_plugin()
    require_controller()
    chance = np.random.default_rng(options.seed)
    for kind in options.kinds:
        with tempfile.TemporaryDirectory() as folder, private_domain():
            count = options.faults // len(options.kinds)
            measure(kind, count, chance, Path(folder), options.real_time)


if __name__ == "__main__":
    main()
