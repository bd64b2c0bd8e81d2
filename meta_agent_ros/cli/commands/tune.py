"""`meta-agent tune`: tune joints through the running agent, or design gains from a log."""

import re
from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli import tuning_options as shared
from meta_agent_ros.cli.options import DataDir, Json, Namespace, Simulate
from meta_agent_ros.cli.robot_session import robot_session
from meta_agent_ros.cli.tuning_options import option, quantity, refuse
from meta_agent_ros.errors import InputError


def tune(
    more_logs: shared.MoreLogs = None,
    joints: shared.Joints = None,
    structure: Annotated[
        str, option("--structure", "P|PI|PD|PID", "Default: all that the gain bounds allow.")
    ] = "",
    max_sensitivity: Annotated[
        float, option("--max-sensitivity", None, "The most that Ms and Mt may be.")
    ] = 1.4,
    max_overshoot: Annotated[
        str | None, option("--max-overshoot", "SHARE", "After a step, as 10% or 0.1.")
    ] = None,
    max_settling_time: Annotated[
        str | None, option("--max-settling-time", "TIME", "After a step, to within 2%.")
    ] = None,
    max_trials: Annotated[int, option("--max-trials", None, "For each joint.")] = 8,
    poses: Annotated[
        list[str] | None,
        option("--pose", "NAME|JOINT=POSITION,...", "Check the gains here too. Repeatable."),
    ] = None,
    require_approval: shared.Approval = False,
    undo: Annotated[
        bool, option("--undo", None, "Put back the gains from before the last tuning.")
    ] = False,
    logs: shared.Logs = None,
    time: shared.Time = "",
    given: shared.Input = "input",
    output: Annotated[
        str,
        option(
            "--output",
            "COLUMN",
            "What the loop measures. With --open-loop: position, velocity or a sensor.",
        ),
    ] = "output",
    profile: Annotated[
        str | None,
        option("--profile", "PROFILE", "For a log: use the law and bounds of --joint here."),
    ] = None,
    rate: shared.Rate = None,
    derivative_filter: shared.DerivativeFilter = None,
    before: Annotated[
        str | None, option("--before", "KP,KI,KD", "For a log: gains to compare with.")
    ] = None,
    no_report: Annotated[bool, option("--no-report", None, "For a log: write no files.")] = False,
    namespace: Namespace = "",
    data_dir: DataDir = None,
    as_json: Json = False,
    open_loop: Annotated[
        str | None,
        option("--open-loop", "CONTROLLER", "Record a log through this controller, and use it."),
    ] = None,
    duration: Annotated[
        str | None, option("--duration", "TIME", "For --open-loop: longer for a slower loop.")
    ] = None,
    size: shared.Size = None,
    time_unit: shared.TimeUnit = "",
    sample_time: shared.SampleTime = None,
    input_before: shared.InputBefore = None,
    filter_kind: Annotated[
        str, option("--filter", "notch|low-pass", "For a log: a filter that the controller has.")
    ] = "",
    cascade: Annotated[
        bool, option("--cascade", None, "For a log: a position P around a velocity PI.")
    ] = False,
    suggest_bounds: Annotated[
        bool, option("--suggest-bounds", None, "Print gain bounds for --profile. Nothing moves.")
    ] = False,
    apply_to: Annotated[
        Path | None, option("--apply", "FILE", "Write the new gains into your controllers file.")
    ] = None,
    simulate: Simulate = "",
    reference: shared.Reference = "",
    payloads: Annotated[
        list[str] | None,
        option("--payload", "MASS", "The gains must hold with this much more. Repeatable."),
    ] = None,
    resume: Annotated[
        bool, option("--resume", None, "Pass over the joints that are tuned already.")
    ] = False,
) -> None:
    """Tune PID gains: on the robot with --joint, or from recorded data with --from-log."""
    from meta_agent_ros.cli.tuning_result import run_on_robot, show_bounds
    from meta_agent_ros.tuning.request import TuneRequest

    if suggest_bounds:
        show_bounds(profile, joints or (), as_json)
        return
    request = TuneRequest(
        tuple(joints or ()),
        structure,
        max_sensitivity,
        shared.share("--max-overshoot", max_overshoot),
        quantity("--max-settling-time", max_settling_time, "s"),
        max_trials,
        tuple(_pose(text, simulate, namespace) for text in poses or ()),
        require_approval,
        undo,
        not no_report,
        shared.share("--size", size),
        payloads=tuple(quantity("--payload", mass, "kg") or 0.0 for mass in payloads or ()),
        resume=resume,
    )
    if not open_loop:
        refuse({"--duration": duration}, "--open-loop")
    elif logs or more_logs:
        raise InputError("--open-loop records its own log, so it does not go with --from-log")
    if logs or open_loop:
        from meta_agent_ros.cli.tuning_log import LogOptions, run_from_log, run_open_loop

        live: dict[str, object] = {"--pose": poses, "--undo": undo, "--apply": apply_to}
        live |= {"--simulate": simulate, "--payload": payloads, "--resume": resume}
        if open_loop:
            refuse(live | {"--reference": reference}, "tuning in closed loop")
        else:
            refuse(live | {"--require-approval": require_approval, "--size": size}, "a robot")
        if cascade and (filter_kind or profile or structure or max_overshoot or max_settling_time):
            raise InputError(
                "--cascade takes no target but --max-sensitivity, and no profile or filter"
            )
        options = LogOptions(
            [*(logs or ()), *(more_logs or ())],
            time,
            (given, output),
            profile,
            shared.rate(rate),
            quantity("--derivative-filter", derivative_filter, "s"),
            shared.gains("--before", before),
            time_unit,
            quantity("--sample-time", sample_time, "s"),
            input_before,
            filter_kind.lower(),
            cascade,
            reference,
        )
        if open_loop:
            seconds = quantity("--duration", duration, "s")
            run_open_loop(open_loop, seconds, namespace, options, request, data_dir, as_json)
        else:
            run_from_log(options, request, data_dir, as_json)
        return
    for_logs: dict[str, object] = {
        "a file": more_logs,
        "--profile": profile,
        "--rate": rate,
        "--before": before,
        "--reference": reference,
    }
    for_logs |= {"--filter": filter_kind, "--cascade": cascade, "--sample-time": sample_time}
    refuse(
        for_logs | {"--derivative-filter": derivative_filter, "--no-report": no_report},
        "--from-log",
    )
    if not joints and not undo:
        raise InputError("name a joint with --joint, or a log with --from-log")
    run_on_robot(request, namespace, as_json, simulate, data_dir, apply_to)


def _pose(text: str, simulate: str, namespace: str) -> dict[str, float]:
    if re.fullmatch(r"[\w -]+", text):
        with robot_session(simulate, namespace) as robot:
            return robot.profile.pose(text.strip())
    pose = {}
    for part in text.split(","):
        name, equals, value = map(str.strip, part.partition("="))
        if not equals or name in pose:
            raise InputError(
                f"--pose is {text!r}; expected each joint once, as elbow=30deg,waist=0.5"
            )
        unit = "m" if value.endswith("m") else "rad"
        pose[name] = quantity(f"--pose {name}", value, unit) or 0.0
    return pose


def register(app: typer.Typer) -> None:
    app.command()(tune)
