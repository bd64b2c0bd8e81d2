"""`meta-agent tune --from-log` and `--open-loop`: designs gains from a log, and shows them."""

import math
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from meta_agent_ros.cli.output import (
    confirm,
    print_json,
    print_table,
    report_progress,
    report_warning,
)
from meta_agent_ros.cli.ros_setup import connected_robot
from meta_agent_ros.cli.tuning_result import show_figures, show_paths
from meta_agent_ros.errors import InputError
from meta_agent_ros.events import Event
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.store.database import Database, default_data_dir
from meta_agent_ros.tuning import estimates
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.filters import KINDS
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.choice import identify_log
from meta_agent_ros.tuning.identify.model import Identified
from meta_agent_ros.tuning.identify.spectra import Experiment
from meta_agent_ros.tuning.logs.experiments import NO_INPUT, read_experiments
from meta_agent_ros.tuning.logs.tuning import LogTuning, tune_from_log
from meta_agent_ros.tuning.request import TuneRequest
from meta_agent_ros.tuning.result import as_dict

_LABELS = {"tf": "tf (s)", "ms": "Ms", "mt": "Mt", "phase_margin": "phase margin (°)"}
_LABELS |= {"crossover": "crossover (rad/s)", "load_iae": "load IAE"}
_LABELS |= {"settling_time": "settling time to 2% (s)"}


@dataclass(frozen=True)
class LogOptions:
    logs: Sequence[Path]
    time: str
    columns: tuple[str, str]
    profile: str | None
    rate: float | None
    derivative_filter: float | None
    before: Gains | None
    time_unit: str = ""
    sample_time: float | None = None
    input_before: float | None = None
    filter_kind: str = ""
    cascade: bool = False
    reference: str = ""

    def __post_init__(self) -> None:
        if self.rate is not None and not self.rate > 0:
            raise InputError(f"--rate is {self.rate:g}; expected above 0")
        if self.derivative_filter is not None and self.derivative_filter < 0:
            raise InputError("--derivative-filter must not be negative")
        if self.sample_time is not None and not 0 < self.sample_time < math.inf:
            raise InputError(f"--sample-time is {self.sample_time:g}; expected above 0")
        if self.sample_time and (self.time or self.time_unit):
            raise InputError("--sample-time takes the place of --time and --time-unit")
        if not math.isfinite(self.input_before or 0.0):
            raise InputError(f"--input-before is {self.input_before}; expected a number")
        if self.columns[0] == NO_INPUT and not (self.reference and self.before):
            raise InputError(f"--input {NO_INPUT} needs --reference, and the log's own gains")
        if self.filter_kind not in ("", *KINDS):
            raise InputError(f"--filter is {self.filter_kind!r}; expected {' or '.join(KINDS)}")

    def read(self) -> list[Experiment]:
        return read_experiments(
            self.logs,
            self.columns,
            self.time,
            report_warning,
            time_unit=self.time_unit,
            sample_time=self.sample_time,
            input_before=self.input_before,
            reference=self.reference,
            gains=self.before,
        )

    def law(self, stated: Law, log_step: float) -> Law:
        """The options overrule the profile. Where neither has a rate, it is the log's."""
        period = 1 / self.rate if self.rate else stated.period or log_step
        tf = stated.tf if self.derivative_filter is None else self.derivative_filter
        return Law(tf, period)


def identify_from_log(options: LogOptions, as_json: bool) -> None:
    model = identify_log(experiments := options.read())
    figures = estimates.of_model(model)
    if gains := options.before or experiments[0].gains:
        loop = Loop(model.plant, options.law(Law(), experiments[0].step))
        figures += estimates.of_loop(loop, gains)
    if as_json:
        print_json({"model": model.summary(), "figures": as_dict(figures)})
    else:
        _show_model(model)
        show_figures(figures)


def _show_model(model: Identified) -> None:
    print(f"Model: {model.plant.describe()}")
    if model.drive:
        print(f"The input passes {model.drive}. The model is of where the drive follows.")
    print(
        f"It explains {model.fit:.1%} of the data that was left out of its fit, and the log shows"
        f" the response up to {model.plant.band[1]:.3g} rad/s."
    )
    for suspect in model.suspects:
        print(f"The data hints at a resonance, so gains must also hold on: {suspect.describe()}")


def run_from_log(
    options: LogOptions, request: TuneRequest, data_dir: Path | None, as_json: bool
) -> None:
    profile = None if options.profile is None else load_profile(options.profile)
    law, limits, targets = _design_problem(options, request, profile)
    experiments = options.read()
    options = replace(options, before=options.before or experiments[0].gains)
    law = options.law(law, experiments[0].step)
    form: dict[str, Any] = {"filter_kind": options.filter_kind, "cascade": options.cascade}
    tuning = tune_from_log(experiments, law, targets, limits, **form)
    paths = (
        _write_report(options, request, profile, tuning, data_dir) if request.write_report else {}
    )
    after = tuning.performance(tuning.gains)
    before = tuning.performance(options.before) if options.before else {}
    if as_json:
        print_json(tuning.to_dict() | ({"before": before} if before else {}) | paths)
        return
    _show_model(tuning.identified)
    show_figures(estimates.of_model(tuning.identified))
    sides = {"before": before, "designed": after} if before else {"designed": after}
    rows = [
        [_LABELS.get(n, n.replace("_", " ")), *(s.get(n) for s in sides.values())] for n in after
    ]
    print_table(["on the model", *sides], rows)
    print(*(f"{line}." for line in tuning.remarks(options.filter_kind)), sep="\n")
    show_paths(**paths)


def run_open_loop(
    controller: str,
    duration: float | None,
    namespace: str,
    options: LogOptions,
    request: TuneRequest,
    data_dir: Path | None,
    as_json: bool,
) -> None:
    """Records a log on the robot, and goes on as with any other."""
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.tuning.live.open_loop import OpenLoopRequest, record_open_loop
    from meta_agent_ros.validation.hooks import HookChain

    if len(request.joints) != 1:
        raise InputError("--open-loop needs one --joint")
    # Bad options must show before anything moves.
    _design_problem(options, request, load_profile(options.profile) if options.profile else None)
    output = "position" if options.columns[1] == "output" else options.columns[1]
    test = OpenLoopRequest(request.joints[0], controller, output)
    test = replace(test, require_approval=request.require_approval, size=request.size)
    test = test if duration is None else replace(test, duration=duration)
    with Database(data_dir) as database, connected_robot(namespace, [test.joint]) as robot:
        log = record_open_loop(
            robot,
            test,
            experience=ExperienceStore(database),
            hooks=HookChain.installed(),
            emit=report_progress,
            approve=confirm,
        )
    report_progress(Event("progress", f"Log: {log}"))
    options = replace(options, logs=[log], time="time", columns=("input", "output"))
    run_from_log(options, request, data_dir, as_json)


def _design_problem(
    options: LogOptions, request: TuneRequest, profile: HardwareProfile | None
) -> tuple[Law, Limits, Targets]:
    law, limits = Law(), Limits()
    if profile is None:
        structure = request.structure.upper() or "PID"
        targets = Targets(
            structure, request.max_sensitivity, request.max_overshoot, request.max_settling_time
        )
    elif len(request.joints) != 1:
        raise InputError("--profile needs one --joint, whose controller the gains are for")
    else:
        (joint,) = request.joints
        controller = profile.controllers[profile.tunable_controller(joint)]
        law = Law(controller.derivative_filter, 1 / (controller.rate or math.inf))
        limits, targets = Limits.of(profile, joint), request.targets(profile, joint)
    return law, limits, targets


def _write_report(
    options: LogOptions,
    request: TuneRequest,
    profile: HardwareProfile | None,
    tuning: LogTuning,
    data_dir: Path | None,
) -> dict[str, str]:
    from meta_agent_ros.tuning.report.files import parameter_file, run_folder
    from meta_agent_ros.tuning.report.log_report import write_log_report

    parameters = parameter_file(profile, {request.joints[0]: tuning.gains}) if profile else ""
    try:
        folder = run_folder(
            (data_dir or default_data_dir()).expanduser().resolve(), uuid.uuid4().hex
        )
        return write_log_report(
            folder, tuning, options.logs, options.before, request.max_sensitivity, parameters
        )
    except OSError as error:
        report_warning(f"the report was not written: {error}")
        return {}
