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
    kind: Annotated[Kind, AnyCase]
    topic: RosName  # of a gripper: its action
    type: InterfaceType | None = None
    field: str | None = None  # of a maker's own message: the one that has the joints' values
    fixed_fields: dict[str, str | bool | int | float] = {}  # its others, such as a group's name
    joints: tuple[str, ...] = ()
    joint_prefix: str = ""  # which its joints have in the profile, and not in its own messages
    node: RosName | None = None
    manager: RosName | None = None  # its controller_manager
    rate: Hertz | None = None  # of the control loop
    command_rate: Hertz = 100.0  # at which streamed commands are sent
    ramp: bool = False  # slew a streamed velocity or position that jumps, instead of rejecting it
    adapt: bool = False  # pass the nearest safe command, instead of rejecting
    # With `adapt`: how far a joint may leave its target, to get round an obstacle.
    detour: Annotated[float, in_unit("rad"), NotNegative] = 0.0
    unprotected: bool = False  # stream to it, though it is no GuardedController
    idle_clients: Words = ()  # nodes that hold a client of its own action, but send it no goals
    allow_partial_joints_goal: bool = False
    interpolate_from_desired_state: bool = False
    gains: dict[str, GainBounds] = {}  # by joint; no other joint's gains can be changed
    gain_parameters: GainParameters = GainParameters()
    derivative_filter: Annotated[float, in_unit("s"), NotNegative] = 0.0  # ros2_control has none
    hold: dict[str, HoldGains] = {}
    gravity_compensated: bool | None = None  # the drives add the effort that carries the weight
    feedforward: dict[str, JointModel] = {}  # by joint; the guard fills in trajectories' efforts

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
