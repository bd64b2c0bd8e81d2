"""Puts back the gains from before a tuning."""

from dataclasses import asdict

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.experience.record import Record
from meta_agent_ros.hardware.control.terms import acting_terms
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.live.memory import TASK_TYPE, alike
from meta_agent_ros.tuning.live.trials import Bench, HaltedError
from meta_agent_ros.tuning.result import JointResult, Performance, describe


def undo(bench: Bench, joints: tuple[str, ...]) -> list[JointResult]:
    """Each call goes back one more tuning. Nothing changes unless every joint can go back.

    With no joints named, they are those that the latest tuning changed.
    """
    joints = joints or _last_tuned(bench)
    changes = {joint: _last_change(bench, joint) for joint in joints}
    for joint, (_, earlier, terms) in changes.items():
        if bench.ask_each and not bench.ask(f"{joint}: put back {describe(earlier)}?"):
            raise HaltedError("the undo was not approved")
        bench.terms[joint] = terms
        bench.lease(joint, earlier)
    bench.commit()
    results = []
    for joint, (present, earlier, terms) in changes.items():
        message = f"{joint}: put back {describe(earlier, terms)}"
        bench.record(joint, kind="tuning", summary=message, tags=("undo",), config=asdict(earlier))
        results.append(
            JointResult(joint, True, True, message, 0, Performance(present), Performance(earlier))
        )
    return results


def _last_change(bench: Bench, joint: str) -> tuple[Gains, Gains, dict[str, float]]:
    present = bench.robot.gains(joint)
    for record in _own_changes(bench, joint):
        if alike(Gains(**record.config), present, 1e-6):
            terms = record.data.get("terms", {})
            acting = (
                acting_terms(bench.robot.tunable_controller(joint)[1].law(joint)) if terms else {}
            )
            if terms.items() <= acting.items():
                return present, Gains(**record.data["before"]), record.data.get("terms_before", {})
    raise MetaAgentError(f"{joint}: nothing to undo; no recorded tuning set {describe(present)}")


def _last_tuned(bench: Bench) -> tuple[str, ...]:
    if not (changes := _own_changes(bench)):
        raise MetaAgentError("nothing to undo: no tuning of this robot is recorded")
    return tuple(r.subject for r in changes[::-1] if r.task_id == changes[0].task_id)


def _own_changes(bench: Bench, joint: str = "") -> list[Record]:
    """The newest first. A teammate's robot has the same profile, so its name tells nothing."""
    records = bench.experience.recent(
        kind="tuning", robot=bench.robot.profile.name, subject=joint, limit=None, made_here=True
    )
    return [r for r in records if r.task_type == TASK_TYPE and r.data.get("changed")]
