"""Corrects drafted controllers by what the running graph shows, since any name can be remapped."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from meta_agent_ros.hardware.importing.controller_files import ControllerDraft
from meta_agent_ros.hardware.profile.controller import MESSAGE_TYPES
from meta_agent_ros.hardware.profile.joint import Joint

_ODOMETRY = "nav_msgs/msg/Odometry"


class StateTopic(NamedTuple):
    node: str
    joints: tuple[str, ...]
    period: float


@dataclass
class RunningNode:
    """Its topics and actions, each with its type."""

    subscribed: dict[str, str] = field(default_factory=dict)
    published: dict[str, str] = field(default_factory=dict)
    served: dict[str, str] = field(default_factory=dict)
    is_active: bool = False
    chained_behind: str = ""


@dataclass
class RunningRobot:
    """Names are relative to the robot's namespace, unless they lie outside it."""

    controllers: dict[str, RunningNode] = field(default_factory=dict)  # of ros2_control
    grippers: dict[str, RunningNode] = field(default_factory=dict)  # plain action servers
    planning_scene: dict[str, str] = field(default_factory=dict)  # move_group's topic and service
    states: dict[str, StateTopic] = field(default_factory=dict)  # those two's own, and no relay's


def follow_running(
    draft: ControllerDraft, running: RunningRobot, joints: Mapping[str, Joint]
) -> dict[str, Any]:
    """Changes the draft, and returns keys of `safety`."""
    drafted: dict[str, Any] = draft.sections["controllers"]
    unfinished = draft.unfinished.get("controllers", {})
    for name, controller in (drafted | unfinished).items():
        if node := running.controllers.get(name):
            _follow_remapping(name, controller, node)
            if controller["kind"] == "base":
                base = draft.sections.get("base") or draft.unfinished["base"]
                base["odometry"] = _actual(base["odometry"], node.published, (_ODOMETRY,))
            if head := node.chained_behind:
                draft.warnings.append(f"{name}: it takes commands only while {head} is inactive")
    # Of controllers that share joints, the first is the default everywhere.
    is_active = {name: node.is_active for name, node in running.controllers.items()}
    drafted = dict(sorted(drafted.items(), key=lambda item: not is_active.get(item[0], False)))
    for name, node in running.grippers.items():
        own = (each.joints for each in running.states.values() if each.node == name)
        fingers = [j for names in own for j in names if j in joints and not joints[j].mimic]
        for action, kind in node.served.items():
            if len(fingers) == 1:
                gripper = {"kind": "gripper", "topic": action, "type": kind, "adapt": True}
                drafted[action.lstrip("/").rpartition("/")[0] or action.lstrip("/")] = gripper | {
                    "joints": fingers
                }
            else:
                cause = "its node does not publish the state of one joint of the URDF"
                draft.warnings.append(f"{action}: {cause}, so add it as a gripper by hand; skipped")
    draft.sections["controllers"] = drafted
    return {"joint_states": list(running.states)} if running.states else {}


def _follow_remapping(name: str, controller: dict[str, Any], node: RunningNode) -> None:
    if "meta_agent_ros/msg/GuardedStep" in node.subscribed.values():
        return  # the guard uses the topics beside `commands`, and not that one
    channels = node.served if controller["kind"] == "gripper" else node.subscribed
    topic = _actual(controller["topic"], channels, MESSAGE_TYPES[controller["kind"]])
    if topic != controller["topic"]:
        controller |= {"topic": topic, "node": name}
    if topic in channels and "type" in controller:
        controller["type"] = channels[topic]


def _actual(usual: str, channels: Mapping[str, str], types: tuple[str, ...]) -> str:
    fitting = [name for name, kind in channels.items() if kind in types]
    return fitting[0] if len(fitting) == 1 else usual
