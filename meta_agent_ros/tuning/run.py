"""The tuner's entry point."""

import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.events import EventSink, ignore_event
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.control.terms import acting_terms
from meta_agent_ros.hardware.profile.controller import GAIN_NAMES, Gains
from meta_agent_ros.redaction import load_rules
from meta_agent_ros.robot.protocol import Robot
from meta_agent_ros.tuning.design.loop import Loop
from meta_agent_ros.tuning.design.search import DesignError
from meta_agent_ros.tuning.identify.model import PoorDataError
from meta_agent_ros.tuning.live.findings import feedforward_advice, figures_of
from meta_agent_ros.tuning.live.joint import JointTuning, NotTunedError
from meta_agent_ros.tuning.live.memory import alike
from meta_agent_ros.tuning.live.trials import Bench
from meta_agent_ros.tuning.live.undo import undo
from meta_agent_ros.tuning.request import TuneRequest
from meta_agent_ros.tuning.result import JointResult, Performance, TuneResult, as_dict, describe
from meta_agent_ros.validation.hooks import HookChain


def tune(
    robot: Robot,
    request: TuneRequest,
    *,
    experience: ExperienceStore,
    hooks: HookChain | None = None,
    emit: EventSink = ignore_event,
    cancelled: threading.Event | None = None,
    approve: Callable[[str], bool] | None = None,
    task_id: str = "",
) -> TuneResult:
    """Tune each joint in turn. A joint's new gains stay on lease until that joint is done.

    Raises InputError for a bad request. `approve` answers hooks that pause and, if the request
    says so, is asked before each trial; without it, the answer is no.
    """
    request.check(robot.profile)
    load_rules()  # or the first record would hold up a trial
    bench = Bench(
        robot,
        experience,
        hooks or HookChain(),
        emit,
        cancelled or threading.Event(),
        approve,
        request.require_approval,
        task_id or uuid.uuid4().hex,
    )
    tunings: list[JointTuning] = []
    results: list[JointResult] = []
    halt = ""
    try:
        bench.check()
        if request.undo:
            undone = tuple(undo(bench, request.joints))
            return TuneResult(True, "; ".join(r.message for r in undone), bench.task_id, undone)
        for joint in request.joints:
            if request.resume and (done := _tuned_earlier(bench, joint)):
                results.append(done)
                continue
            tunings.append(tuning := JointTuning(bench, request, joint))
            for earlier in tunings[-2:-1]:
                tuning.rig.take_over(earlier.rig)
            failure = ""
            try:
                tuning.run()
                bench.commit()
            except (NotTunedError, PoorDataError, DesignError) as error:
                failure = str(error)
                bench.release(joint)
            results.append(_conclude(bench, tuning, failure))
    except MetaAgentError as error:
        halt = str(error)
    finally:
        unconfirmed = bench.release_all()
    kept = "; ".join(result.message for result in results)
    if tunings and tunings[-1].joint not in [result.joint for result in results]:
        results.append(_conclude(bench, tunings[-1], halt))
    message = kept
    if halt and bench.kept:
        rest = unconfirmed or "the other joints have their starting gains, and can be resumed"
        message = f"{halt}; {kept}; {rest}"
    elif halt:
        message = f"{halt}; {unconfirmed or 'the starting gains are in force'}"
    success = not halt and all(result.success for result in results)
    result = TuneResult(success, message, bench.task_id, tuple(results))
    wanted = request.write_report and (bench.kept or any(tuning.trials for tuning in tunings))
    return _with_files(bench, result, tunings) if wanted else result


def _tuned_earlier(bench: Bench, joint: str) -> JointResult | None:
    """If its last tuning under this profile succeeded, and those gains are in force."""
    profile, present = bench.robot.profile, bench.robot.gains(joint)
    own: dict[str, Any] = {"robot": profile.name, "subject": joint, "made_here": True}
    for last in bench.experience.recent(kind="tuning", limit=1, **own):
        is_done = last.outcome == "success" and last.profile_hash == profile.hash
        if is_done and "before" in last.data and alike(Gains(**last.config), present, 1e-6):
            bench.terms[joint] = last.data.get("terms", {})
            bench.kept |= {joint} if last.data["changed"] else set()
            sides = Performance(Gains(**last.data["before"])), Performance(present)
            message = f"{joint}: tuned earlier, to {describe(present)}"
            return JointResult(joint, True, last.data["changed"], message, 0, *sides)
    return None


def _with_files(bench: Bench, result: TuneResult, tunings: Sequence[JointTuning]) -> TuneResult:
    from meta_agent_ros.tuning.report.files import run_folder, write_files

    try:
        folder = run_folder(bench.experience.database.data_dir, bench.task_id)
        return write_files(folder, bench, result, tunings)
    except OSError as error:  # the gains are in force, and the caller must still learn that
        return replace(result, message=f"{result.message}; the report was not written: {error}")


def _conclude(bench: Bench, tuning: JointTuning, failure: str) -> JointResult:
    joint, baseline, model = tuning.joint, tuning.baseline, tuning.model
    changed = joint in bench.kept
    before = after = baseline.performance() if baseline else Performance(tuning.start)
    terms = bench.terms.get(joint, {}) if changed else {}
    if tuning.request.identify_only:
        message = f"{joint}: {f'not identified; {failure}' if failure else 'identified'}"
    elif changed and tuning.chosen:
        after, failure = tuning.chosen.performance(), ""
        was = f"down from {before.iae:.3g}" if baseline else "where the starting gains oscillated"
        message = (
            f"{joint}: {describe(after.gains, terms)}; IAE {after.iae:.3g} {tuning.rig.unit}·s"
        )
        message += "" if tuning.chosen is baseline else f", {was}"
    else:
        cause = failure or "its gains meet the targets, and none did clearly better"
        message = f"{joint}: unchanged; {cause}"
    notes, described = list(tuning.notes), ""
    data = {"before": asdict(tuning.start), "changed": changed, "size": tuning.size}
    data |= {"commands": tuning.rig.control.commands, "speed": tuning.rig.size}
    if terms:
        earlier = acting_terms(tuning.rig.settings.law(joint))
        data |= {"terms": terms, "terms_before": {term: earlier[term] for term in terms}}
    if model and model.identified:
        loop = Loop(model.plant, model.law)
        before, after = (_with_peaks(p, loop) for p in (before, after))
        data |= {"model": asdict(model.plant), "crossover": loop.margins(after.gains).crossover}
        described, asked = model.plant.describe(), tuning.targets.max_sensitivity
        if round(after.ms, 2) > asked and not tuning.request.identify_only:
            notes.append(f"Ms is {after.ms:.3g} on the model, above the {asked:g} that was asked")
    figures = (*figures_of(tuning.rig, model, tuning.body, after.gains), *tuning.fed)
    if not failure:
        notes += feedforward_advice(tuning.rig, tuning.body, after.gains, tuning.trials)
    message = "; ".join([message, *notes])
    data["figures"] = as_dict(figures)
    known = after.to_dict() | {"iae_before": before.to_dict()["iae"]}
    metrics = {k: v for k, v in known.items() if v is not None and k not in GAIN_NAMES}
    bench.record(
        joint,
        kind="evaluation" if tuning.request.identify_only else "tuning",
        summary=message,
        outcome="success" if not failure else "neutral" if bench.cancelled.is_set() else "failure",
        failure_reason=failure,
        config=asdict(after.gains),
        metrics={"trials": len(tuning.trials), **metrics},
        data=data,
    )
    return JointResult(
        joint,
        not failure,
        changed,
        message,
        len(tuning.trials),
        before,
        after,
        tuning.rig.controller.derivative_filter,
        described,
        figures,
    )


def _with_peaks(performance: Performance, loop: Loop) -> Performance:
    margins = loop.margins(performance.gains)
    return replace(performance, ms=margins.ms, mt=margins.mt)
