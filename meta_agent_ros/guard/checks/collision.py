"""Keeps every link clear of the others, of the floor and of the zones, at every moment."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from meta_agent_ros.guard.checks.interface import SLIDING_MARGIN, Check, Excess, Instant, Path
from meta_agent_ros.guard.checks.space.movements import Movement, Remainder
from meta_agent_ros.guard.checks.space.proof import Claim, TooNear, Tube
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.validation.verdict import Finding

if TYPE_CHECKING:
    from meta_agent_ros.guard.checks.body import Body
    from meta_agent_ros.guard.checks.space.pairs import Watched

# A pair that sets out within this of its clearance, or nearer, may only move apart. Its way may
# dip by as much, since a proof needs some room.
_DIP, _LEAST_DIP = 1e-3, 1e-4
_PROBE = 2e-3  # metres along a stream's way, where it is seen whether a pair moves apart
_LEVEL = 1e-6  # metres; a pair that comes no nearer than this slides along
_POSES_FOR_A_PATH = 400_000
_POSES_FOR_AN_INSTANT = 250  # a stream is judged beside the e-stop, so this is a few milliseconds
_IF_AT_REST = "; if the robot rests so, list the pair under collision.rest_poses"


class Collision(Check):
    needs_sweep = measures_distances = True

    def __init__(self) -> None:
        self._tubes: dict[tuple[int, tuple[str, ...]], Tube] = {}

    def of_path(self, path: Path) -> Iterator[Excess]:
        assert path.sweep
        sweep, body = path.sweep, path.sweep.body
        movements = body.movements(Remainder(sweep.curve), sweep.pose, sweep.others)

        def give_up(poses: int) -> bool:
            sweep.require_time()
            return poses > _POSES_FOR_A_PATH

        # Not the curve's own beginning, which may be a step away from where the joints are.
        start = dict(zip(path.curve.joints, path.start[0].tolist(), strict=True))
        pose, end = body.positions({**sweep.pose, **start}), sweep.curve.sample(np.inf)[0]
        for watched in body.all_watched:
            judge = _Judgement(watched, pose, movements)
            if outcome := judge.first_fault(end if path.may_recover else None, give_up):
                yield Excess(outcome)
                return

    def of_instant(self, instant: Instant) -> Iterator[Finding]:
        assert instant.way
        way = instant.way
        movements = way.body.movements(way.line, way.pose, way.others)
        for index, watched in enumerate(way.body.all_watched):
            tube = self._tubes.setdefault((index, way.line.joints), Tube())
            if tube.holds(watched.scene, way.state[0], movements):
                continue
            judge = _Judgement(watched, way.state[0], movements, tube)
            speeds = np.abs(way.state[1]) @ watched.scene.levers
            ahead = way.state[0] + way.state[1] * _PROBE / max(speeds.max(initial=0), 1e-12)
            if found := judge.first_fault(
                ahead[judge.columns], lambda n: n > _POSES_FOR_AN_INSTANT
            ):
                yield found
                return

    def nearby(self, body: "Body", position: Array, step: Array) -> Iterator[tuple[float, Array]]:
        for watched in body.all_watched:
            scene, least = watched.scene, watched.clearances + SLIDING_MARGIN
            reach = np.abs(step) @ scene.levers
            within = np.where(reach > 0, least + reach, -np.inf)
            pairs, distances, gradients = scene.gradients(position, within, least)
            yield from zip(distances - least[pairs], gradients, strict=True)


class UnderWay(NamedTuple):
    """What is left of a trajectory or a grip."""

    controller: str
    movement: Movement
    pose: Mapping[str, float]
    others: Sequence[Movement]

    def obstacle(self, body: "Body") -> Finding | None:
        """Among the planning scene's objects, which may have come since it was checked."""
        if not body.room:
            return None
        (own,) = body.own_parts([self.movement], self.pose)
        movements = body.movements(own, self.pose, self.others)
        first, last = own.positions(np.array(own.span))
        pose = body.positions({**self.pose, **dict(zip(own.joints, first, strict=True))})
        judge = _Judgement(body.room, pose, movements)
        return judge.first_fault(last, lambda poses: poses > _POSES_FOR_A_PATH)


class _Judgement:
    def __init__(
        self,
        watched: "Watched",
        pose: Array,
        movements: Sequence[Movement],
        tube: Tube | None = None,
    ) -> None:
        """With a `tube`, the first movement is a stream's way to rest."""
        self._watched, self._scene, self._movements = watched, watched.scene, movements
        self._pose, self._tube = pose, tube
        self.columns = [self._scene.columns[name] for name in movements[0].joints]

    def first_fault(self, goal: Array | None, give_up: Callable[[int], bool]) -> Finding | None:
        """Pairs that set out too near must be no nearer at `goal`. With None, none may be."""
        clearances = least = self._watched.clearances
        if not len(clearances):
            return None
        resolution: Array | float = _DIP / 4
        present = self._distances(self._pose, clearances + _DIP)
        if goal is not None and (near := present < clearances + _DIP).any():
            if fault := self._closes_in(goal, present, near):
                parts = [self._scene.parts[index] for index in self._scene.pairs[fault.pair]]
                is_own = all(part.is_link for part in parts)
                remark = "it is too near already, and may only move away"
                return self._finding(fault, remark + _IF_AT_REST * is_own)
            dip = np.where(near, np.clip(np.abs(present) / 2, _LEAST_DIP, _DIP), _DIP)
            least, resolution = np.where(near, present - dip, clearances), dip / 4
        claim = Claim(self._scene, self._pose, self._movements, least, resolution)
        outcome = claim.prove(give_up, spare=self._tube is not None)
        if isinstance(outcome, TooNear):
            return self._finding(
                outcome, "" if outcome.is_certain else "too near to be shown clear"
            )
        if self._tube:
            self._tube.remember(claim, outcome - (clearances + _DIP - least))
        return None

    def _closes_in(self, goal: Array, present: Array, near: np.ndarray) -> TooNear | None:
        there, clearances = self._pose.copy(), self._watched.clearances
        there[self.columns] = goal
        later = self._distances(there, np.where(near, clearances + _DIP, -np.inf))
        moved = np.abs(there - self._pose) @ self._scene.levers > 0
        wanted = present if self._tube else np.minimum(present, clearances)
        closing = near & moved & (later < wanted - _LEVEL * (present > clearances / 2))
        if not closing.any():
            return None
        pair = int(closing.argmax())
        return TooNear(pair, self._movements[0].span[1], float(later[pair]), True)

    def _distances(self, pose: Array, wanted: Array) -> Array:
        distances: Array = self._scene.distances(
            pose[None], wanted[None], self._watched.clearances
        )[0]
        return distances

    def _finding(self, fault: TooNear, remark: str) -> Finding:
        one, other = self._watched.titles(fault.pair)
        clearance, time = float(self._watched.clearances[fault.pair]), fault.time
        when = "on the way to rest" if self._tube else f"at t = {time:.3g} s"
        if fault.distance <= 0:
            what = f"{one} would touch {other} {when}"
        else:
            what = f"{one} would come within {fault.distance * 1000:.1f} mm of {other} {when}"
        if any(self._moves(fault.pair, each) for each in self._movements[1:]):
            what += ", which moves too, or whose joint is not heard"
        detail = remark or f"the clearance is {clearance * 1000:g} mm"
        return Finding(
            f"between {one} and {other}",
            quantity="clearance",
            time=None if self._tube else time,
            value=fault.distance,
            limit=clearance,
            unit="m",
            wording=f"{what} ({detail})",
            involved=tuple(compress(self._scene.columns, self._scene.levers[:, fault.pair])),
        )

    def _moves(self, pair: int, movement: Movement) -> bool:
        return any(self._scene.levers[self._scene.columns[name], pair] for name in movement.joints)
