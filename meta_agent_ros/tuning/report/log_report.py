"""The report on gains that were designed from a log."""

from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.report.page import Block, Code, Heading, Picture, Table, Text, write_page
from meta_agent_ros.tuning.logs.tuning import LogTuning
from meta_agent_ros.tuning.report import figures, sections
from meta_agent_ros.tuning.result import describe


def write_log_report(
    folder: Path,
    tuning: LogTuning,
    logs: Sequence[Path],
    before: Gains | None,
    max_sensitivity: float,
    parameters: str,
) -> dict[str, str]:
    """Returns the paths of what it wrote. `parameters` is a controller parameter file, or empty."""
    gains = ({"before": before} if before else {}) | {"after": tuning.gains}
    # The earlier gains ran without the filter, so they do not belong in its loop's plots.
    plotted = {"after": tuning.gains} if tuning.filter else gains
    plot, first = figures.steps(tuning.loop, plotted), tuning.experiments[0]
    side = "input" if tuning.identified.models_input else "output"
    figures_by_name = {name: tuning.performance(each) for name, each in gains.items()}
    blocks: list[Block] = [
        Text(f"{describe(tuning.gains)}. These gains have been tried only on the model.", "good"),
        Text(f"From {', '.join(map(str, logs))}", "aside"),
        Heading("Gains"),
        Text("C(s) = kp + ki / s + kd s / (tf s + 1)"),
        Table(
            ["", "kp", "ki", "kd", "tf (s)", "IAE after a unit load step"],
            [
                [n, *astuple(gains[n]), f["tf"], f.get("load_iae")]
                for n, f in figures_by_name.items()
            ],
        ),
        *(Text(f"{line}.") for line in tuning.remarks()),
        *([Code(parameters)] if parameters else []),
        Picture(plot, "The output that the model predicts after unit steps."),
        *sections.robustness(tuning.loop, plotted, max_sensitivity),
        *sections.model(tuning.identified),
        sections.estimates(tuning.figures()),
        Picture(
            figures.fit(first.step, getattr(first, side), tuning.identified.modelled[0], side),
            "The model against the longest stretch of the log.",
        ),
    ]
    paths = {"report_path": folder / "report.html", "plot_path": folder / "response.png"}
    write_page(paths["report_path"], "PID tuning from a log", blocks)
    paths["plot_path"].write_bytes(plot)
    if parameters:
        paths["gains_path"] = folder / "gains.yaml"
        paths["gains_path"].write_text(parameters, encoding="utf-8")
    return {name: str(path) for name, path in paths.items()}
