"""What a campaign may use, and how it is told to stop."""

import os
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.events import EventSink, ignore_event
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.robot.protocol import Robot
from meta_agent_ros.validation.hooks import HookChain

MAX_WORKERS = 256

Connect = Callable[[Sequence[str]], AbstractContextManager[Robot]]
"""Gives the robot, with these joints to itself."""


class CancelledError(MetaAgentError):
    """Someone has asked the campaign to stop."""


class WaitingError(MetaAgentError):
    """A checkpoint has not been approved."""


@dataclass(frozen=True)
class Resources:
    experience: ExperienceStore
    hooks: HookChain = field(default_factory=HookChain.installed)
    emit: EventSink = ignore_event
    cancelled: threading.Event = field(default_factory=threading.Event)
    approve: Callable[[str], bool] = lambda question: False  # a person's answer, never a model's
    connect: Connect | None = None
    workers: int = 0  # local processes; 0 is one for each core
    cluster: str = ""  # a Dask scheduler's address, in their place

    def __post_init__(self) -> None:
        if not 0 <= self.workers <= MAX_WORKERS:
            raise InputError(f"workers is {self.workers}; expected 1 to {MAX_WORKERS}")
        if self.workers and self.cluster:
            raise InputError("give a number of local workers or a cluster, not both")

    @property
    def processes(self) -> int:
        return self.workers or len(os.sched_getaffinity(0))
