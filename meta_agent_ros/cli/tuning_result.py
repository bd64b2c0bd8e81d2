"""Shows the result of a tuning."""

from dataclasses import astuple

from meta_agent_ros.cli.output import print_table
from meta_agent_ros.tuning.result import Performance, TuneResult

_ROWS = ("kp", "ki", "kd", "tracking IAE", "peak error", "peak effort", "Ms", "Mt")


def show_tuning(result: TuneResult) -> None:
    """A before-and-after table for each joint, then the files that were written."""
    for joint in result.joints:
        rows = zip(_ROWS, _column(joint.before), _column(joint.after), strict=True)
        known = [row for row in rows if row[1:] != (None, None)]
        print_table([joint.joint, "before", "after" if joint.changed else "now"], known)
    if result.success:
        print(result.message)
    show_paths(result.plot_path, result.report_path, result.gains_path)


def show_paths(plot_path: str = "", report_path: str = "", gains_path: str = "") -> None:
    names = "Response plot", "Report", "Controller parameters"
    for name, path in zip(names, (plot_path, report_path, gains_path), strict=True):
        if path:
            print(f"{name}: {path}")


def _column(performance: Performance) -> list[float | None]:
    gains, *figures = astuple(performance)
    return [None if value != value else value for value in (*gains, *figures)]
