"""What the simulated robot is really like. The profile says only what it may do."""

import math
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from meta_agent_ros.documents import Section, load_document
from meta_agent_ros.hardware.profile.fields import (
    Hertz,
    Metres,
    NotNegative,
    Number,
    Point,
    in_unit,
)

Amount = Annotated[Number, NotNegative]


class StartingGains(Section):
    kp: Number
    ki: Number = 0.0
    kd: Number = 0.0


class SimJoint(Section):
    """All in SI. With `gains` the joint runs ros2_control's PID; without, an ideal servo drive."""

    position: Number | None = None  #: At the start. By default 0, or mid-range
    gains: StartingGains | None = None  #: `kp`, `ki` and `kd`. Without them it is an ideal servo
    damping: Amount | None = None  #: By default the URDF's
    friction: Amount | None = None  #: The same
    rotor_inertia: Amount = 0.01  #: As felt at the joint
    backlash: Amount = 0.0  #: The whole play between the encoder and the link
    position_noise: Amount = 0.0  #: A standard deviation
    velocity_noise: Amount = 0.0  #: The same
    #: In a turn. The velocity is then a difference of counts
    encoder_bits: Annotated[int, Field(ge=4, le=40)] | None = None
    velocity_filter: Annotated[float, in_unit("s"), NotNegative] = 0.004  #: On that difference

    @property
    def encoder_count(self) -> float:
        return 2 * math.pi / 2.0**self.encoder_bits if self.encoder_bits else 0.0


def _dotted(tree: Any, prefix: str = "") -> Any:
    """Parameters may be nested, as they are in a controllers.yaml."""
    if not isinstance(tree, dict):
        return tree
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        flat |= _dotted(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat


class SimController(Section):
    active: bool = True
    guarded: bool | None = None  # by a GuardedController; by default if the profile needs one
    parameters: Annotated[dict[str, Any], BeforeValidator(_dotted)] = {}  # ros2_control's own


class Payload(Section):
    link: str
    mass: Annotated[float, in_unit("kg"), NotNegative]
    offset: Point = (0.0, 0.0, 0.0)


class Obstacle(Section):
    """A box on the floor, in the frame in which the base starts."""

    min: tuple[Metres, Metres]
    max: tuple[Metres, Metres]


class SimSettings(Section):
    seed: int = 0  #: Of the noise
    delay: Annotated[float, in_unit("s"), NotNegative] = 0.0  #: Of the encoders
    state_rate: Hertz = 250.0  #: Of the joint states
    joints: dict[str, SimJoint] = {}  #: By name. They need the profile's `urdf`
    #: By name: `active`, `guarded` (by default if the profile needs it), and ros2_control's
    #: `parameters`. One that is not modelled is refused
    controllers: dict[str, SimController] = {}
    #: The share of commands that never arrive; not on the bench
    command_loss: Annotated[Amount, Field(le=1)] = 0.0
    payload: Payload | None = None  #: `link`, `mass` and `offset`
    gravity_compensation: bool = False  #: The drives carry all weight, as Franka's do
    sensors: dict[str, Number] = {}  #: By name, constant readings
    #: Boxes on the floor, each a `min` and a `max`, for a base
    obstacles: tuple[Obstacle, ...] = ()


def load_sim_settings(profile_path: Path, path: Path | None = None) -> SimSettings:
    """From `path`, or else from the `NAME.sim.yaml` beside the profile if there is one."""
    beside = profile_path.with_suffix(".sim.yaml")
    if path is None and not beside.exists():
        return SimSettings()
    return load_document(path or beside).validate(SimSettings)
