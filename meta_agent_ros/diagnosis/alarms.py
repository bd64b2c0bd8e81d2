"""What ros2_control and drivers say of a fault of the hardware, or of an abort."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

LOG, DIAGNOSTICS = "rcl_interfaces/msg/Log", "diagnostic_msgs/msg/DiagnosticArray"
ACTIVITY = "controller_manager_msgs/msg/ControllerManagerActivity"
_HARDWARE = re.compile(r"Deactivating following hardware components.*\[ ?(.*?) ?\]")
_ABORT = re.compile(r"(Aborted|Holding position|Exceeded).*tolerance|update resulted in an error")
_TIMING = re.compile(r"jitter|periodicity|not yet initialized")  # errors on any ordinary kernel
_ERROR, _ACTIVE = 2, 3  # a diagnostic level, and a lifecycle state


class Alarm(NamedTuple):
    trigger: str  # hardware or abort
    subject: str
    text: str


class Alarms:
    """A status is an alarm when it turns bad, and not for as long as it stays so."""

    def __init__(self, namespace: str) -> None:
        self._loggers = namespace.strip("/").replace("/", ".")
        self._was_well: dict[str, bool] = {}

    def take(self, kind: str, message: Any) -> Iterator[Alarm]:
        if kind == LOG and message.name.startswith(self._loggers):
            if failed := _HARDWARE.search(message.msg):
                yield Alarm("hardware", failed[1], message.msg)
            elif _ABORT.search(message.msg):
                yield Alarm("abort", message.name, f"{message.name}: {message.msg}")
        for status in message.status if kind == DIAGNOSTICS else ():
            level = status.level[0] if isinstance(status.level, bytes) else status.level
            is_guard = any(entry.key == "rejected" for entry in status.values)
            is_well = level != _ERROR or is_guard or bool(_TIMING.search(status.message))
            if self._turns_bad(status.name, is_well):
                yield Alarm("hardware", status.name, f"{status.name}: {status.message}")
        for part in message.hardware_components if kind == ACTIVITY else ():
            if self._turns_bad(part.name, part.state.id == _ACTIVE):
                yield Alarm("hardware", part.name, f"{part.name} became {part.state.label}")

    def _turns_bad(self, name: str, is_well: bool) -> bool:
        was_well, self._was_well[name] = self._was_well.get(name, False), is_well
        return was_well and not is_well
