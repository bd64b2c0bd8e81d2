"""A controller: how it is commanded, and which of its gains may be changed."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from meta_agent_ros.documents import FieldError, Section
from meta_agent_ros.hardware.profile.fields import (
    AnyCase,
    Hertz,
    InterfaceType,
    NotNegative,
    Number,
    Positive,
    RosName,
    Words,
    in_unit,
)
from meta_agent_ros.hardware.profile.joint import with_prefix

Kind = Literal["trajectory", "position", "velocity", "effort", "base", "gripper"]
GAIN_NAMES = ("kp", "ki", "kd")
# A jump is worse the faster the controller runs, so an unstated rate is taken to be high.
ASSUMED_RATE = 1000.0

_ARRAYS = (
    "std_msgs/msg/Float64MultiArray",
    "std_msgs/msg/Float64",
    "control_msgs/msg/MultiDOFCommand",
)
MESSAGE_TYPES: dict[str, tuple[str, ...]] = {
    "trajectory": ("trajectory_msgs/msg/JointTrajectory",),
    "position": _ARRAYS,
    "velocity": _ARRAYS,
    "effort": _ARRAYS,
    "base": ("geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/Twist"),
    "gripper": ("control_msgs/action/GripperCommand", "control_msgs/action/ParallelGripperCommand"),
}
STREAMED_KINDS = ("position", "velocity", "effort", "base")


@dataclass(frozen=True)
class Gains:
    """The parallel law u = kp e + ki ∫e + kd de/dt, in SI."""

    kp: float
    ki: float
    kd: float


class Range(Section):
    """Written as `{min: 0, max: 10}` or `[0, 10]`."""

    min: Annotated[Number, NotNegative] = 0.0
    max: Annotated[Number, NotNegative]

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, data: Any) -> Any:
        is_pair = isinstance(data, list | tuple) and len(data) == 2
        return {"min": data[0], "max": data[1]} if is_pair else data

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise FieldError(("min",), f"{self.min:g} is above max {self.max:g}")
        return self


class GainBounds(Section):
    kp: Range
    ki: Range
    kd: Range
    # Without its bounds, a term is left as it is.
    ff_velocity_scale: Range | None = None
    feedforward_gain: Range | None = None
    i_clamp: Range | None = None  # the size of i_clamp_min and of i_clamp_max


class GainParameters(Section):
    """The node's parameter names; `{joint}` stands for the joint. The defaults fit ros2_control."""

    kp: str = "gains.{joint}.p"
    ki: str = "gains.{joint}.i"
    kd: str = "gains.{joint}.d"

    def names(self, joint: str) -> list[str]:
        return [getattr(self, gain).replace("{joint}", joint) for gain in GAIN_NAMES]


class HoldGains(Section):
    """The spring and damper with which the guard stops and holds an effort-controlled joint."""

    kp: Annotated[Number, Positive]
    kd: Annotated[Number, Positive]


class JointModel(Section):
    """What a joint's motion takes beyond the URDF's links, in SI, as `identify` finds it."""

    added_inertia: Number = 0.0
    damping: Annotated[Number, NotNegative] = 0.0
    friction: Annotated[Number, NotNegative] = 0.0


class Controller(Section):
    #: `trajectory`, `position`, `velocity`, `effort`, `base` or `gripper`
    kind: Annotated[Kind, AnyCase]
    topic: RosName  #: What it listens on; of a gripper, its action
    #: Of its commands, if it is not the first for its kind. A base must give it
    type: InterfaceType | None = None
    #: Of a maker's own `type`: the one that has the values. It needs `unprotected`
    field: str | None = None
    #: That message's other fields, as `{name: arm}`
    fixed_fields: dict[str, str | bool | int | float] = {}
    joints: tuple[str, ...] = ()  #: In its own order
    joint_prefix: str = ""  #: What its joints have in the profile, and not in its own messages
    node: RosName | None = None  #: By default, the topic's parent
    manager: RosName | None = None  #: By default, `controller_manager` beside the node
    rate: Hertz | None = None  #: Of its control loop. By default 1000 Hz, the cautious guess
    command_rate: Hertz = 100.0  #: At which a stream is sent
    #: Smooth a streamed position or velocity that jumps, and change nothing else
    ramp: bool = False
    adapt: bool = False  #: Send the nearest safe command instead of rejecting
    #: How far `adapt` may take a joint from its target, to get round an obstacle
    detour: Annotated[float, in_unit("rad"), NotNegative] = 0.0
    unprotected: bool = False  #: Stream to it, though it is no GuardedController
    idle_clients: Words = ()  #: Nodes that hold a client of its own action, but send no goals
    allow_partial_joints_goal: bool = False  #: Its own parameter, where that cannot be read
    interpolate_from_desired_state: bool = False  #: The same
    #: By joint, `[min, max]` of `kp`, `ki` and `kd`, and of `ff_velocity_scale`, `feedforward_gain`
    #: or `i_clamp` if those may change too
    gains: dict[str, GainBounds] = {}
    #: The names of `kp`, `ki` and `kd`. By default `gains.{joint}.p` and so on
    gain_parameters: GainParameters = GainParameters()
    #: The time constant of its D term
    derivative_filter: Annotated[float, in_unit("s"), NotNegative] = 0.0
    #: Required for efforts: by joint, the `{kp, kd}` that stop it. Start from 400 and 40 times the
    #: joint's inertia
    hold: dict[str, HoldGains] = {}
    #: Required for efforts: whether the drives carry the arm's weight, as Franka's and UR's do
    gravity_compensated: bool | None = None
    #: By joint, the `added_inertia`, `damping` and `friction` for filled-in efforts
    feedforward: dict[str, JointModel] = {}

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.field or self.fixed_fields:
            if not (self.field and self.type and self.streams_to_joints and self.unprotected):
                needs = "a type, a field, a kind that streams to joints, and unprotected: true"
                raise FieldError(("field",), f"a maker's own message needs {needs}")
        elif self.type and self.type not in MESSAGE_TYPES[self.kind]:
            other = ", or name its field" * self.streams_to_joints
            raise FieldError(("type",), f"expected {' or '.join(MESSAGE_TYPES[self.kind])}{other}")
        if self.kind == "base" and not self.type:
            raise FieldError(("type",), f"required: {' or '.join(MESSAGE_TYPES['base'])}")
        if (self.kind == "base") == bool(self.joints):
            raise FieldError(("joints",), "a base has none" if self.joints else "required")
        if self.type == "std_msgs/msg/Float64" and len(self.joints) > 1:
            raise FieldError(("joints",), "a Float64 commands one joint")
        if self.kind == "gripper" and len(self.joints) > 1:
            raise FieldError(("joints",), "a gripper commands one joint")
        if len(set(self.joints)) < len(self.joints):
            raise FieldError(("joints",), "a joint is repeated")
        if not all(joint.startswith(self.joint_prefix) for joint in self.joints):
            raise FieldError(("joint_prefix",), "each of its joints must begin with it")
        if self.joint_prefix and self.gains:
            raise FieldError(("gains",), "not with a joint_prefix: tune it by a profile of its own")
        if self.feedforward and self.kind != "trajectory":
            raise FieldError(("feedforward",), "only a trajectory carries efforts")
        for section in "gains", "hold", "feedforward":
            for joint in getattr(self, section):
                if joint not in self.joints:
                    raise FieldError((section, joint), "not one of this controller's joints")
        if self.gains and not self.node_name:
            raise FieldError(("node",), "required: the node whose parameters are the gains")
        return self

    def profile_names(self, names: Iterable[str]) -> list[str]:
        return with_prefix(names, self.joint_prefix, self.joints)

    @property
    def own_joints(self) -> list[str]:
        """As it names them itself."""
        return [joint.removeprefix(self.joint_prefix) for joint in self.joints]

    @property
    def is_streamed(self) -> bool:
        return self.kind in STREAMED_KINDS

    @property
    def streams_to_joints(self) -> bool:
        return self.kind in ("position", "velocity", "effort")

    @property
    def is_guarded(self) -> bool:
        """It must be a GuardedController, or the guard will not stream to it."""
        return self.streams_to_joints and not self.unprotected

    @property
    def goes_on_to_target(self) -> bool:
        """The guard takes the joints to a stream's last position, however far behind they are."""
        return self.kind == "position" and (self.adapt or self.ramp)

    @property
    def message_type(self) -> str:
        return self.type or MESSAGE_TYPES[self.kind][0]

    @property
    def node_name(self) -> str:
        """ros2_control's topics lie under the controller's node name."""
        return self.node or self.topic.rpartition("/")[0]

    @property
    def manager_name(self) -> str:
        """A controller_manager starts its controllers in its own namespace."""
        namespace, slash, _ = self.node_name.rpartition("/")
        return self.manager or f"{namespace}{slash}controller_manager"
