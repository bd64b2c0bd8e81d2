"""Faults of ros2_control: why a controller is not active, and hardware that is not."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from meta_agent_ros.diagnosis.finding import Finding, listed


@dataclass(frozen=True)
class LoadedController:
    state: str
    type: str = ""
    claimed: tuple[str, ...] = ()  # command interfaces, such as elbow/effort
    needs: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()  # state interfaces


@dataclass(frozen=True)
class Hardware:
    state: str
    plugin: str = ""
    commands: Mapping[str, bool] = field(default_factory=dict)  # whether each is available
    states: Mapping[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Manager:
    name: str
    controllers: Mapping[str, LoadedController]
    hardware: Mapping[str, Hardware]

    def node_of(self, controller: str) -> str:
        return f"{self.name.rpartition('/')[0]}/{controller}"

    def shown(self) -> dict[str, Any]:
        controllers: dict[str, dict[str, Any]] = {}
        for name, loaded in self.controllers.items():
            controllers[name] = {"state": loaded.state, "type": loaded.type}
            if loaded.state == "active":
                controllers[name]["claims"] = loaded.claimed
            else:
                _, cause, remedy = self.obstacle(name)
                controllers[name] |= {"needs": loaded.needs, "why": cause, "remedy": remedy}
        hardware = {
            name: {"state": part.state, "plugin": part.plugin, "commands": list(part.commands)}
            for name, part in self.hardware.items()
        }
        return {"controllers": controllers, "hardware": hardware}

    def conflicting(self, name: str) -> dict[str, list[str]]:
        """The controllers that hold this one's joints, each with those interfaces."""
        joints = set(map(_joint, self.controllers[name].needs))
        held = {
            other: [each for each in loaded.claimed if _joint(each) in joints]
            for other, loaded in self.controllers.items()
            if other != name
        }
        return {other: interfaces for other, interfaces in held.items() if interfaces}

    def obstacle(self, name: str) -> tuple[str, str, str]:
        """The kind of fault, its cause and its remedy, for a controller that is not active."""
        loaded, activate = self.controllers[name], f"switch_controllers --activate {name}"
        if loaded.state != "inactive":
            remedy = "configure it; if that fails, the manager's log names the bad parameter"
            return "controller_inactive", f"it is {loaded.state}", remedy
        for part, hardware in self.hardware.items():
            if hardware.state != "active" and hardware.commands.keys() & set(loaded.needs):
                remedy = f"ros2 control set_hardware_component_state {part} active"
                return "hardware_inactive", f"its hardware {part} is {hardware.state}", remedy
        if missing := self._missing(loaded):
            remedy = "correct its joints and interfaces, or the URDF's <ros2_control>"
            return "interface_missing", f"no hardware offers {listed(missing)}", remedy
        if conflicting := self.conflicting(name):
            held = "; ".join(f"{other} has claimed {listed(i)}" for other, i in conflicting.items())
            remedy = f"ros2 control {activate} --deactivate {' '.join(conflicting)}"
            return "interface_claimed", f"it is inactive, and {held}", remedy
        cause = "it is inactive, though nothing holds its interfaces"
        return "controller_inactive", cause, f"ros2 control {activate}"

    def _missing(self, loaded: LoadedController) -> list[str]:
        commands = {name for part in self.hardware.values() for name in part.commands}
        states = {name for part in self.hardware.values() for name in part.states}
        missing = (set(loaded.needs) - commands) | (set(loaded.reads) - states)
        # What a chained controller exports is under its own name, and in no hardware.
        own = [name for name in missing if name.partition("/")[0] not in self.controllers]
        return own if self.hardware else []


def control_findings(
    manager: Manager, commanded: Mapping[str, Collection[str]], guarded: Collection[str]
) -> Iterator[Finding]:
    """`commanded` gives the nodes that send to each controller's node, besides the guard.

    Robots keep spare controllers loaded. One whose joints another drives is a fault only if
    something tries to use it, or if it is `guarded` and the other is not.
    """
    for part, hardware in manager.hardware.items():
        if hardware.state != "active":
            activate = f"ros2 control set_hardware_component_state {part} active"
            remedy = f"read the manager's log, then: {activate}"
            yield Finding("hardware_inactive", part, f"it is {hardware.state}", remedy)
    for name, loaded in manager.controllers.items():
        if loaded.state == "active":
            continue
        kind, cause, remedy = manager.obstacle(name)
        node, conflicting = manager.node_of(name), manager.conflicting(name)
        displaced = node in guarded and not any(manager.node_of(r) in guarded for r in conflicting)
        if senders := commanded.get(node):
            cause += f". What {listed(senders)} sends it is dropped"
        elif not displaced and (kind == "interface_claimed" or _is_spare(manager, name, guarded)):
            continue
        yield Finding(kind, node, cause, remedy)


def _is_spare(manager: Manager, name: str, guarded: Collection[str]) -> bool:
    """Nothing is wrong with it, and its joints are meant for a controller of the profile."""
    meant = [each for n, each in manager.controllers.items() if manager.node_of(n) in guarded]
    joints = {_joint(interface) for each in meant for interface in each.needs}
    own = set(map(_joint, manager.controllers[name].needs))
    return bool(own) and own <= joints and manager.obstacle(name)[0] != "interface_missing"


def _joint(interface: str) -> str:
    return interface.rpartition("/")[0]
