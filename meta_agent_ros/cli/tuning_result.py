"""Runs a tuning on the robot, and shows what it found."""

import sys
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from meta_agent_ros.callbacks import ignore
from meta_agent_ros.cli.output import confirm, print_json, print_table, report_progress
from meta_agent_ros.cli.robot_session import robot_and_store
from meta_agent_ros.cli.ros_setup import require_ros
from meta_agent_ros.commissioning.sim_settings import write_sim_settings
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.hardware.profile import HardwareProfile, find_profile, load_profile
from meta_agent_ros.sim.parameters import controller_settings
from meta_agent_ros.sim.settings import load_sim_settings
from meta_agent_ros.tuning.live.bounds import as_line, purpose, suggested_bounds
from meta_agent_ros.tuning.request import TuneRequest
from meta_agent_ros.tuning.result import Estimate, Performance, TuneResult
from meta_agent_ros.yaml_editing import apply_parameters, edit_file

_ROWS = ("kp", "ki", "kd", "tracking IAE", "peak error", "peak effort", "Ms", "Mt")


def run_on_robot(
    request: TuneRequest,
    namespace: str,
    as_json: bool,
    simulate: str = "",
    data_dir: Path | None = None,
    apply_to: Path | None = None,
    sim_settings: Path | None = None,
) -> None:
    if file := apply_to or (sim_settings if sim_settings and sim_settings.exists() else None):
        edit_file(file, ignore)  # a file that cannot be edited must show before anything moves
    if simulate:
        from meta_agent_ros.tuning.run import tune

        with robot_and_store(simulate, "", data_dir) as (robot, store):
            result = tune(robot, request, experience=store, emit=report_progress, approve=confirm)
        profile = robot.profile
    else:
        profile, result = _through_the_agent(request, namespace)
    if as_json:
        print_json(result.to_dict())
    else:
        show_tuning(result)
    changes = sys.stderr if as_json else sys.stdout
    if apply_to and result.gains_path:
        print(apply_parameters(Path(result.gains_path), apply_to), end="", file=changes)
    if sim_settings:
        print(write_sim_settings(sim_settings, profile, result), end="", file=changes)
    if not result.success:
        raise MetaAgentError(result.message)


def _through_the_agent(request: TuneRequest, namespace: str) -> tuple[HardwareProfile, TuneResult]:
    require_ros()
    from meta_agent_ros.ros.client.guard_link import GuardLink
    from meta_agent_ros.ros.client.session import ros_session
    from meta_agent_ros.ros.client.tuning import request_tuning

    with ros_session(namespace) as node:
        request.check(profile := GuardLink(node).profile())
        return profile, request_tuning(node, request, report_progress, confirm)


def show_bounds(profile_name: str | None, joints: Sequence[str], as_json: bool) -> None:
    if profile_name is None:
        raise InputError("--suggest-bounds needs --profile")
    profile, world = load_profile(profile_name), load_sim_settings(find_profile(profile_name))
    # An import leaves each controller's parameters beside the profile.
    settings = {n: controller_settings(n, each, world) for n, each in profile.controllers.items()}
    found = suggested_bounds(profile, joints, settings)
    if as_json:
        print_json(found)
        return
    print("controllers:")
    for name, bounds in found.items():
        print(f"  {name}:  # {purpose(profile.controllers[name], settings[name])}\n    gains:")
        print("\n".join(f"      {as_line(joint, highest)}" for joint, highest in bounds.items()))


def show_figures(figures: Sequence[Estimate]) -> None:
    print_table(["identified", "value", "±", "unit"], [each.row() for each in figures])


def show_tuning(result: TuneResult) -> None:
    """A before-and-after table for each joint, then the files that were written."""
    for joint in result.joints:
        rows = zip(_ROWS, _column(joint.before), _column(joint.after), strict=True)
        known = [row for row in rows if row[1:] != (None, None)]
        print_table([joint.joint, "before", "after" if joint.changed else "now"], known)
        if joint.figures:
            show_figures(joint.figures)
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
