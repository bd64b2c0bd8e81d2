"""Lets one task at a time move a given joint."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from meta_agent_ros.errors import RobotError
from meta_agent_ros.hardware.profile import HardwareProfile


class JointClaims:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._owners: dict[str, str] = {}

    @contextmanager
    def claim(self, profile: HardwareProfile, names: Iterable[str], owner: str) -> Iterator[None]:
        """Claim joints, or a base by its controller's name. An owner may claim again.

        A command replaces the motion of a whole controller, so its other joints are claimed too.
        """
        wanted = set(names)
        for controller in profile.controllers.values():
            if wanted.intersection(controller.joints):
                wanted.update(controller.joints)
        with self._lock:
            for name in sorted(wanted):
                if self._owners.get(name, owner) != owner:
                    raise RobotError(f"{name} is in use by task {self._owners[name]}")
            taken = wanted - self._owners.keys()
            self._owners.update(dict.fromkeys(taken, owner))
        try:
            yield
        finally:
            with self._lock:
                for name in taken:
                    del self._owners[name]
