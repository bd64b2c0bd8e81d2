"""Tunes seeded simulated joints through the guard, and judges each by the simulator's true motion.

python -m benchmarks.tuning.joints --joints 100
"""

import argparse
import math
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.run import TuneRequest, tune

URDF = """<robot name="joint"><link name="base"/>
<link name="arm"><inertial><origin xyz="0.15 0 0"/><mass value="1"/>
<inertia ixx="0.001" iyy="0.008" izz="0.008" ixy="0" ixz="0" iyz="0"/></inertial></link>
<joint name="joint" type="revolute"><parent link="base"/><child link="arm"/><axis xyz="0 1 0"/>
<limit lower="-2.5" upper="2.5" effort="40" velocity="3"/></joint></robot>"""
RATE = 500
LIMITS = {"min_position": -2.5, "max_position": 2.5, "max_velocity": 3, "max_effort": 40}
BOUNDS = {"kp": [0, 3000], "ki": [0, 50000], "kd": [0, 100]}


class Score(NamedTuple):
    iae: float
    chatter: float  # the total variation of the effort


class Row(NamedTuple):
    trials: int
    changed: bool
    passed_limit: bool
    iae_ratio: float
    chatter_ratio: float
    ms_before: float
    ms: float
    oscillated: bool  # on the test motion, under its starting gains


@dataclass(frozen=True)
class SeededJoint:
    seed: int
    payload: float
    rotor: float
    friction: float
    damping: float
    delay: float
    backlash: float
    noise: float
    position: float
    start: str
    gains: Gains

    @classmethod
    def draw(cls, seed: int) -> "SeededJoint":
        rng = np.random.default_rng(seed)
        payload, rotor = rng.uniform(0, 2), rng.uniform(0.05, 0.3)
        inertia, delay = rotor + 0.03 + 0.09 * payload, rng.integers(1, 13) / 1000
        start = ("sluggish", "ringing", "sluggish", "shaking")[seed % 4]
        w = rng.uniform(5, 10)
        gains = Gains(inertia * w**2, inertia * w**3 / 12, 1.4 * inertia * w)
        friction, damping = rng.uniform(0.02, 0.5), rng.uniform(0.05, 0.8)
        lag = delay + 0.5 / RATE
        if start == "ringing":  # the derivative term barely makes up for the delay
            kp = inertia * rng.uniform(20, 40) ** 2
            gains = Gains(kp, kp, max(0.0, kp * lag - damping) + 0.02 * math.sqrt(kp * inertia))
        if start == "shaking":  # too much of it, around the stability limit
            delay = rng.integers(6, 13) / 1000
            kd = rng.uniform(1.2, 1.6) * inertia / (delay + 0.5 / RATE)
            gains = Gains(min(15 * kd, 3000), min(15 * kd, 3000), kd)
        backlash = rng.uniform(0, 2e-3) * (rng.random() < 0.5)
        noise, position = 10 ** rng.uniform(-5.3, -4), rng.uniform(-1.2, 1.2)
        return cls(
            seed, payload, rotor, friction, damping, delay, backlash, noise, position, start, gains
        )

    def robot(self, folder: Path, gains: Gains | None = None, **sections: object) -> SimulatedRobot:
        urdf = folder / "joint.urdf"
        urdf.write_text(URDF)
        controller = {"kind": "trajectory", "topic": "arm/joint_trajectory", "joints": ["joint"]}
        drive = {"kind": "effort", "topic": "drive/commands", "joints": ["joint"]}
        profile = {
            "name": f"joint_{self.seed}",
            "urdf": urdf,
            "joints": {"joint": LIMITS | {"max_acceleration": 10}},
            "controllers": {
                "arm": controller | {"rate": RATE, "gains": {"joint": BOUNDS}},
                "drive": drive | {"rate": RATE, "hold": {"joint": {"kp": 10, "kd": 2}}},
            },
        }
        joint = {
            "position": self.position,
            "gains": vars(gains or self.gains),
            "friction": self.friction,
            "damping": self.damping,
            "rotor_inertia": self.rotor,
            "backlash": self.backlash,
            "position_noise": self.noise,
            "velocity_noise": 100 * self.noise,
        }
        payload = {"link": "arm", "mass": self.payload, "offset": (0.3, 0, 0)}
        settings = {
            "seed": self.seed,
            "delay": self.delay,
            "joints": {"joint": joint},
            "payload": payload,
        }
        return SimulatedRobot(
            HardwareProfile.model_validate(profile | sections), SimSettings.model_validate(settings)
        )

    def plant(self) -> Plant:
        """The true rigid body, without its friction and backlash."""
        inertia = self.rotor + 0.0305 + 0.09 * self.payload
        return Plant((1.0,), (inertia, self.damping, 0.0), self.delay + 0.5 / RATE)

    def sensitivity(self, gains: Gains) -> float:
        return Loop(self.plant(), Law(0.0)).margins(gains).ms

    def judge(self, folder: Path, gains: Gains) -> Score:
        """On a move and a hold that the tuner never saw. Infinite if the guard ends it."""
        robot = self.robot(folder, gains)
        there = self.position - math.copysign(0.3, self.position)
        move = Trajectory.from_arrays(["joint"], [0.6], [there], [0.0], [0.0])
        motion = robot.execute(move, settle=0.9)
        seen = motion.recording
        error = np.abs(seen.reference - seen.position).mean() * seen.time[-1]
        chatter = np.abs(np.diff(seen.effort, axis=0)).sum()
        return Score(error, chatter) if motion.ran_to_end else Score(math.inf, math.inf)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--joints", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args = parser.parse_args()
    rows = []
    for seed in range(args.first, args.first + args.joints):
        joint = SeededJoint.draw(seed)
        with tempfile.TemporaryDirectory() as name, Database(name) as database:
            folder, robot = Path(name), joint.robot(Path(name))
            request = TuneRequest(("joint",), write_report=False)
            result = tune(robot, request, experience=ExperienceStore(database))
            violations, gains = robot.simulator.violations(), robot.gains("joint")
            changed = gains != joint.gains
            scores = [joint.judge(folder, each) for each in (gains, joint.gains) if changed]
            ratios = np.divide(*scores) if changed else (1.0, 1.0)
        row = Row(
            result.joints[0].trials,
            changed,
            bool(violations),
            *ratios,
            *map(joint.sensitivity, (joint.gains, gains)),
            math.isnan(result.joints[0].before.iae),
        )
        rows.append(row)
        notes = [*(v.message for v in violations), *([] if changed else [result.message])]
        figures = (
            f"{row.trials} trials, IAE x {ratios[0]:.3f}, Ms {row.ms_before:.2f} to {row.ms:.2f}"
        )
        print(f"{seed:3} {joint.start:8}", figures, *notes, flush=True)
    tuned = [row for row in rows if row.changed]
    slower = [row for row in tuned if not row.iae_ratio <= 1]
    trials = [row.trials for row in rows]
    print(f"tuned {len(tuned)}/{len(rows)}; passed a limit {sum(row.passed_limit for row in rows)}")
    print(f"trials: median {statistics.median(trials):g}, max {max(trials)}")
    print(f"IAE after / before: median {statistics.median(row.iae_ratio for row in tuned):.3f}")
    peaks = [row.ms for row in tuned]
    print(f"true Ms after: median {statistics.median(peaks):.2f}, max {max(peaks):.2f}")
    steady = sum(not row.oscillated for row in slower)
    print(f"higher IAE than before: {len(slower)}, of which {steady} had not oscillated")
    if slower:
        chatter = [row.chatter_ratio for row in slower]
        print(
            f"  by at most x {max(row.iae_ratio for row in slower):.1f}; their Ms had been"
            f" {min(row.ms_before for row in slower):.1f} or more; effort variation after / before:"
            f" median {statistics.median(chatter):.2f}, max {max(chatter):.2f}"
        )


if __name__ == "__main__":
    main()
