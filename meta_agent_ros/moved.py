"""Keeps the released paths of modules importable, now that they lie elsewhere."""

import importlib
import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_PACKAGE = "meta_agent_ros."
# Each released module, and the modules that hold its names now.
MOVED = {
    "guard.body": "guard.checks.body",
    "guard.channel": "guard.channels.channel",
    "guard.curve_check": "guard.checks.joint_limits",
    "guard.effort_stream": "guard.channels.effort",
    "guard.extrema": "guard.checks.extrema",
    "guard.gain_ramp": "guard.gains.ramp",
    "guard.leases": "guard.gains.leases",
    "guard.limits": "guard.checks.limits",
    "guard.planning": "guard.channels.trajectory.planning",
    "guard.position_stream": "guard.channels.position",
    "guard.replay": "guard.offline.replay",
    "guard.scan": "guard.checks.scan",
    "guard.senses": "guard.watch.senses",
    "guard.stop_check": "guard.channels.trajectory.stop_check",
    "guard.stream_channel": "guard.channels.stream",
    "guard.supervisor": "guard.watch.supervisor",
    "guard.trajectory_channel": "guard.channels.trajectory.channel",
    "guard.trajectory_check": "guard.checks.trajectory",
    "guard.velocity_stream": "guard.channels.velocity guard.channels.base",
    "guard.zones": "guard.checks.zones",
    "hardware.claims": "robot.claims",
    "hardware.command_files": "hardware.motion.command_files",
    "hardware.controller": "hardware.profile.controller",
    "hardware.controller_files": "hardware.importing.controller_files",
    "hardware.curve": "hardware.motion.curve",
    "hardware.fields": "hardware.profile.fields",
    "hardware.importer": "hardware.importing.importer",
    "hardware.joint": "hardware.profile.joint",
    "hardware.messages": "hardware.motion.messages",
    "hardware.recorder": "robot.recorder",
    "hardware.robot": "robot.protocol",
    "hardware.sensor": "hardware.profile.sensor",
    "hardware.space": "hardware.profile.space",
    "hardware.states": "hardware.motion.states",
    "hardware.trajectory": "hardware.motion.trajectory",
    "hardware.urdf": "hardware.importing.urdf",
    "hardware.waiting": "robot.waiting",
    "hardware.xacro_process": "hardware.importing.xacro_process",
    "tuning.calm": "tuning.live.calm",
    "tuning.clamps": "tuning.live.clamps",
    "tuning.constraints": "tuning.design.constraints",
    "tuning.excitation": "tuning.live.excitation",
    "tuning.figures": "tuning.report.figures",
    "tuning.files": "tuning.report.files",
    "tuning.fitting": "tuning.identify.fitting",
    "tuning.from_log": "tuning.logs.tuning",
    "tuning.inertia": "tuning.live.inertia",
    "tuning.joint": "tuning.live.joint",
    "tuning.latency": "tuning.live.latency",
    "tuning.log_report": "tuning.report.log_report",
    "tuning.loop": "tuning.design.loop",
    "tuning.memory": "tuning.live.memory",
    "tuning.open_loop": "tuning.live.open_loop",
    "tuning.open_loop_watch": "tuning.live.open_loop_watch",
    "tuning.orders": "tuning.identify.orders",
    "tuning.planner": "tuning.live.planner",
    "tuning.plant": "tuning.identify.plant",
    "tuning.poses": "tuning.live.poses",
    "tuning.predict": "tuning.live.predict",
    "tuning.resonance": "tuning.identify.resonance",
    "tuning.rig": "tuning.live.rig",
    "tuning.sections": "tuning.report.sections",
    "tuning.sliding": "tuning.identify.sliding",
    "tuning.spectra": "tuning.identify.spectra",
    "tuning.targets": "tuning.design.targets",
    "tuning.trace": "tuning.live.trace",
    "tuning.trials": "tuning.live.trials",
    "tuning.undo": "tuning.live.undo",
    "tuning.watch": "tuning.live.watch",
}


class MovedModules:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        is_moved = name.startswith(_PACKAGE) and name.removeprefix(_PACKAGE) in MOVED
        return ModuleSpec(name, self) if is_moved else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's own empty module will do."""

    def exec_module(self, module: ModuleType) -> None:
        paths = MOVED[module.__name__.removeprefix(_PACKAGE)].split()
        homes = [importlib.import_module(_PACKAGE + path) for path in paths]
        if len(homes) == 1:
            # The very same module, so that setting one of its names still has an effect.
            sys.modules[module.__name__] = homes[0]
            return
        for home in homes:
            vars(module).update({k: v for k, v in vars(home).items() if not k.startswith("_")})


def names_of(home: str) -> Callable[[str], Any]:
    """A `__getattr__` for a package that was a module, whose names now lie in `home`."""

    def find(name: str) -> Any:
        # The import system asks for a submodule by name before it loads it.
        package = _PACKAGE + home.rpartition(".")[0]
        if name.startswith("_") or importlib.util.find_spec(f"{package}.{name}"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_PACKAGE + home), name)

    return find
