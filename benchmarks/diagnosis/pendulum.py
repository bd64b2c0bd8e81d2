"""The disturbances that were injected into a real double pendulum, against `external_force`.

    python -m benchmarks.diagnosis.pendulum CHECKOUT_OF_double_pendulum [acrobot|pendubot]

The rule sees the measured positions, the torques that the controller meant, and a URDF of the
published parameters. It does not see the injected torque, nor the measured one that includes it.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import yaml

from meta_agent_ros.diagnosis.forces import force_findings, outside_forces
from meta_agent_ros.diagnosis.joints import JointMotion, Limits
from meta_agent_ros.diagnosis.window import stretches
from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.hardware.profile import HardwareProfile

PARAMETERS = "data/system_identification/identified_parameters/design_C.1/model_1.0"
MAX_EFFORT = 6.0
LIMITS = {
    "acrobot": (0.5, 6.0),
    "pendubot": (6.0, 0.5),
}  # the passive joint's motor cancels friction
ACTING = 0.1  # N*m, from which the experiment itself counts a disturbance as active
IN_TIME = 0.1  # seconds after a disturbance's peak, by which its finding must have begun


def body_of(checkout: Path, folder: Path) -> Body:
    p = yaml.safe_load((checkout / PARAMETERS / "model_parameters.yml").read_text())
    links = ""
    for n, above, drop in (1, "link0", 0), (2, "link1", p["l1"]):
        own = p[f"I{n}"] - p[f"m{n}"] * p[f"r{n}"] ** 2  # theirs is about the joint
        links += f"""<link name="link{n}"><inertial><origin xyz="0 0 {-p[f"r{n}"]}"/>
          <mass value="{p[f"m{n}"]}"/><inertia ixx="{own}" iyy="{own}" izz="{own}" ixy="0" ixz="0"
          iyz="0"/></inertial></link><joint name="j{n}" type="continuous"><parent link="{above}"/>
          <child link="link{n}"/><origin xyz="0 0 {-drop}"/><axis xyz="1 0 0"/></joint>"""
    (path := folder / "p.urdf").write_text(f'<robot name="p"><link name="link0"/>{links}</robot>')
    joints = {name: {"type": "continuous", "max_effort": MAX_EFFORT} for name in ("j1", "j2")}
    return Body(HardwareProfile(name="pendulum", urdf=path, joints=joints), path)


def score(body: Body, robot: str, path: Path) -> Counter:
    run = np.genfromtxt(path, delimiter=",", names=True)
    time = run["time"]
    motions = [
        JointMotion(
            f"j{n}",
            time,
            run[f"pos_meas{n}"],
            run[f"vel_meas{n}"],
            np.clip(np.nan_to_num(run[f"tau_con{n}"]), -most, most),
            time * np.nan,
            Limits(MAX_EFFORT),
        )
        for n, most in enumerate(LIMITS[robot], 1)
    ]
    found = list(force_findings(outside_forces(body, motions)))
    counts, matched = Counter(runs=1, seconds=round(time[-1])), set()
    for n in 1, 2:
        size = np.abs(run[f"tau_pert{n}"])
        for first, last in stretches(size > ACTING):
            begins, peak, ends = time[[first, first + size[first : last + 1].argmax(), last]]
            during = [k for k, f in enumerate(found) if f.since <= ends and f.until >= begins]
            timely = [k for k in during if begins - 0.1 <= found[k].since <= peak + IN_TIME]
            matched.update(during)
            counts.update(injected=1, in_time=bool(timely))
            counts.update(right_joint=any(found[k].subject == f"j{n}" for k in timely))
    return counts + Counter(false_alarms=len(found) - len(matched))


def main(checkout: Path, robots: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        body = body_of(checkout, Path(folder))
    for robot in robots or LIMITS:
        runs = checkout.glob(f"leaderboard/{robot}/real_hardware_perturbed_v2/**/trajectory.csv")
        print(robot, dict(sum((score(body, robot, path) for path in sorted(runs)), Counter())))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
