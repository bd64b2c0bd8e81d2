"""The files that a run leaves: its gains, a response plot and the report."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from datetime import datetime
from pathlib import Path

import numpy as np
import yaml

from meta_agent_ros.hardware.control.terms import parameter_name, plain, terms_of, with_terms
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import GAIN_NAMES, Gains
from meta_agent_ros.report.page import Block, Code, Heading, Picture, Table, Text, write_page
from meta_agent_ros.store.database import make_private
from meta_agent_ros.tuning.design.loop import Loop
from meta_agent_ros.tuning.live.joint import JointTuning
from meta_agent_ros.tuning.live.trace import Trace
from meta_agent_ros.tuning.live.trials import Bench, Trial
from meta_agent_ros.tuning.report import figures, sections
from meta_agent_ros.tuning.result import JointResult, TuneResult


def run_folder(data_dir: Path, task_id: str) -> Path:
    name = f"{datetime.now():%Y%m%d-%H%M%S}-{re.sub('[^A-Za-z0-9]', '', task_id)[:8]}"
    folder = data_dir / "tuning" / name
    folder.mkdir(parents=True, exist_ok=True)
    make_private(data_dir)  # a design from a log opens no store
    return folder


def parameter_file(profile: HardwareProfile, gains: Mapping[str, Gains]) -> str:
    """For the controllers' configuration, so that the gains outlive a restart."""
    nodes: dict[str, dict[str, dict[str, float]]] = {}
    for joint, each in gains.items():
        controller = profile.controllers[profile.tunable_controller(joint)]
        name = controller.node_name
        node = nodes.setdefault(name if name[0] == "/" else f"/**/{name}", {"ros__parameters": {}})
        values = map(float, astuple(plain(each)))
        node["ros__parameters"].update(
            zip(controller.gain_parameters.names(joint), values, strict=True)
        )
        node["ros__parameters"].update({parameter_name(joint, t): v for t, v in terms_of(each)})
    return yaml.safe_dump(nodes, sort_keys=False, allow_unicode=True)


def write_files(
    folder: Path, bench: Bench, result: TuneResult, tunings: Sequence[JointTuning]
) -> TuneResult:
    profile, joints = bench.robot.profile, {joint.joint: joint for joint in result.joints}
    about = f"Task {result.task_id}, profile {profile.hash}, {datetime.now():%Y-%m-%d %H:%M}"
    header = ["Joint", "Result", "kp", "ki", "kd", "IAE before", "IAE after", "Ms", "Trials"]
    blocks: list[Block] = [Table(header, [*map(_joint_row, result.joints)]), Text(about, "aside")]
    terms = {name: tuple(bench.terms.get(name, {}).items()) for name in joints}
    if changed := {n: with_terms(j.after.gains, terms[n]) for n, j in joints.items() if j.changed}:
        for tuning in tunings:
            profile = profile.preferring(tuning.rig.controller_name)
        text = parameter_file(profile, changed)
        (folder / "gains.yaml").write_text(text, encoding="utf-8")
        result = replace(result, gains_path=str(folder / "gains.yaml"))
        blocks += [
            Text("To keep these gains after a restart, add to the controller's parameters:"),
            Code(text),
        ]
    columns = []
    for tuning in tunings:
        traces = _traces(tuning, joint := joints[tuning.joint])
        plot = None
        if traces:
            columns.append((joint.joint, tuning.rig.unit, traces))
            plot = figures.responses(columns[-1:])
        blocks += _joint_section(tuning, joint, traces, plot)
    if columns:
        (folder / "response.png").write_bytes(
            plot if plot and len(columns) == 1 else figures.responses(columns)
        )
        result = replace(result, plot_path=str(folder / "response.png"))
    write_page(folder / "report.html", f"PID tuning of {profile.name}", blocks)
    return replace(result, report_path=str(folder / "report.html"))


def _joint_row(joint: JointResult) -> list[object]:
    outcome = "new gains" if joint.changed else "unchanged" if joint.success else "failed"
    figures = joint.before.iae, joint.after.iae, joint.after.ms, joint.trials
    return [joint.joint, outcome, *astuple(joint.after.gains), *figures]


def _trial_row(trial: Trial) -> list[object]:
    plan, seen = trial.plan, trial.performance()
    purpose = plan.purpose + (f" at pose {plan.pose}" if plan.pose else "")
    figures = seen.iae, seen.peak_error, plan.expected.get("peak_error"), plan.expected.get("ms")
    outcome = trial.reason or {"success": "better", "neutral": "measured"}[trial.outcome]
    return [trial.number, purpose, *astuple(plan.gains), *figures, outcome]


def _traces(tuning: JointTuning, joint: JointResult) -> dict[str, Trace]:
    """Without a baseline, before is the trial that was cut short."""
    at_start = [trial for trial in tuning.trials if trial.gains == tuning.start]
    before = tuning.baseline or (at_start[-1] if at_start else None)
    trials = {"before": before, "after": tuning.chosen if joint.changed else None}
    return {name: t.trace for name, t in trials.items() if t and len(t.trace.time) > 1}


def _joint_section(
    tuning: JointTuning, joint: JointResult, traces: Mapping[str, Trace], plot: bytes | None
) -> Iterator[Block]:
    unit, limits = tuning.rig.unit, tuning.rig.limits
    sides = {"before": joint.before} | ({"after": joint.after} if joint.changed else {})
    measured = [f"IAE ({unit}·s)", f"Peak error ({unit})", f"Peak effort ({limits.unit('effort')})"]
    yield Heading(joint.joint)
    yield Text(joint.message, "good" if joint.success else "bad")
    yield Table(
        ["", "kp", "ki", "kd", *measured],
        [
            [name, *astuple(p.gains), p.iae, p.peak_error, p.peak_effort]
            for name, p in sides.items()
        ],
    )
    if plot:
        yield Picture(plot, "The measured response to the test motion.")
    if any(np.isfinite(trace.effort).any() for trace in traces.values()):
        picture = figures.efforts(traces, limits.max_effort, limits.unit("effort"))
        yield Picture(picture, "The measured effort, against its limit.")
    if (model := tuning.model) and model.identified:
        gains = {name: side.gains for name, side in sides.items()}
        yield from sections.robustness(
            Loop(model.plant, model.law), gains, tuning.targets.max_sensitivity
        )
        yield from sections.model(model.identified)
        last = model.experiments[-1]
        errors = last.input - last.output, last.input - model.identified.modelled[-1]
        picture = figures.fit(last.step, *errors, f"tracking error ({unit})")
        yield Picture(
            picture, f"The model against the last trial, below {last.top / 2 / np.pi:.0f} Hz."
        )
    if joint.figures:
        yield sections.estimates(joint.figures)
    yield Heading("Trials", 3)
    measures = "IAE", "Peak error", "Predicted peak", "Predicted Ms"
    header = ["", "Purpose", *GAIN_NAMES, *measures, "Outcome"]
    yield Table(header, [*map(_trial_row, tuning.trials)])
