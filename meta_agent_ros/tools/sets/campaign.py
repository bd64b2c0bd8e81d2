"""Run studies and read papers. A model starts a campaign; only a person passes its checkpoints."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from meta_agent_ros.documents import Document, load_document, parse_document
from meta_agent_ros.errors import InputError
from meta_agent_ros.robot.protocol import Robot
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import WEEK, RejectedError
from meta_agent_ros.tools.tool import Tool, tool
from meta_agent_ros.tools.toolset import Mode, Toolset

if TYPE_CHECKING:
    from meta_agent_ros.campaign.records import State
    from meta_agent_ros.campaign.resources import Resources
    from meta_agent_ros.campaign.study import Stage

_MAX_TABLE_BYTES = 3000
MAX_FRONT = 12  # points of it that the model is shown

_BRIEFING = """\
Run sweeps and searches with run_study, never point by point. A study is YAML:
name: example
factors: {x: [0, 10], kp: {type: log, min: 10, max: 600}, n: {type: integer, min: 1, max: 4},
  speed: [1 deg/s, 30 deg/s], mode: {values: [a, b]}}
constraints: [x <= 2 * n]
objectives: {cost: minimize, rate: maximize}
evaluator: {kind: python, function: "model.py:evaluate"}
stages: [{design: factorial, levels: 5}]
The other designs take `points`: sobol, latin_hypercube, adaptive, and promote, which needs
`fidelities: {low: EVALUATOR, high: EVALUATOR}` and a `fidelity` in each stage.
Evaluators: {kind: formula, outputs: {cost: "x^2"}}; {kind: command, command: "./run {x}"};
{kind: pid_loop, num: [1], den: [tau, 1], delay: 0.1, kp: kp, ki: 1}, giving ms, mt, gain_margin,
phase_margin, load_iae, overshoot, settling_time; {kind: simulation, profile: bench_arm,
joint: elbow, positions: [1 rad, 0.5 rad]} and the same with kind robot and no profile, which take
kp, ki, kd, move_time and give tracking_error, effort_variation, peak_effort.
If the user has not said what to evaluate, look in the workspace or ask. Do not make one up.
To reproduce a paper, read_paper, then run a study with `paper: PATH`, `experiments: {NAME:
EVALUATOR}` and `claims: [{statement, value, unit, tolerance, page, quote, experiment, output}]`."""


@tool(risk="low", timeout=WEEK, traced=True)
def run_study(
    context: ToolContext,
    study: Annotated[str, Field(description="The study itself, as YAML")] = "",
    path: Annotated[str, Field(description="Or its file, or a shipped study's name")] = "",
) -> dict[str, Any]:
    """Run a study as a campaign, up to its end or a checkpoint that nobody approves."""
    from meta_agent_ros.campaign.paper.study import PaperStudy
    from meta_agent_ros.campaign.plugins import read_study
    from meta_agent_ros.campaign.runner import Campaign

    document, folder = _document(context, study, path)
    if isinstance(read := read_study(document), PaperStudy):
        if paper := read.paper:
            context.trace.read(context.files.readable(folder / paper.expanduser()))
        # The model may have written any file here, so its claims always need a person.
        data = {key: v for key, v in document.data.items() if key.lower() != "drafted_by"}
        document = replace(document, data=data | {"drafted_by": "the agent's model"})
    stages = read.plan(folder)
    for named in (file for stage in stages for file in stage.evaluator.depends_on):
        context.files.readable(folder / named.expanduser())
    _permit(context, stages)
    return _told(context, Campaign.create(_resources(context), document, folder).run())


@tool(risk="low", timeout=WEEK, idempotent=True, traced=True)
def resume_campaign(context: ToolContext, campaign_id: str) -> dict[str, Any]:
    """Go on with a campaign. No finished point runs again."""
    from meta_agent_ros.campaign.runner import Campaign

    campaign = Campaign.load(_resources(context), campaign_id)
    _permit(context, campaign.stages)
    return _told(context, campaign.run())


@tool(risk="read_only")
def campaign_status(context: ToolContext, campaign_id: str = "") -> Any:
    """How a campaign stands, or with no id, a list of the latest."""
    from meta_agent_ros.campaign.records import Records

    records = Records(context.database)
    if campaign_id:
        return _told(context, records.find(campaign_id))
    return [state.model_dump(include={"id", "name", "status"}) for state in records.states(20)]


@tool(risk="read_only", timeout=300, traced=True)
def read_paper(context: ToolContext, path: str, page: Annotated[int, Field(ge=1)] = 1) -> str:
    """The text of a PDF or text file, from this page on, for as many pages as fit."""
    from meta_agent_ros.campaign.paper.text import read_pages

    context.trace.read(file := context.files.readable(path))
    pages, room, text = read_pages(file), context.permissions().max_result_chars - 100, ""
    if page > len(pages):
        raise InputError(f"{path} has {len(pages)} pages")
    for number, words in enumerate(pages[page - 1 :], page):
        piece = f"[page {number} of {len(pages)}]\n{words}\n"
        if text and len(text + piece) > room:
            break
        text += piece
    return text


def _document(context: ToolContext, study: str, path: str) -> tuple[Document, Path]:
    from meta_agent_ros.campaign.plugins import shipped_studies

    if bool(study) == bool(path):
        raise InputError("give either study or path")
    if study:
        return parse_document(study, "study"), context.workspace
    context.trace.read(file := shipped_studies().get(path) or context.files.readable(path))
    return load_document(file), file.parent


def _permit(context: ToolContext, stages: Sequence["Stage"]) -> None:
    """Workers are not sandboxed, so code that a study names could reach the robot unguarded."""
    code = {
        s.evaluator.model_dump_json(exclude_defaults=True) for s in stages if s.evaluator.runs_code
    }
    if code:
        context.require_owner("its evaluator runs code outside the sandbox")
    if code and not context.approve(f"Run {' and '.join(sorted(code))} outside the sandbox?"):
        raise RejectedError(
            "its evaluator runs code outside the sandbox, and nobody approved; a person can run"
            " the study with `meta-agent campaign run`"
        )


def _resources(context: ToolContext) -> "Resources":
    from meta_agent_ros.campaign.resources import Resources

    @contextmanager
    def connect(joints: Sequence[str]) -> Iterator[Robot]:
        robot = context.connected_robot
        with (
            context.claims.claim(robot.profile, joints, context.task_id),
            context.cancellation.on_cancel(robot.halt),
        ):
            yield robot

    assert context.store is not None
    cancelled = context.cancellation.event
    return Resources(
        context.store, context.hooks, context.emit, cancelled, context.approve, connect
    )


def _told(context: ToolContext, state: "State") -> dict[str, Any]:
    if state.provenance:
        context.trace.parents.append(state.provenance)
    left_out = "created", "source", "fresh", "approved", "provenance"
    summary = {name: value for name, value in state.summary().items() if name not in left_out}
    if front := summary.get("front"):
        summary["front"] = front[:: -(-len(front) // MAX_FRONT)]
    # The table lies in the data folder, which no file tool can read.
    if (table := Path(state.csv_path)).is_file() and table.stat().st_size <= _MAX_TABLE_BYTES:
        summary["all_points"] = table.read_text(encoding="utf-8-sig")
    return summary


def _tools(context: ToolContext) -> Iterator[Tool]:
    if context.store:
        yield from (run_study, resume_campaign, campaign_status, read_paper)


TOOLSET = Toolset(_tools, (Mode.CAMPAIGN,), lambda context: _BRIEFING)
