"""The forward controllers and, for joints that have gains, pid_controller."""

from collections.abc import Sequence

from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.sim.controller import EFFORT, POSITION, VELOCITY, SimulatedController


class StreamController(SimulatedController):
    def __init__(
        self,
        controller: Controller,
        settings: ControllerSettings,
        wraps: Sequence[bool],
        closed: Sequence[bool],
    ) -> None:
        super().__init__(controller, settings, wraps, closed)
        self._row = {"position": POSITION, "velocity": VELOCITY, "effort": EFFORT}[controller.kind]
        self._reference = [0.0] * len(self.joints)

    def hold(self, positions: Array) -> None:
        self._reference = (positions * (self._row == POSITION)).tolist()

    def command(self, values: Sequence[float]) -> None:
        self._reference = list(values)

    def update(self, measured: Array, period: float) -> None:
        self.commands[self._row] = self._reference
        for column, pid in self._loops:
            wanted, seen = self._reference[column], measured.item(self._row, column)
            is_position = self._row == POSITION
            error = self._position_error(column, wanted, seen) if is_position else wanted - seen
            fed = pid.law.reference_feedforward * wanted
            self._write(column, pid, fed + pid.command(error, None, period))
