"""What a child process is told of its guard."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rclpy.node import Node
from rclpy.parameter import Parameter

from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.runtime import ros_context


@dataclass(frozen=True)
class Setup:
    profile: HardwareProfile
    shadow: bool
    latch_file: Path
    guard_name: str
    namespace: str
    use_sim_time: bool
    arguments: list[str]
    guard: int  # its process id
    launcher: int  # the guard's parent process

    @classmethod
    def of(cls, node: Any, profile: HardwareProfile, shadow: bool, latch_file: Path) -> "Setup":
        name, sim_time = node.get_name(), node.get_parameter("use_sim_time").value
        # A remapping that names the guard holds for all of its processes.
        own = f"{name}:"
        arguments = [a if a.startswith(f"{own}=") else a.removeprefix(own) for a in sys.argv]
        on_ros = name, node.get_namespace(), sim_time, arguments
        return cls(profile, shadow, latch_file, *on_ros, os.getpid(), os.getppid())

    @contextmanager
    def node(self, role: str, use_sim_time: bool = False) -> Iterator[Any]:
        """Another node of the guard's, as a DDS participant of its own."""
        name = f"{self.guard_name}_{role}"
        with ros_context(self.arguments) as context:
            yield Node(
                name,
                context=context,
                cli_args=["--ros-args", "-r", f"__node:={name}", "-r", f"__ns:={self.namespace}"],
                start_parameter_services=False,
                parameter_overrides=[Parameter("use_sim_time", value=use_sim_time)],
            )
