"""All of an arm's simulated controllers, in one loop, as under a controller_manager."""

from collections.abc import Sequence

import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.control.guarded import GuardedState, GuardedStep
from meta_agent_ros.hardware.control.report import ControllerReport
from meta_agent_ros.hardware.control.terms import plain, terms_of
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.sim.arm import STEP, Arm
from meta_agent_ros.sim.controller import SimulatedController
from meta_agent_ros.sim.drives import Drives
from meta_agent_ros.sim.gripper_controller import GripperController
from meta_agent_ros.sim.guarded.loop import GuardedController
from meta_agent_ros.sim.parameters import controller_settings, has_pid, is_guarded
from meta_agent_ros.sim.settings import SimController, SimSettings
from meta_agent_ros.sim.stream_controller import StreamController
from meta_agent_ros.sim.trajectory_controller import TrajectoryController

DEFAULT_RATE = 500.0
_KINDS: dict[str, type[SimulatedController]] = {
    "trajectory": TrajectoryController,
    "gripper": GripperController,
}


def control_period(profile: HardwareProfile) -> float:
    """Of the fastest of the arm's controllers, in whole steps of the physics."""
    rates = [c.rate or DEFAULT_RATE for c in profile.controllers.values() if c.kind != "base"]
    return STEP * max(1, round(1 / max(rates, default=DEFAULT_RATE) / STEP))


class Controllers:
    """Unlike real ones, several may be active on one joint. It obeys the last commanded."""

    def __init__(
        self, profile: HardwareProfile, arm: Arm, settings: SimSettings | None = None
    ) -> None:
        world = settings or SimSettings(joints=dict(zip(arm.names, arm.joints, strict=True)))
        stated = {name: c for name, c in profile.controllers.items() if c.kind != "base"}
        if unknown := world.controllers.keys() - stated.keys():
            raise InputError(f"the simulator's settings: controllers.{min(unknown)}: not an arm's")
        self.period = control_period(profile)
        self.steps = round(self.period / STEP)
        self.drives = Drives(arm)
        self.measured = arm.read_encoders()
        self.loaded: dict[str, SimulatedController] = {}
        self._arm = arm
        self._columns: dict[str, np.ndarray] = {}
        for name, controller in stated.items():
            kind = _KINDS.get(controller.kind, StreamController)
            if is_guarded(name, controller, world):
                if not controller.is_streamed:
                    cause = "only the bench has a GuardedController behind another controller"
                    raise InputError(f"the simulator's settings: controllers.{name}: {cause}")
                kind = GuardedController
            own = controller_settings(name, controller, world)
            wraps = [profile.joints[joint].type == "continuous" for joint in controller.joints]
            closed = [has_pid(name, joint, own, world) for joint in controller.joints]
            self.loaded[name] = kind(controller, own, wraps, closed)
            self._columns[name] = np.array([arm.names.index(joint) for joint in controller.joints])
        self.guarded = {n: c for n, c in self.loaded.items() if isinstance(c, GuardedController)}
        self.active = {n for n in stated if world.controllers.get(n, SimController()).active}
        self._obeyed = np.full(len(arm.names), "", dtype=object)  # by joint, a controller's name
        self._shares: list[tuple[SimulatedController, np.ndarray, np.ndarray]] = []
        self._loss, self._random = world.command_loss, np.random.default_rng(world.seed)
        for name in reversed(stated):
            self.loaded[name].hold(arm.motor_state()[0, self._columns[name]])
            if name in self.active and stated[name].kind != "effort":
                self._take_over(name)

    def has_gains(self, joint: str) -> bool:
        return any(joint in controller.pids for controller in self.loaded.values())

    def gains(self, joint: str, controller: str = "") -> Gains:
        return self._having(joint, controller)[0].pids[joint].gains

    def set_gains(self, joint: str, gains: Gains, controller: str = "") -> None:
        """In the controller named, or else in all that have the joint."""
        for each in self._having(joint, controller):
            each.pids[joint].gains = plain(gains)
            each.set_terms(joint, terms_of(gains))

    def set_active(self, name: str, active: bool) -> None:
        if not active:
            self.active.discard(name)
            self._assign(self._obeyed == name, "")
        elif name not in self.active:
            self.active.add(name)
            self._take_over(name, settled=False)

    def scale_speed(self, name: str, factor: float) -> None:
        self._follower(name).scale_speed(factor)

    def follow(self, name: str, trajectory: Trajectory, delay: float = 0.0) -> str:
        """Start a trajectory stamped `delay` s from now. Returns why it is refused, if it is."""
        controller = self._follower(name)
        if not (refusal := controller.refusal(trajectory, delay)) and self._receives(name):
            self._take_over(name)
            controller.follow(trajectory, delay)
        return refusal

    def command(self, name: str, values: Sequence[float]) -> None:
        controller = self.loaded[name]
        assert isinstance(controller, StreamController)
        usable = len(values) == len(controller.joints) and np.isfinite(values).all()
        if (usable or name in self.guarded) and self._receives(name):
            self._take_over(name)
            controller.command(values)

    def take_step(self, name: str, step: GuardedStep) -> None:
        if self._receives(name):
            self._take_over(name)
            self.guarded[name].take_step(step)

    def guarded_states(self) -> dict[str, GuardedState]:
        return {name: c.take_state() for name, c in self.guarded.items() if name in self.active}

    def gripper(self, name: str) -> GripperController:
        controller = self.loaded[name]
        assert isinstance(controller, GripperController)
        return controller

    def reports(self, stamp: float) -> dict[str, ControllerReport]:
        """Of the last cycle, from each trajectory controller that is active."""
        reports = {}
        for name, controller in self.loaded.items():
            if name in self.active and isinstance(controller, TrajectoryController):
                columns, reference = self._columns[name], controller.reference[:2].copy()
                # It would take a joint back from where that is.
                lost = self._obeyed[columns] != name
                reference[0, lost], reference[1, lost] = self.measured[0, columns[lost]], 0.0
                reports[name] = ControllerReport(
                    stamp, stamp, reference, controller.elapsed, controller.speed_scaling
                )
        return reports

    def update(self) -> Array:
        """One control cycle: the efforts to apply first."""
        self.measured = self._arm.read_encoders()
        commands = np.full((4, len(self._arm.names)), np.nan)
        for controller, columns, obeyed in self._shares:
            is_waiting = isinstance(controller, GuardedController) and not controller.has_started
            if is_waiting and not obeyed.any():  # it is costly, and begins anew when it takes over
                continue
            controller.update(self.measured[:, columns], self.period)
            commands[:, columns[obeyed]] = controller.commands[:, obeyed]
        self.drives.command(commands, self.period)
        return self.drives.efforts()

    def _follower(self, name: str) -> TrajectoryController:
        controller = self.loaded[name]
        assert isinstance(controller, TrajectoryController)
        return controller

    def _having(self, joint: str, name: str) -> list[SimulatedController]:
        return [c for n, c in self.loaded.items() if joint in c.pids and name in ("", n)]

    def _receives(self, name: str) -> bool:
        """An inactive controller still subscribes, and drops what it is sent."""
        return name in self.active and not (self._loss and self._random.random() < self._loss)

    def _take_over(self, name: str, settled: bool = True) -> None:
        """If `settled`, the integrators already hold the load."""
        controller, columns = self.loaded[name], self._columns[name]
        if (self._obeyed[columns] == name).all():
            return
        controller.hold(self._arm.motor_state()[0, columns])
        loads = dict(zip(self._arm.names, self._arm.holding_effort().tolist(), strict=True))
        for joint, pid in controller.pids.items():
            holds = settled and pid.gains.ki > 0 and pid.law.commands == "effort"
            pid.reset(loads[joint] * holds)
        if name in self.guarded:
            self.guarded[name].load = self._arm.holding_effort()[columns]
        self._assign(columns, name)

    def _assign(self, joints: np.ndarray, name: str) -> None:
        self._obeyed[joints] = name
        self._shares = [
            (self.loaded[each], columns, self._obeyed[columns] == each)
            for each, columns in self._columns.items()
            if each in self.active
        ]
