"""Keeps false joint states from the rest of the guard, which sees only that no state has come.

A reading is false if the joint cannot have got there, or if it stays exactly the same while the
joint must be moving.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from meta_agent_ros.guard.checks.limits import CRAWL
from meta_agent_ros.hardware.motion.readings import JointState
from meta_agent_ros.hardware.motion.states import JointStates, reading_rules
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.validation.verdict import Finding

_OVERSPEED = 2.0  # times its velocity limit, at which a joint that is out of control may move
_BUNCHING = 0.15  # seconds of motion that may lie between two states that arrive together
_NOISE = 3  # position tolerances
_UNSEEN_TRAVEL = 10  # position tolerances of a command, which play and friction do not explain
_LONGEST_GAP = 0.5  # seconds of silence that count towards a joint's reach, once it has leapt
_RATE_SPAN = 0.02  # seconds over which a velocity is worked out from positions
_RATE_MARGIN = 1.5  # that velocity lags the reported one


@dataclass
class _History:
    """Of one joint."""

    speed_limit: float
    tolerance: float
    wraps: bool
    trusted: JointState
    anchor: JointState  # from which `rate` is taken next
    moved_at: float  # when its position last changed
    changed_at: float  # when anything did
    rate: float = 0.0
    unseen_travel: float = 0.0  # commanded since `moved_at`
    false: JointState | None = None  # the last reading that was not believed
    frozen: bool = False

    def gap(self, one: JointState, other: JointState) -> float:
        gap = other.position - one.position
        return math.remainder(gap, math.tau) if self.wraps else gap

    def can_reach(self, first: JointState, second: JointState) -> bool:
        seconds = min(second.time - first.time, _LONGEST_GAP if self.false else math.inf)
        gap = self.gap(first, second)
        coasting = max(math.copysign(1, gap) * first.velocity, 0) * (seconds + _BUNCHING)
        reach = _OVERSPEED * self.speed_limit * seconds + coasting + _NOISE * self.tolerance
        return not abs(gap) > reach

    def is_false(self, state: JointState) -> bool:
        """A steady false value stays false, however long the joint has had to get there."""
        false, trusted = self.false, self.trusted
        stays_false = (
            false is not None
            and false.time >= trusted.time
            and abs(self.gap(false, state)) < abs(self.gap(trusted, state))
        )
        return stays_false or not self.can_reach(trusted, state)

    def trust(self, state: JointState) -> None:
        if state.position != self.trusted.position:
            self.moved_at, self.unseen_travel, self.frozen = state.time, 0.0, False
        if not _is_repeat(self.trusted, state):
            self.changed_at = state.time
        if (seconds := state.time - self.anchor.time) >= _RATE_SPAN:
            self.rate, self.anchor = self.gap(self.anchor, state) / seconds, state
        self.trusted = state


class TrustedStates(JointStates):
    """A gripper's and a passive joint's readings are taken as they come: no stop goes by them."""

    def __init__(self, profile: HardwareProfile) -> None:
        super().__init__(*reading_rules(profile))
        self.faults: dict[str, Finding] = {}  # by joint, until a reset
        self._profile, self._limits = profile, profile.limits
        self._watched = profile.commanded_joints - profile.gripper_joints
        self._histories: dict[str, _History] = {}

    def doubt_nothing(self) -> None:
        """For a guard that does not command the robot."""
        self._watched = set()

    def confirmed_velocity(self, name: str) -> float:
        """As much of the reported velocity as the positions bear out."""
        state, history = self.latest[name], self._histories.get(name)
        if history is None:
            return state.velocity
        most = history.rate * _RATE_MARGIN
        return min(max(state.velocity, min(most, 0.0)), max(most, 0.0))

    def has_moved_lately(self, name: str, now: float) -> bool:
        """If only by noise, which shows that the reading is alive."""
        return name in self._histories and now - self._histories[name].moved_at <= self._timeout

    def unseen_travel(self, name: str) -> float:
        return self._histories[name].unseen_travel if name in self._histories else 0.0

    def expect(self, name: str, travel: float, by_position_alone: bool, until: float) -> None:
        """The joint was commanded to go so much further, by a controller last heard at `until`.

        Unless `by_position_alone`, a velocity or an effort that changes shows a blocked joint.
        """
        if (history := self._histories.get(name)) is None or name not in self.latest:
            return
        history.unseen_travel += travel
        since = history.moved_at if by_position_alone else history.changed_at
        is_heard = until - history.trusted.time <= self._timeout
        is_far = abs(history.unseen_travel) > _UNSEEN_TRAVEL * history.tolerance
        if is_heard and is_far and min(history.trusted.time, until) - since > self._timeout:
            way = f"{abs(history.unseen_travel):.2g} {self._limits[name].unit()}"
            self._freeze(
                name, f"it was commanded {way} further; unless it is blocked or switched off"
            )

    def expect_nothing(self, names: Iterable[str]) -> None:
        """Their controller has left its command, so what it did not report was never commanded."""
        for name in self._histories.keys() & names:
            self._histories[name].unseen_travel = 0.0

    def trust_again(self, now: float) -> str:
        """For a reset: believe what comes next. Returns why not, or an empty string."""
        for name in self.faults.keys() & self._histories.keys():
            false, trusted = self._histories[name].false, self._histories[name].trusted
            if false and now - min(false.time, trusted.time) < _LONGEST_GAP:
                return f"{name} has had two different states; is there a second publisher?"
        for name in self.faults:
            if (history := self._histories.pop(name, None)) and history.false:
                self.latest.pop(name, None)
        self.faults.clear()
        return ""

    def clear(self) -> None:
        super().clear()
        self._histories.clear()

    def _accept(self, states: dict[str, JointState]) -> None:
        """One false reading discredits its whole message."""
        histories = self._histories
        known = [(n, histories[n], state) for n, state in states.items() if n in histories]
        if leapt := [each for each in known if each[1].is_false(each[2])]:
            for name, history, state in leapt:
                history.false = state
                self.faults.setdefault(name, self._leap(name, history, state))
            self._anchors.clear()
            return
        for name, state in states.items():
            if name not in histories:
                self._begin(name, state)
            elif self._is_frozen(name, histories[name], state):
                continue
            else:
                histories[name].trust(state)
                # Some drivers report a velocity of 0 for good, which must not hide an overspeed.
                rate, limit = histories[name].rate, histories[name].speed_limit
                if state.velocity == 0 and abs(rate) > _RATE_MARGIN * limit:
                    state = state._replace(velocity=rate)
            self.latest[name] = state

    def _begin(self, name: str, state: JointState) -> None:
        # Many drivers give a wheel a position of NaN, or of 0 for good.
        is_unplaced = name in self._wheels and not abs(state.position) > 0
        if name in self._watched and (speed := self._limits[name].max_velocity) and not is_unplaced:
            own = speed, self._profile.position_tolerance(name), name in self._continuous
            # Its first velocity is believed, since a backup must brake by that at once.
            times = state.time, state.time
            self._histories[name] = _History(*own, state, state, *times, rate=state.velocity)

    def _is_frozen(self, name: str, history: _History, state: JointState) -> bool:
        """A position that stays the same at speed is a repeat, and is no newer than the first."""
        if state.position != history.trusted.position:
            return False
        least = max(history.tolerance / self._timeout, CRAWL * history.speed_limit)
        if history.frozen or not min(abs(state.velocity), abs(history.trusted.velocity)) > least:
            return history.frozen
        if state.time - history.trusted.time >= self._timeout * 0.9:
            speed = f"{state.velocity:.2g} {self._limits[name].unit('velocity')}"
            self._freeze(name, f"its velocity reads {speed}; unless state_timeout is too short")
        return True

    def _freeze(self, name: str, evidence: str) -> None:
        self._histories[name].frozen = True
        self.latest.pop(name, None)
        cause = f"frozen state: its position stays the same, though {evidence}, its driver or a"
        self.faults.setdefault(name, _fault(name, f"{cause} relay repeats an old value"))

    def _leap(self, name: str, history: _History, state: JointState) -> Finding:
        before, unit = history.trusted, self._limits[name].unit()
        what = "false state of zeros" if state.position == 0 else "false state"
        return _fault(
            name,
            f"{what}: it leapt from {before.position:.3g} to {state.position:.3g} {unit} in"
            f" {(state.time - before.time) * 1000:.0f} ms, which the joint cannot; is there a"
            " second publisher of joint states, or has a sensor or its driver failed?",
        )


def _is_repeat(first: JointState, second: JointState) -> bool:
    return all(a == b or math.isnan(a + b) for a, b in zip(first[:3], second[:3], strict=True))


def _fault(name: str, cause: str) -> Finding:
    return Finding(cause, joint=name, quantity="false_state")
