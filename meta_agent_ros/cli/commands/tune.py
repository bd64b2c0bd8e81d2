"""`meta-agent tune`: tune joints through the running agent, or design gains from a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from meta_agent_ros.cli.options import DataDir, Json, Namespace
from meta_agent_ros.errors import InputError, MetaAgentError

if TYPE_CHECKING:
    from meta_agent_ros.hardware.profile.controller import Gains
    from meta_agent_ros.tuning.request import TuneRequest


def _option(name: str, metavar: str | None, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


def tune(
    more_logs: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", hidden=True)
    ] = None,
    joints: Annotated[
        list[str] | None, _option("--joint", "NAME", "A joint to tune. May be repeated.")
    ] = None,
    structure: Annotated[
        str, _option("--structure", "P|PI|PD|PID", "Default: all that the gain bounds allow.")
    ] = "",
    max_sensitivity: Annotated[
        float, _option("--max-sensitivity", None, "The most that Ms and Mt may be.")
    ] = 1.4,
    max_overshoot: Annotated[
        str | None, _option("--max-overshoot", "SHARE", "After a step, as 10% or 0.1.")
    ] = None,
    max_settling_time: Annotated[
        str | None, _option("--max-settling-time", "TIME", "After a step, to within 2%.")
    ] = None,
    max_trials: Annotated[int, _option("--max-trials", None, "For each joint.")] = 8,
    poses: Annotated[
        list[str] | None,
        _option("--pose", "JOINT=POSITION,...", "Check the gains here too. May be repeated."),
    ] = None,
    require_approval: Annotated[
        bool, _option("--require-approval", None, "Ask before each trial.")
    ] = False,
    undo: Annotated[
        bool, _option("--undo", None, "Put back the gains from before the last tuning.")
    ] = False,
    logs: Annotated[
        list[Path] | None,
        _option("--from-log", "FILE...", "CSV files or rosbags of one loop. Needs no robot."),
    ] = None,
    time: Annotated[
        str, _option("--time", "COLUMN", "The log's time. Default: time, __time or the like.")
    ] = "",
    given: Annotated[
        str, _option("--input", "COLUMN", "What drives the plant: the controller's output.")
    ] = "input",
    output: Annotated[
        str,
        _option(
            "--output",
            "COLUMN",
            "What the loop measures. With --open-loop: position, velocity or a sensor.",
        ),
    ] = "output",
    profile: Annotated[
        str | None,
        _option("--profile", "PROFILE", "For a log: use the law and bounds of --joint here."),
    ] = None,
    rate: Annotated[
        str | None, _option("--rate", "RATE", "For a log: the controller's rate.")
    ] = None,
    derivative_filter: Annotated[
        str | None,
        _option("--derivative-filter", "TIME", "For a log: a fixed tf. Default: kd / kp / 10."),
    ] = None,
    before: Annotated[
        str | None, _option("--before", "KP,KI,KD", "For a log: gains to compare with.")
    ] = None,
    no_report: Annotated[bool, _option("--no-report", None, "For a log: write no files.")] = False,
    namespace: Namespace = "",
    data_dir: DataDir = None,
    as_json: Json = False,
    open_loop: Annotated[
        str | None,
        _option("--open-loop", "CONTROLLER", "Record a log through this controller, and use it."),
    ] = None,
    duration: Annotated[
        str | None, _option("--duration", "TIME", "For --open-loop: longer for a slower loop.")
    ] = None,
) -> None:
    """Tune PID gains: on the robot with --joint, or from recorded data with --from-log."""
    from meta_agent_ros.tuning.request import TuneRequest

    request = TuneRequest(
        tuple(joints or ()),
        structure,
        max_sensitivity,
        _share(max_overshoot),
        _quantity("--max-settling-time", max_settling_time, "s"),
        max_trials,
        tuple(map(_pose, poses or ())),
        require_approval,
        undo,
        not no_report,
    )
    if not open_loop:
        _refuse({"--duration": duration}, "--open-loop")
    elif logs or more_logs:
        raise InputError("--open-loop records its own log, so it does not go with --from-log")
    if logs or open_loop:
        from meta_agent_ros.cli.tuning_log import LogOptions, run_from_log, run_open_loop

        live: dict[str, object] = {"--pose": poses, "--undo": undo}
        if open_loop:
            _refuse(live, "tuning in closed loop")
        else:
            _refuse(live | {"--require-approval": require_approval}, "a robot")
        law = (
            _quantity("--rate", rate, "Hz"),
            _quantity("--derivative-filter", derivative_filter, "s"),
        )
        files = [*(logs or ()), *(more_logs or ())]
        options = LogOptions(files, time, (given, output), profile, *law, _gains(before))
        if open_loop:
            seconds = _quantity("--duration", duration, "s")
            run_open_loop(open_loop, seconds, namespace, options, request, data_dir, as_json)
        else:
            run_from_log(options, request, data_dir, as_json)
        return
    for_logs = {"a file": more_logs, "--profile": profile, "--rate": rate, "--before": before}
    _refuse(
        for_logs | {"--derivative-filter": derivative_filter, "--no-report": no_report},
        "--from-log",
    )
    if not joints and not undo:
        raise InputError("name a joint with --joint, or a log with --from-log")
    _tune_robot(request, namespace, as_json)


def _tune_robot(request: "TuneRequest", namespace: str, as_json: bool) -> None:
    from meta_agent_ros.cli.ros_setup import require_ros

    require_ros()
    from meta_agent_ros.cli.output import confirm, print_json, report_progress
    from meta_agent_ros.cli.tuning_result import show_tuning
    from meta_agent_ros.ros.client import ros_session
    from meta_agent_ros.ros.guard_link import GuardLink
    from meta_agent_ros.ros.tuning_client import request_tuning

    with ros_session(namespace) as node:
        request.check(GuardLink(node).profile())
        result = request_tuning(node, request, report_progress, confirm)
    if as_json:
        print_json(result.to_dict())
    else:
        show_tuning(result)
    if not result.success:
        raise MetaAgentError(result.message)


def _refuse(options: dict[str, object], needs: str) -> None:
    for name, value in options.items():
        if value:
            raise InputError(f"{name} goes only with {needs}")


def _quantity(option: str, text: str | None, unit: str) -> float | None:
    from meta_agent_ros.units import parse_quantity

    try:
        return None if text is None else parse_quantity(text, unit)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def _share(text: str | None) -> float | None:
    if text is None:
        return None
    try:
        return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        raise InputError(
            f"--max-overshoot is {text!r}; expected a share such as 10% or 0.1"
        ) from None


def _pose(text: str) -> dict[str, float]:
    pose = {}
    for part in text.split(","):
        name, equals, value = map(str.strip, part.partition("="))
        if not equals or name in pose:
            raise InputError(
                f"--pose is {text!r}; expected each joint once, as elbow=30deg,waist=0.5"
            )
        unit = "m" if value.endswith("m") else "rad"
        pose[name] = _quantity(f"--pose {name}", value, unit) or 0.0
    return pose


def _gains(text: str | None) -> "Gains | None":
    from meta_agent_ros.hardware.profile.controller import Gains

    if text is None:
        return None
    values = [_quantity("--before", part, "") or 0.0 for part in text.split(",")]
    if len(values) != 3 or not values[0]:
        raise InputError(f"--before is {text!r}; expected kp,ki,kd with kp not 0")
    return Gains(*values)


def register(app: typer.Typer) -> None:
    app.command()(tune)
