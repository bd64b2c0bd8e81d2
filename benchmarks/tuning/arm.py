"""Tunes every joint of a published arm, simulated under gravity, in one goal over ROS.

python -m benchmarks.tuning.arm FOLDER [--bench]

FOLDER holds robot.urdf and joint_limits.yaml. A description has no motors, friction or gains, so
those are made up here, in proportion to each joint's effort limit.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

from meta_agent_ros.cli.output import report_progress
from meta_agent_ros.cli.tuning_result import show_tuning
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.importing.importer import import_profile
from meta_agent_ros.ros.bringup import Bringup, private_domain
from meta_agent_ros.ros.interfaces import require_interfaces
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.result import TuneResult
from meta_agent_ros.tuning.run import TuneRequest, tune

POSE = (0.3, -0.9, 1.1, -0.6, 0.8, 0.2, 0.4)  # reaching out, so that gravity loads the arm
READY_TIMEOUT = 60.0


def write_robot(folder: Path, path: Path) -> tuple[str, ...]:
    """Writes the profile and the simulator's settings. Returns the joints."""
    profile = import_profile(folder / "robot.urdf", path, [folder / "joint_limits.yaml"]).profile
    limits = {name: joint for name, joint in profile.limits.items() if not joint.mimic}
    bounds, joints = {}, {}
    for (name, joint), position in zip(limits.items(), POSE, strict=False):
        size = joint.max_effort
        bounds[name] = {"kp": [0, 150 * size], "ki": [0, 3000 * size], "kd": [0, 5 * size]}
        joints[name] = {
            "position": joint.nearest(position),
            "gains": {"kp": 2 * size, "ki": 2 * size, "kd": size / 3},
            "rotor_inertia": size / 100,
            "friction": size / 100,
            "damping": size / 50,
            "position_noise": 2e-5,
            "velocity_noise": 2e-3,
        }
    controller = {"kind": "trajectory", "topic": "arm_controller/joint_trajectory", "rate": 500}
    additions = {
        "collision": False,  # the description comes without its meshes
        "controllers": {"arm": controller | {"joints": list(joints), "gains": bounds}},
        # The simulator shares its processor with the guard and the agent.
        "safety": {"state_timeout": 2.0, "commander_timeout": 3.0, "latency": 0.2},
    }
    path.write_text(json.dumps(profile.model_dump(mode="json", exclude_defaults=True) | additions))
    path.with_suffix(".sim.yaml").write_text(json.dumps({"delay": 0.004, "joints": joints}))
    return tuple(joints)


def in_this_process(folder: Path) -> tuple[TuneResult, float, list[str]]:
    """The result, the robot's own seconds, and the limits that it passed."""
    with tempfile.TemporaryDirectory() as scratch, Database(Path(scratch)) as database:
        joints = write_robot(folder, profile := Path(scratch, "arm.yaml"))
        robot, request = SimulatedRobot.load(str(profile)), TuneRequest(joints, write_report=False)
        result = tune(robot, request, experience=ExperienceStore(database))
    return result, robot.now(), robot.simulator.violations()


def over_ros(
    folder: Path, data_dir: Path | None, robot: str
) -> tuple[TuneResult, float, list[str]]:
    require_interfaces()
    from std_srvs.srv import Trigger

    from meta_agent_ros.ros.client.guard_link import GuardLink
    from meta_agent_ros.ros.client.robot import RosRobot
    from meta_agent_ros.ros.client.session import call_service, ros_session
    from meta_agent_ros.ros.client.tuning import request_tuning

    with tempfile.TemporaryDirectory() as scratch, private_domain(), Bringup() as bringup:
        profile = Path(scratch, "arm.yaml")
        joints = write_robot(folder, profile)
        bringup.start(robot, {"profile": profile})
        bringup.start("guard", {"profile": profile})
        bringup.start("agent", {"data_dir": data_dir or scratch})
        with ros_session() as node:
            RosRobot(GuardLink(node)).wait_until_ready(READY_TIMEOUT)
        with ros_session() as node:
            began = time.monotonic()
            result = request_tuning(node, TuneRequest(joints), report_progress)
            seconds = time.monotonic() - began
            truth = json.loads(call_service(node, Trigger, "sim/true_motion").message)
    return result, seconds, truth["violations"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data-dir", type=Path, help="to keep the report; default: none is kept")
    parser.add_argument("--simulate", action="store_true", help="with no ROS, on the robot's clock")
    parser.add_argument("--bench", action="store_true", help="on the real controllers")
    args = parser.parse_args()
    robot = "bench" if args.bench else "sim"
    result, seconds, passed = (
        in_this_process(args.folder)
        if args.simulate
        else over_ros(args.folder, args.data_dir, robot)
    )
    show_tuning(result)
    for joint in result.joints:
        ratio = joint.after.iae / joint.before.iae
        print(f"{joint.joint:24} {joint.trials} trials, IAE x {ratio:.3f}, Ms {joint.after.ms:.2f}")
    changed = sum(joint.changed for joint in result.joints)
    print(f"tuned {changed}/{len(result.joints)} in {seconds:.0f} s; limits passed: {passed}")
    if not result.success:
        raise SystemExit(result.message)


if __name__ == "__main__":
    main()
