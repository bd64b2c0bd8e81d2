"""Records the real controllers for test/sim/test_recordings.py. It needs ros2_control.

python -m benchmarks.controller.record [CASE...]     # record them anew
python -m benchmarks.controller.record --compare     # only give our simulator's gap to each
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from meta_agent_ros.hardware.control.guarded import GuardedModel, GuardedStep
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces

from support.control_arm import JOINTS, running, speed_slider
from support.controller_recordings import CASES, CYCLES, FOLDER, Case, largest_gap, replay

PERIOD = 2_000_000  # ns
DELIVERY = 0.3  # seconds of real time, for a message to reach the controller while the clock waits


def record(case: Case, folder: Path) -> dict[str, np.ndarray]:
    from controller_manager_msgs.srv import SwitchController
    from std_msgs.msg import Int64

    from meta_agent_ros.ros.bench.plugin import require_controller
    from meta_agent_ros.ros.bench.record import Record
    from meta_agent_ros.ros.convert import time_message, trajectory_message
    from meta_agent_ros.ros.message_types import command_builder, message_class

    from support.guard_stand_in import GuardStandIn
    from support.ros_graph import eventually

    profile, settings = case.described(folder)
    require_controller()
    controller = HardwareProfile.model_validate(profile).controllers["arm"]
    with running(folder, profile, settings, nodes=("bench",)) as graph:
        clock = graph.publisher(Int64, "/bench_clock/run_until")
        commands = graph.publisher(message_class(controller.message_type), controller.topic)
        scales = any(isinstance(each, float) for each in case.inputs.values())
        slider = speed_slider(graph) if scales else None
        guard = GuardStandIn(graph, profile) if case.kind == "guarded" else None

        def cycles():
            return Record(folder / "record", JOINTS).read()

        def run_until(nanoseconds):
            clock.publish(Int64(data=nanoseconds))
            eventually(lambda: round(cycles().time[-1] * 1e9) >= nanoseconds)

        now = round(cycles().time[-1] * 1e9) + 250 * PERIOD
        run_until(now)
        service = graph.node.create_client(SwitchController, "controller_manager/switch_controller")
        service.wait_for_service()
        request = SwitchController.Request(activate_controllers=["arm"], activate_asap=True)
        request.strictness, request.timeout.sec = 2, 10
        switched = service.call_async(request)
        time.sleep(2 * DELIVERY)
        run_until(now := now + 50 * PERIOD)
        assert eventually(switched.result).ok
        # Cycle 0 is the controller's first. A forward controller writes nothing until told.
        now -= PERIOD * int(np.isfinite(cycles().commands).any(axis=(1, 2)).sum())
        for cycle, given in sorted(case.inputs.items()):
            run_until(now + cycle * PERIOD)
            if isinstance(given, bool):
                guard.latch(given)
            elif isinstance(given, GuardedStep):
                guard.send(given)
            elif isinstance(given, GuardedModel):
                guard.send_model(given)
            elif isinstance(given, float):
                slider(given)
            elif isinstance(given, list):
                commands.publish(command_builder(controller)(given))
            else:
                message, ahead = trajectory_message(given[0]), given[1]
                if ahead:
                    message.header.stamp = time_message((now + (cycle + 1) * PERIOD) / 1e9 + ahead)
                commands.publish(message)
            time.sleep(DELIVERY)
        run_until(now + CYCLES * PERIOD)
        seen = cycles()
        clock.publish(Int64(data=2**62))
    assert np.allclose(np.diff(seen.time[-CYCLES - 1 :]), PERIOD / 1e9), "a cycle was missed"
    return {
        "held": seen.measured[-CYCLES - 1, 0],
        "load": seen.effort[-CYCLES],
        "measured": seen.measured[-CYCLES:],
        "commands": seen.commands[-CYCLES:],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--compare", action="store_true")
    options = parser.parse_args()
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            if not options.compare:
                require_interfaces()
                with private_domain():
                    recording = record(CASES[name], Path(folder))
                np.savez_compressed(FOLDER / f"{name}.npz", **recording)
            print(f"{name:40}{largest_gap(*replay(name, Path(folder))):.2g}", flush=True)


if __name__ == "__main__":
    main()
