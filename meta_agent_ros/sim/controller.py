"""What the simulated controllers share. test/sim/test_recordings.py holds them to the real ones."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.control.terms import Terms, parameter_name
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Controller, Gains
from meta_agent_ros.sim.pid import Pid

POSITION, VELOCITY, ACCELERATION, EFFORT = range(4)


class SimulatedController(ABC):
    """Like ros2_control's, it checks no limit and has no timeout."""

    def __init__(
        self,
        controller: Controller,
        settings: ControllerSettings,
        wraps: Sequence[bool],
        closed: Sequence[bool],
    ) -> None:
        """A joint that is not `closed` has no PID: its drive is given the reference itself."""
        self.joints, self.settings = controller.joints, settings
        self.pids = {
            joint: Pid(
                Gains(
                    *(settings.get(name, 0.0) for name in controller.gain_parameters.names(joint))
                ),
                settings.law(joint),
                controller.derivative_filter,
            )
            for joint, has_pid in zip(self.joints, closed, strict=True)
            if has_pid
        }
        self._loops = [(self.joints.index(joint), pid) for joint, pid in self.pids.items()]
        self._wraps = list(wraps)
        # (4, joints): what it last wrote to each command interface, and NaN for those it leaves.
        self.commands = np.full((4, len(self.joints)), np.nan)

    def set_terms(self, joint: str, terms: Terms) -> None:
        changed = {parameter_name(joint, term): value for term, value in terms}
        self.settings = ControllerSettings({**self.settings.parameters, **changed})
        self.pids[joint].law = self.settings.law(joint)

    @abstractmethod
    def hold(self, positions: Array) -> None:
        """Begin, at rest."""

    @abstractmethod
    def update(self, measured: Array, period: float) -> None:
        """One control cycle on (2, joints) of position and velocity. It sets `commands`."""

    def _position_error(self, column: int, wanted: float, measured: float) -> float:
        error = wanted - measured
        return math.remainder(error, math.tau) if self._wraps[column] else error

    def _write(self, column: int, pid: Pid, command: float) -> None:
        self.commands[:, column] = math.nan
        self.commands[EFFORT if pid.law.commands == "effort" else VELOCITY, column] = command
