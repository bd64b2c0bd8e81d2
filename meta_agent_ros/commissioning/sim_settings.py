"""Writes what was identified as the simulator's settings."""

import math
from dataclasses import asdict
from pathlib import Path
from statistics import median

import yaml

from meta_agent_ros.documents import write_whole
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.tuning.live.bounds import urdf_inertia
from meta_agent_ros.tuning.live.findings import POSE
from meta_agent_ros.tuning.result import TuneResult
from meta_agent_ros.yaml_editing import Tree, edit_file


def write_sim_settings(path: Path, profile: HardwareProfile, result: TuneResult) -> str:
    """Into the file, if there is one, leaving the rest of it as it is. Returns what changed."""

    def change(tree: Tree) -> None:
        delays = []
        for joint in (each for each in result.joints if each.success):
            found = {figure.name: figure.value for figure in joint.figures}
            pose = {n.removeprefix(POSE): at for n, at in found.items() if n.startswith(POSE)}
            if "inertia" in found:  # a payload that the URDF lacks counts as rotor
                found["rotor_inertia"] = found["inertia"] - urdf_inertia(profile, joint.joint, pose)
            own = tree.setdefault("joints", {}).setdefault(joint.joint, {})
            own.setdefault("gains", {}).update(asdict(joint.after.gains))
            for name in "rotor_inertia", "damping", "friction", "backlash":
                if math.isfinite(found.get(name, math.nan)):
                    own[name] = float(f"{max(found[name], 0.0):.4g}")
            rate = profile.controllers[profile.tunable_controller(joint.joint)].rate or math.inf
            # The simulated controller adds its own hold.
            delays += [found["delay"] - 0.5 / rate] if "delay" in found else []
        if delays:
            tree["delay"] = round(max(median(delays), 0.0), 4)

    if path.exists():
        return edit_file(path, change)
    change(fresh := Tree())
    with write_whole(path) as file:
        file.write(text := yaml.safe_dump(fresh))
    return text
