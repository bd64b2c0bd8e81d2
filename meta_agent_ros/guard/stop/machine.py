"""The state machine of each port. The manual has the same table, and a test holds it to this."""

from enum import StrEnum, auto


class PortState(StrEnum):
    IDLE = auto()  # the controller's reference is not the guard's
    SENT = auto()  # a command is on its way
    RUNNING = auto()
    BRAKING = auto()
    HOLDING = auto()  # the guard's last command is at rest, and is still the reference


class Event(StrEnum):
    SEND = auto()  # a command has passed the gate
    CONFIRM = auto()  # the controller has taken it
    BRAKE = auto()
    FINISH = auto()  # the reference has come to rest
    YIELD = auto()  # another has the joints, or the controller is off


IDLE, SENT, RUNNING, BRAKING, HOLDING = PortState
MOVING = frozenset((SENT, RUNNING, BRAKING))
_ALWAYS = {Event.SEND: SENT, Event.BRAKE: BRAKING, Event.YIELD: IDLE}
# An event that is not listed is a fault in the guard, which stops the robot.
TRANSITIONS: dict[PortState, dict[Event, PortState]] = {
    IDLE: _ALWAYS,
    SENT: _ALWAYS | {Event.CONFIRM: RUNNING, Event.FINISH: HOLDING},
    RUNNING: _ALWAYS | {Event.FINISH: HOLDING},
    BRAKING: _ALWAYS | {Event.FINISH: HOLDING},
    HOLDING: _ALWAYS,
}
