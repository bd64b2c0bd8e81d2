"""Takes the robot to another pose for a trial, and back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from math import inf

from meta_agent_ros.tuning.live.rig import Rig
from meta_agent_ros.tuning.live.trials import Bench, HaltedError

SPEED = 0.25


@contextmanager
def visiting(bench: Bench, rig: Rig, pose: Mapping[str, float]) -> Iterator[Rig]:
    """After an error, the robot stays where it was halted."""
    state = bench.robot.state()
    back = {name: state[name].position for name in pose if name in state}
    back |= {name: rig.home[name] for name in pose if name == rig.joint}
    where = ", ".join(f"{name} {position:.3g}" for name, position in pose.items())
    if bench.ask_each and not bench.ask(f"Move to {where} for a trial, and back?"):
        raise HaltedError(f"the move to {where} was not approved")
    _move(bench, rig, pose)
    there = Rig(bench.robot, rig.joint, rig.size)
    there.home[rig.joint] = pose.get(rig.joint, rig.home[rig.joint])
    yield there
    _move(bench, rig, back)


def _move(bench: Bench, rig: Rig, targets: Mapping[str, float]) -> None:
    bench.check()
    bench.renew()
    rig.forget_command()
    alarm = replace(rig.alarm(rig.excitation()), max_error=inf)
    motion = bench.robot.move(
        targets, speed=SPEED, watch=rig.watch(alarm, bench.cancelled.is_set, [])
    )
    bench.check()
    if not motion.ran_to_end:
        raise HaltedError(f"{rig.joint}: the move between poses ended early: {motion.reason}")
