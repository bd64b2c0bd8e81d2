"""`meta-agent identify`: measure joints or a log, and change no gains."""

from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli import tuning_options as shared
from meta_agent_ros.cli.options import Json, Namespace, Simulate
from meta_agent_ros.errors import InputError


def identify(
    more_logs: shared.MoreLogs = None,
    joints: shared.Joints = None,
    size: shared.Size = None,
    require_approval: shared.Approval = False,
    logs: shared.Logs = None,
    time: shared.Time = "",
    time_unit: shared.TimeUnit = "",
    sample_time: shared.SampleTime = None,
    given: shared.Input = "input",
    output: Annotated[
        str, shared.option("--output", "COLUMN", "What the loop measures.")
    ] = "output",
    input_before: shared.InputBefore = None,
    gains: Annotated[
        str | None, shared.option("--gains", "KP,KI,KD", "For a log: the loop's present gains.")
    ] = None,
    rate: shared.Rate = None,
    derivative_filter: shared.DerivativeFilter = None,
    reference: shared.Reference = "",
    simulate: Simulate = "",
    namespace: Namespace = "",
    as_json: Json = False,
    sim_settings: Annotated[
        Path | None,
        shared.option("--write-sim", "FILE", "Write the joints into these simulator settings."),
    ] = None,
) -> None:
    """Measure inertia, friction, gravity, delay, resonances and margins. No gains are changed."""
    from meta_agent_ros.cli.tuning_log import LogOptions, identify_from_log
    from meta_agent_ros.cli.tuning_result import run_on_robot
    from meta_agent_ros.tuning.request import TuneRequest

    if logs:
        live = {"--joint": joints, "--size": size, "--require-approval": require_approval}
        shared.refuse({**live, "--simulate": simulate, "--write-sim": sim_settings}, "a robot")
        options = LogOptions(
            [*logs, *(more_logs or ())],
            time,
            (given, output),
            None,
            shared.rate(rate),
            shared.quantity("--derivative-filter", derivative_filter, "s"),
            shared.gains("--gains", gains),
            time_unit,
            shared.quantity("--sample-time", sample_time, "s"),
            input_before,
            reference=reference,
        )
        identify_from_log(options, as_json)
        return
    for_logs = {"a file": more_logs, "--gains": gains, "--rate": rate, "--sample-time": sample_time}
    for_logs |= {"--reference": reference}
    shared.refuse({**for_logs, "--derivative-filter": derivative_filter}, "--from-log")
    if not joints:
        raise InputError("name a joint with --joint, or a log with --from-log")
    request = TuneRequest(
        tuple(joints),
        require_approval=require_approval,
        size=shared.share("--size", size),
        identify_only=True,
    )
    run_on_robot(request, namespace, as_json, simulate, sim_settings=sim_settings)


def register(app: typer.Typer) -> None:
    app.command()(identify)
