"""Stands between a sender and a streamed controller, and sends steps at a steady rate."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from meta_agent_ros.guard.ports.stream import StreamPort
from meta_agent_ros.guard.stop.machine import BRAKING
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import Cause, Finding, adapted

_LEAST_RATE, _MOST_RATE = 100.0, 1000.0
_CATCHING_UP = 0.02  # seconds of steps that may go out together; older ones are dropped
_PAUSE = 0.05  # seconds of braking after a step that did not pass
_RECOVERY = 1.0  # shares of the velocity limits that are regained in a second after that
_SHOWN = 0.5  # seconds for which verdicts tell of that step, and the next are cautious


class Smoother(ABC):
    """Its port checks each step as it would a sender's own, and brakes where one fails."""

    def __init__(self, port: StreamPort, safety: Safety) -> None:
        controller = port.controller
        # A GuardedController interpolates, so more steps would only cost the guard its time.
        loop_rate = 0.0 if controller.is_guarded else controller.rate or 0.0
        rate = max(loop_rate, controller.command_rate)
        self.period = 1 / min(max(rate, _LEAST_RATE), _MOST_RATE)
        # It also reaches each step one period after it comes, which sending early makes up for.
        self._early = self.period if controller.is_guarded else self.period / 2
        self.port, self._safety = port, safety
        self._interruptions = -1  # the port's count when the stream began
        self._due = self._heard_at = self._held_at = self._failed_at = -math.inf
        self._obstacle = Finding()
        self._asked: Sequence[float] = ()
        self._held_speed = 1.0
        self._involved = np.ones(len(port.axes), bool)  # the axes that bear on the obstacle
        self._others_go_on = False  # in a pause

    @property
    def is_active(self) -> bool:
        return self._interruptions == self.port.interruptions

    @abstractmethod
    def changes(self, values: Sequence[float], now: float) -> list[Finding]:
        """How this command will be changed. Raises RejectionError if none can be made of it."""

    def _aim_at(self, values: Sequence[float], now: float) -> None:  # noqa: B027 - a base has no need
        """`changes` has just been asked about this command."""

    @abstractmethod
    def _next_values(self, now: float, caution: Array | None) -> Sequence[float]:
        """`caution` is the share of its velocity limit that each axis keeps to, or infinite."""

    @abstractmethod
    def _speed_share(self, now: float) -> float:
        """Of the velocity limits, that the fastest of the involved axes has now."""

    def _deviations(self) -> Array:
        return np.subtract(self.port.last.values or 0.0, self._asked)

    def _is_done(self, now: float) -> bool:
        return now - self._heard_at > self._safety.command_timeout

    def obstacles(self, now: float) -> list[Finding]:
        if not (self.is_active and now - self._failed_at < _SHOWN):
            return []
        change = f"it is held back: {self._obstacle.message}"
        deviations = self._deviations() * self._involved
        cause = Cause.SLOWED if self._obstacle.quantity == "tool_speed" else Cause.HELD_BACK
        return [adapted(cause, change, self.port.axes, deviations, self._obstacle)]

    def take(self, values: Sequence[float], now: float) -> None:
        self._aim_at(values, now)
        self._asked = values
        if not self.is_active:
            self._interruptions, self._due = self.port.interruptions, now
            self._held_at = self._failed_at = -math.inf
        self._heard_at = now

    def advance(self, now: float) -> None:
        """Send the steps that are due."""
        port = self.port
        if self._is_done(now):
            port.interrupt(now)
            return
        if now - self._held_at < _PAUSE:
            self._held_speed = self._speed_share(now)
            if not self._others_go_on:
                self._due = now
                port.go_on_braking(now)
                return
        if self._due < now - _CATCHING_UP:
            self._due = now - _CATCHING_UP
            port.skip_to(self._due)
        if port.state is BRAKING:  # its steps go on in time with the brake's
            self._due = max(self._due, port.stepped_at + self.period)
        while self._due <= now + self._early:
            port.period = self.period
            caution = self._caution(now)
            step = port.prepare(self._next_values(self._due, caution), now)
            if not step.findings:
                port.send(step, now, self._due)
                self._due += self.period
            elif not self._tries_again(step.findings, caution is not None, now):
                port.hold_back(now)
                return

    def _caution(self, now: float) -> Array | None:
        since = now - self._held_at - _PAUSE
        share = 0.0 if since < 0 else min(self._held_speed + since * _RECOVERY, 1.0)
        if share == 1 and now - self._failed_at >= _SHOWN:
            return None
        return np.where(self._involved, share, np.inf)

    def _tries_again(self, findings: list[Finding], was_cautious: bool, now: float) -> bool:
        """A step that fails is tried cautiously, and then with the involved axes braking."""
        axes = self.port.axes
        involved = np.isin(axes, [axis for each in findings for axis in each.involved or axes])
        self._involved = involved | (self._involved & (now - self._failed_at < _PAUSE))
        self._obstacle, self._failed_at = findings[0], now
        if not was_cautious:
            return True
        self._others_go_on = now - self._held_at >= _PAUSE and not self._involved.all()
        self._held_at = now
        return self._others_go_on
