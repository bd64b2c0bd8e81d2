"""The latched stop. It goes by what is measured, so it brakes a motion whoever commanded it."""

from collections.abc import Callable, Iterable

from meta_agent_ros.guard.ports.port import Port
from meta_agent_ros.guard.state.robot import RobotState
from meta_agent_ros.hardware.motion.outcome import Outcome

# Of several controllers for the same joints, the next is tried if these move on for so long.
_TRY_NEXT_AFTER = 0.5


class Latch:
    def __init__(
        self, ports: Iterable[Port], robot_state: RobotState, on_failure: Callable[[str, str], None]
    ) -> None:
        """`on_failure` is told the controller and the cause, once, if a brake raises."""
        self.reason = ""
        # A stream's brake takes microseconds and a trajectory's a millisecond or two.
        self._ports = sorted(ports, key=lambda c: c.controller.kind == "trajectory")
        self._robot_state = robot_state
        self._on_failure = on_failure
        self._failed: set[str] = set()
        self._unbraked_since: dict[str, float] = {}

    def unrest(self, now: float) -> str:
        """Why the robot cannot be said to be at rest, or an empty string."""
        if commanded := [port.name for port in self._ports if port.moving(now)]:
            return f"still under way: {', '.join(commanded)}"
        return self._robot_state.unrest(now)

    def brake(self, now: float, outcome: Outcome, ports: Iterable[Port] | None = None) -> None:
        """End the guard's own commands, on all ports or on these."""
        for port in self._ports if ports is None else ports:
            self._attempt(port, port.brake, now, outcome)

    def enforce(self, now: float) -> None:
        """On every tick while latched: brake whatever is seen to move, and keep the rest still."""
        usable = [port for port in self._ports if not port.is_switched_off]
        ranks = {
            port: (port.reports_motion(now), port.is_active(now), port.commanded_at)
            for port in usable
            if port.conflicting
        }
        for port in usable:
            conflicting = [other for other in port.conflicting if other in ranks]
            if not conflicting or max([port, *conflicting], key=ranks.__getitem__) is port:
                # Among equals, the first takes the joints, and so outranks the others.
                if any(ranks[other] == ranks[port] for other in conflicting):
                    port.commanded_at = now
                    ranks[port] = (*ranks[port][:2], now)
                self._attempt(port, port.enforce_stop, now)
            elif self._is_next(port, conflicting, now):
                port.take_joints(now)
                ranks[port] = (*ranks[port][:2], now)
                self._unbraked_since.clear()
                self._attempt(port, port.enforce_stop, now)

    def release(self) -> None:
        self.reason = ""
        self._failed.clear()
        self._unbraked_since.clear()
        for port in self._ports:
            port.release()

    def _is_next(self, port: Port, conflicting: list[Port], now: float) -> bool:
        """The likelier controller has been braked in vain, and this was tried longest ago."""
        if not port.seen_moving(now) or any(each.moving(now) for each in (port, *conflicting)):
            self._unbraked_since.pop(port.name, None)
            return False
        waited = now - self._unbraked_since.setdefault(port.name, now)
        oldest = all(port.commanded_at <= other.commanded_at for other in conflicting)
        return oldest and waited >= _TRY_NEXT_AFTER

    def _attempt(self, port: Port, action: Callable[..., None], *arguments: object) -> None:
        """One controller's failure must hold up no other's brake."""
        try:
            action(*arguments)
        except Exception as error:
            if port.name not in self._failed:
                self._failed.add(port.name)
                self._on_failure(port.name, f"{port.name} could not be braked: {error!r}")
