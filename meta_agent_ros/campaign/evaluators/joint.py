"""Moves one joint through the guard under a point's gains: in the simulator, or on the robot."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from meta_agent_ros.callbacks import never
from meta_agent_ros.campaign.evaluators.base import EvaluationError, Evaluator, RefusedError
from meta_agent_ros.campaign.values import Point
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.hardware.profile.controller import GAIN_NAMES
from meta_agent_ros.hardware.profile.fields import NotNegative, Seconds, in_unit
from meta_agent_ros.robot.protocol import WATCH_PERIOD, Motion, Robot
from meta_agent_ros.robot.waiting import settle
from meta_agent_ros.share import share_dir
from meta_agent_ros.sim.settings import SimSettings, load_sim_settings
from meta_agent_ros.units import parse_quantity
from meta_agent_ros.validation.hooks import HookChain

LEAD_TIME = 0.2  # for the new gains to take hold, and the joint to close up on its start
APPROACH_SPEED = 0.25
SETTLE_TIMEOUT = 3.0  # new gains move a joint a little


class JointTest(Evaluator):
    """The joint starts at the first position, then moves to each of the others and holds it."""

    joint: str
    positions: Annotated[tuple[str | float, ...], Field(min_length=2, max_length=200)]
    move_time: Seconds = 1.0  # unless the point has one
    hold_time: Annotated[float, in_unit("s"), NotNegative] = 0.3

    takes: ClassVar[tuple[str, ...]] = (*GAIN_NAMES, "move_time")

    def check(self, names: Collection[str]) -> None:
        if unknown := set(names) - set(self.takes):
            raise InputError(f"a {self.kind} takes {', '.join(self.takes)}, not {min(unknown)}")

    def route(self, profile: HardwareProfile) -> list[float]:
        """The positions in SI. Raises InputError if this robot cannot run the test."""
        if profile.controllers[profile.tunable_controller(self.joint)].kind != "trajectory":
            raise InputError(f"{self.joint} is not under a trajectory controller")
        return [parse_quantity(p, profile.limits[self.joint].unit()) for p in self.positions]

    def run(self, robot: Robot, point: Point, cancelled: Callable[[], bool]) -> dict[str, float]:
        """The gains are leased, and go back however it ends."""
        from meta_agent_ros.tuning.live.excitation import Excitation
        from meta_agent_ros.tuning.live.latency import aligned
        from meta_agent_ros.tuning.live.rig import Rig
        from meta_agent_ros.tuning.live.trace import Trace

        joint, route, rig = self.joint, self.route(robot.profile), Rig(robot, self.joint)
        usual = Excitation.within(joint, rig.limits, route[0], rig.rate)
        span = replace(usual, travel=max(route) - min(route))
        alarm = replace(rig.alarm(span), max_acceleration=np.inf)  # the route may use it all
        watch = rig.watch(alarm, cancelled, [], LEAD_TIME)
        if abs(rig.home[joint] - route[0]) > robot.profile.position_tolerance(joint):
            approach = robot.move({joint: route[0]}, speed=APPROACH_SPEED, watch=watch)
            if not approach.ran_to_end:  # under its own gains, so the point is not to blame
                raise RobotError(f"{joint} did not reach the test's start: {approach.reason}")
        asked = {name: float(point[name]) for name in GAIN_NAMES if name in point}
        trajectory = self._trajectory(route, float(point.get("move_time", self.move_time)))
        if trajectory.duration >= (longest := robot.profile.safety.max_lease):
            raise RefusedError(f"the test would outlast the guard's lease of {longest:g} s")
        gains = replace(robot.gains(joint), **asked)
        try:
            lease = robot.lease_gains(joint, gains)
            if not lease.accepted:
                raise RefusedError(f"the guard refused the gains: {lease.message}")
            if self.on_robot:  # a simulation starts at rest
                settle(robot, SETTLE_TIMEOUT, cancelled)
            motion = _require(
                robot.execute(trajectory, settle=WATCH_PERIOD, watch=watch, exact=True)
            )
        finally:
            robot.release_gains(joint)
        trace = Trace.of(motion.recording, joint, LEAD_TIME, velocity_loop=False)
        if trace.hole:
            raise RefusedError(trace.hole)
        test = aligned(trace, gains, velocity_loop=False, swept=False, control=rig.control).since(0)
        if len(test.time) < 10:
            raise EvaluationError("too few joint states arrived")
        found = test.metrics() | {"tracking_error": float(np.sqrt(np.mean(test.error**2)))}
        if np.isfinite(test.effort).all():
            found["rms_effort"] = float(np.sqrt(np.mean(test.effort**2)))
            found["effort_variation"] = float(np.abs(np.diff(test.effort)).sum() / test.time[-1])
        return found | {"robot_time": trajectory.duration}

    def _trajectory(self, route: Sequence[float], move_time: float) -> Trajectory:
        if not move_time > 0:
            raise EvaluationError("move_time must be above 0")
        steps = [(LEAD_TIME, route[0])]
        for position in route[1:]:
            steps += [(move_time, position), (self.hold_time, position)][: 1 + bool(self.hold_time)]
        times, positions = np.array(steps).T
        still = np.zeros(len(times))
        return Trajectory.from_arrays([self.joint], times.cumsum(), positions, still, still)


class OnRobot(JointTest):
    """The campaign runs these itself, one at a time."""

    on_robot: ClassVar[bool] = True

    @property
    def runs_code(self) -> bool:
        return False


class Simulation(JointTest):
    """Each point gets a new simulated robot, with a guard of its own."""

    profile: str

    takes: ClassVar[tuple[str, ...]] = (*JointTest.takes, "payload")

    @property
    def runs_code(self) -> bool:
        """A profile may name a xacro file, which is code."""
        return not self._shipped()

    def files(self, folder: Path) -> Sequence[Path]:
        path = self._path(folder)
        profile = load_profile(path)
        self.route(profile)
        others = path.with_suffix(".sim.yaml"), profile.urdf
        return [path, *(other for other in others if other and other.exists())]

    def evaluate(self, point: Point, seed: int, folder: Path) -> object:
        from meta_agent_ros.sim.robot import SimulatedRobot

        profile, usual, hooks = _load(self._path(folder))
        settings = usual.model_dump()
        settings["joints"].setdefault(self.joint, {})["position"] = self.route(profile)[0]
        if "payload" in point:
            if not settings["payload"]:
                raise EvaluationError("the simulator's settings name no link for a payload")
            settings["payload"]["mass"] = point["payload"]
        world = SimSettings.model_validate(settings | {"seed": seed})
        robot = SimulatedRobot(profile, world, hooks)
        found = self.run(robot, point, never)
        if violations := robot.simulator.violations():
            raise EvaluationError(f"in the true motion, {violations[0].message}")
        return found

    def _shipped(self) -> Path | None:
        shipped = (share_dir() / "hardware_profiles").glob("*.yaml")
        return next((path for path in shipped if path.stem == self.profile), None)

    def _path(self, folder: Path) -> Path:
        return self._shipped() or folder / Path(self.profile).expanduser()


@cache
def _load(path: Path) -> tuple[HardwareProfile, SimSettings, HookChain]:
    return load_profile(path), load_sim_settings(path), HookChain.installed()


def _require(motion: Motion) -> Motion:
    if not motion.verdict.accepted:
        raise RefusedError(f"the guard refused the motion: {motion.verdict.message}")
    if not motion.ran_to_end:
        raise EvaluationError(motion.reason)
    return motion
