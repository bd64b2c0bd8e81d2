"""Chooses a session's mode, and so its tools."""

import re
from dataclasses import dataclass
from pathlib import Path

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.tools.toolset import Mode

AUTO = "auto"


def _words(english: str, chinese: str) -> re.Pattern[str]:
    # With re.ASCII, a Chinese character next to an English word is a word boundary.
    return re.compile(rf"\b(?:{english})\b|{chinese}", re.IGNORECASE | re.ASCII)


_CAMPAIGN = _words(
    r"campaigns?|pareto|design of experiments?|doe|latin hypercube|sobol|factorial|grid search"
    r"|multi-?objective|(?:parameter|gain) (?:sweep|study)|sensitivity analysis"
    r"|sweep\b.{0,80}(?:=|\[|gains?|parameters?|k[pid])\W*\w*|reproduc\w+.{0,60}\bpaper",
    r"帕累托|[实试]验设计|参数扫描|扫描.{0,20}(?:参数|增益|=)|多目标|拉丁超立方|敏感性分析|网格搜索"
    r"|复现.{0,30}论文|论文.{0,30}复现",
)
_ROBOTICS = _words(
    r"robot\w*|ros ?2?|rosbags?|joints?|arm|gripper|elbow|shoulder|wrist|motors?|servos?|pid|urdf"
    r"|trajector(?:y|ies)|actuators?|navigation|nav2|moveit|odometry|lidar|imu|torque|slam",
    r"机器人|机械臂|关节|夹爪|电机|舵机|轨迹|导航|底盘|里程计|雷达|力矩|整定|肘|手腕",
)


@dataclass(frozen=True)
class Route:
    mode: Mode
    reason: str


@dataclass(frozen=True)
class SessionRouter:
    workspace: Path
    profile: HardwareProfile | None = None  # of the connected robot

    def route(self, prompt: str, mode: str = AUTO) -> Route:
        """The prompt's words decide; where they say nothing, the resources do."""
        if (mode := check_mode(mode)) != AUTO:
            return Route(Mode(mode), "it was asked for")
        for chosen, pattern in (Mode.CAMPAIGN, _CAMPAIGN), (Mode.ROBOTICS, _ROBOTICS):
            if match := pattern.search(prompt):
                return Route(chosen, f"the prompt says {match[0]!r}")
        if self.profile:
            return Route(Mode.ROBOTICS, f"robot {self.profile.name} is connected")
        for place in "package.xml", "src/*/package.xml", "src/*/*/package.xml":
            if any(self.workspace.glob(place)):
                return Route(Mode.ROBOTICS, "the workspace holds a ROS package")
        return Route(Mode.AGENTIC, "nothing points to a robot or a campaign")


def check_mode(mode: str) -> str:
    name = mode.strip().lower() or AUTO
    if name not in (AUTO, *Mode):
        raise InputError(f"unknown mode {mode[:40]!r}; expected {', '.join((AUTO, *Mode))}")
    return name
