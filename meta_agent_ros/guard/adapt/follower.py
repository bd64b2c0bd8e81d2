"""The law by which joints follow a sender's targets within their limits.

What the sender does within the limits is done as it asks. What the guard adds, to catch up or to
turn back, is gentler, and never so fast that the joints would pass the targets.
"""

from collections.abc import Callable, Iterator
from itertools import compress

import numpy as np

from meta_agent_ros.guard.adapt.pursuit import aim_along
from meta_agent_ros.guard.adapt.targets import Reference, Targets
from meta_agent_ros.guard.checks.limits import BRAKING_SHARE, Limits
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Cause, Finding, RejectionError, adapted

# Shares of the limits: for a sender's motion, and for the guard's own, since real joints overshoot.
_SENDERS_SHARE = 0.98
_VELOCITY_SHARE, _ACCELERATION_SHARE, _JERK_SHARE = 0.93, 0.75, 0.95
_CLOSING_SHARE = 0.6  # of the acceleration, with which a gap to the target is closed
_CORRECTING_SHARE = 0.3  # of it, that may be added to a sender's own
_VELOCITY_GAIN = 45.0  # 1/s; steps of 10 ms can still carry it out
_DAMPING = 4  # the velocity's gain over the position's, for no overshoot
_ROOM_MARGIN = 1.4  # another joint may gain speed, which makes a stop of all of them longer
_BEHIND = 2  # position tolerances, from which the joints catch up in step, and say so
_LAGGING = 10  # position tolerances behind, at which they follow its path and not its velocity
# A far target is approached at this share of the velocity limit, and at most at these speeds.
_APPROACH_SHARE, _APPROACH_TURNING, _APPROACH_SLIDING = 0.15, 0.5, 0.25
# A target further outside a joint's range is a mistake: in a stream, and as the first of one.
_NONSENSE_SHARE, _NONSENSE_TOLERANCES = 0.25, 10


class Follower:
    def __init__(self, limits: Limits) -> None:
        self.velocity = limits.velocity * _VELOCITY_SHARE
        self.acceleration = limits.braking / BRAKING_SHARE * _ACCELERATION_SHARE
        self.jerk = limits.jerk * _JERK_SHARE
        slowest = np.where(limits.per_radian < 1, _APPROACH_SLIDING, _APPROACH_TURNING)
        self.approach_speed = np.minimum(limits.velocity * _APPROACH_SHARE, slowest)
        margin = np.minimum(limits.tolerance / 2, (limits.high - limits.low) / 4)
        self.low, self.high = limits.low + margin, limits.high - margin
        self._limits = limits
        self._gain = np.minimum(_VELOCITY_GAIN, self.jerk / self.acceleration)
        self._settling = _DAMPING / self._gain
        self._senders_lead = self._settling - 1 / self._gain
        self._closing = self.acceleration * _CLOSING_SHARE

    def is_outside(self, target: Array, position: Array) -> np.ndarray:
        """Of its range, and further than the joint is."""
        low, high = np.minimum(self._limits.low, position), np.maximum(self._limits.high, position)
        return np.asarray((target < low) | (target > high))

    def within_range(self, target: Array, position: Array, is_first: bool) -> Array:
        """Raises RejectionError for one that is far outside, unless the joint is too."""
        limits = self._limits
        low, high = np.minimum(limits.low, position), np.maximum(limits.high, position)
        most = _NONSENSE_TOLERANCES * limits.tolerance
        most = most if is_first else np.maximum(most, _NONSENSE_SHARE * (high - low))
        for index in np.flatnonzero(np.maximum(low - target, target - high) > most).tolist():
            end, cause = limits.joints[index].nearest(target[index]), "far outside its range"
            raise RejectionError(
                limits.exceeded(index, "position", target[index], end, None, cause)
            )
        return _between(target, self.low, self.high)

    def towards(
        self,
        state: Array,
        reference: Reference,
        period: float,
        caution: Array | None,
        slide: Callable[[Array, Array], Array] | None = None,
    ) -> Array:
        """The next acceleration, from `state` (3, joints).

        A joint with a finite `caution` keeps to that share of its speed, and does not copy the
        sender's rates unless it slides. `slide` is given a step and the gaps, and returns what the
        obstacles allow.
        """
        limits, (position, velocity, acceleration, newest, is_far, *_) = self._limits, reference
        gap = position - state[0]
        is_copied = (np.abs(velocity) <= limits.velocity) & ~is_far
        lag = np.abs(gap) / limits.tolerance
        if caution is not None and not slide:
            is_copied &= np.isinf(caution)
        in_step = not (slide or is_far.any() or (caution is not None and np.isinf(caution).any()))
        is_behind = in_step and (lag.max() > _BEHIND or not is_copied.all())
        is_copied &= (lag < _LAGGING) | bool(slide)
        if is_behind and not is_copied.all():
            aim = aim_along(reference.recent, reference.period, state[0], limits.tolerance)
            is_copied[:] = False
            newest = newest if aim is None else aim
        velocity, gap = velocity * is_copied, np.where(is_copied, gap, newest - state[0])
        # As much more as still lets it stop where the sender could.
        speed = self._closing * self._settling + np.abs(velocity) * (gap * velocity > 0)
        rates = 2 * self._closing / (np.sqrt(speed**2 + 2 * self._closing * np.abs(gap)) + speed)
        closing = gap * (rates.min() if is_behind else rates)
        if not in_step and is_far.any():
            closing = np.where(is_far, scaled(closing * is_far, self.approach_speed), closing)
        free = wanted = velocity + closing
        if slide:
            ahead = self._time_to_stop(state[1], 0.0).max()
            wanted = slide(np.clip(wanted, -limits.velocity, limits.velocity) * ahead, gap) / ahead
        if caution is not None:
            wanted = self.cautious(wanted, caution)
        if not in_step:
            is_copied &= np.abs(wanted - free) < limits.rest_velocity
        push = acceleration * is_copied
        return self.next_acceleration(
            state, wanted, period, velocity, push, in_step=in_step, is_copied=is_copied
        )

    def cautious(self, wanted: Array, caution: Array) -> Array:
        is_free = np.isinf(caution)
        return np.where(is_free, wanted, scaled(wanted, self.velocity * caution))

    def _time_to_stop(self, velocity: Array, reaction: float) -> Array:
        """Joints that are this many seconds of their speed from an end can settle before it."""
        lasting = reaction + (np.abs(velocity) / self._limits.braking).max() / 2
        return np.asarray(_ROOM_MARGIN * lasting + self._settling)

    def next_acceleration(
        self,
        state: Array,
        wanted: Array,
        period: float,
        senders_velocity: Array,
        senders_acceleration: Array,
        reaction: float = 0.0,
        feeds_forward: bool = True,
        in_step: bool = False,
        is_copied: np.ndarray | bool = False,
    ) -> Array:
        """Towards the `wanted` velocity, slowing before the range ends.

        A stop would begin `reaction` seconds late. Joints `in_step` gain speed in proportion.
        """
        limits, (position, velocity, acceleration) = self._limits, state
        asked = senders_acceleration * (np.abs(senders_acceleration) <= limits.acceleration)
        top_push = np.abs(asked) + _CORRECTING_SHARE * self.acceleration
        top_push = _between(top_push, self.acceleration, limits.acceleration * _SENDERS_SHARE)
        top = np.abs(senders_velocity) + (1 - _VELOCITY_SHARE) * limits.velocity
        top = _between(top, self.velocity, limits.velocity * _SENDERS_SHARE)
        # A sender that is being copied slows down by itself, so less time is left for settling.
        time_left = self._time_to_stop(velocity, reaction) - is_copied * self._senders_lead
        most = np.minimum(np.maximum(self.high - position, 0) / time_left, top)
        least = np.maximum(np.minimum(self.low - position, 0) / time_left, -top)
        wanted = wanted + asked / self._gain if feeds_forward else wanted
        wanted = _between(scaled(wanted, top) if in_step else wanted, least, most)
        push = self._gain * (wanted - velocity)
        if in_step and (excess := np.abs(push / top_push).max()) > 1:
            push = np.where(push * velocity < 0, push, push / excess)  # braking never waits
        push = _between(push, -top_push, top_push)
        change = self.jerk * period
        return np.asarray(acceleration + _between(push - acceleration, -change, change))

    def remarks(
        self, state: Array, targets: Targets, now: float, asked: Array, age: float
    ) -> Iterator[Finding]:
        """How the joints depart from their targets, of which `asked` is the last as it came.

        Their `state` may be `age` seconds older than `now`.
        """
        limits, (position, velocity, _), reference = self._limits, state, targets.at(now)
        names, gaps, is_far = limits.names, position - reference.position, reference.is_far
        if (outside := self.is_outside(asked, position)).any():
            change = (
                f"the target of {', '.join(compress(names, outside))} is brought within its range"
            )
            inside = _between(asked, self.low, self.high)
            yield adapted(Cause.RANGE, change, names, (inside - asked) * outside)
        if targets.doubted:
            change = "it leaps from the last target, so it is ignored until another confirms it"
            yield adapted(Cause.OUTLIER, change, names, reference.newest - targets.doubted[-1])
        if is_far.any():
            far = ", ".join(compress(names, is_far))
            change = f"the target of {far} is far away, so it is approached slowly"
            yield adapted(Cause.FAR, change, names, gaps * is_far)
        # The sender's own motion takes it so far on, at the least.
        way, own = np.sign(velocity), reference.velocity
        furthest = np.maximum(way * reference.newest, way * reference.position)
        furthest += np.maximum(way * own, 0) ** 2 / (2 * limits.braking)
        braking = velocity**2 / (2 * limits.acceleration)
        # A target that has leapt to behind the joint is no overshoot of the joint's.
        beyond = np.minimum(way * position + braking - furthest, braking)
        if (passes := beyond > limits.tolerance).any():
            index = int((beyond / limits.tolerance).argmax())
            size = f"{beyond[index]:.2g} {limits.joints[index].unit()}"
            change = f"{names[index]} overshoots its target by {size}, as it cannot brake sooner"
            yield adapted(Cause.OVERSHOOT, change, names, way * beyond * passes)
        behind = (np.abs(gaps) - np.abs(velocity) * age) * ~is_far / limits.tolerance
        if behind[index := int(behind.argmax())] > _BEHIND:
            size = f"{abs(gaps[index]):.2g} {limits.joints[index].unit()}"
            change = f"{names[index]} is {size} off its targets, to keep within its limits"
            yield adapted(Cause.SLOWED, change, names, gaps * (behind > 1))


def scaled(velocity: Array, limits: Array) -> Array:
    """All joints by the same factor, which keeps the direction."""
    return np.asarray(velocity / max(np.abs(velocity / np.maximum(limits, 1e-9)).max(), 1))


def _between(values: Array, low: Array, high: Array) -> Array:
    """As np.clip, which takes several times as long."""
    return np.asarray(np.minimum(np.maximum(values, low), high))
