"""The HardwareProfile: every limit that the guard holds a robot to."""

import hashlib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from meta_agent_ros.documents import FieldError, Section, load_document
from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import MAX_JOINTS
from meta_agent_ros.hardware.profile.collision import Collision
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.hardware.profile.fields import NotNegative, Positive, RosName, Seconds, in_unit
from meta_agent_ros.hardware.profile.joint import Actuator, Joint
from meta_agent_ros.hardware.profile.sensor import Sensor
from meta_agent_ros.hardware.profile.space import Base, Scanner, Workspace
from meta_agent_ros.share import share_dir
from meta_agent_ros.units import parse_quantity

# A prismatic joint gets this many metres for each radian of the tolerances below.
METRES_PER_RADIAN = 0.1

Angle = Annotated[float, in_unit("rad"), NotNegative]
AngularSpeed = Annotated[float, in_unit("rad/s"), NotNegative]


class Safety(Section):
    state_timeout: Seconds = 0.1  #: An older joint state is stale
    command_timeout: Seconds = 0.25  #: A stream that is silent for longer is braked
    stream_jitter: Seconds = 0.05  #: By how much streamed commands may bunch up
    #: A commander with no heartbeat for longer loses its motion and its leases
    commander_timeout: Seconds = 1.0
    max_lease: Seconds = 120.0  #: The longest that trial gains stay uncommitted
    latency: Seconds = 0.03  #: From the guard's decision to the controller acting on it
    #: The shortest stop from full speed, for a joint with no acceleration limit
    stop_time: Seconds = 0.2
    #: Joints that come no nearer to a trajectory's end for longer have not arrived
    arrival_timeout: Seconds = 3.0
    #: Noise and sag that count as the same position. A tenth of it in metres
    position_tolerance: Angle = 0.01
    #: By which `adapt` may leave a path. Likewise
    path_tolerance: Annotated[Angle, Positive] = 0.002
    rest_velocity: AngularSpeed = 0.03  #: A measured speed below this counts as 0. Likewise
    #: Topics, merged by joint name
    joint_states: Annotated[tuple[RosName, ...], Field(min_length=1)] = ("joint_states",)
    joint_prefixes: dict[RosName, str] = {}  #: By topic, what to put before its joints' names
    estop_topic: RosName | None = None  #: A `std_msgs/Bool`; true stops the robot
    #: A longer silence on it is a stop. By default, from how often it repeats
    estop_timeout: Seconds | None = None
    estop_optional: bool = False  #: Its publisher may come and go
    #: A joint driven past a limit stops the robot, whoever commanded it
    stop_on_any_breach: bool = True

    @model_validator(mode="after")
    def _topics_are_named(self) -> Self:
        if self.estop_timeout and not self.estop_topic:
            raise FieldError(("estop_timeout",), "needs an estop_topic")
        for topic in self.joint_prefixes.keys() - self.joint_states:
            raise FieldError(("joint_prefixes", topic), "not one of joint_states")
        return self


def _section_or_off(value: Any) -> Any:
    """Validated here, so that an error names its key and not each side of the union."""
    if value is None or value is False:
        return value
    return Collision.model_validate({} if value is True else value)


class Derived(Section):
    """What the guard works out from the URDF. It replaces whatever a file says here."""

    acceleration: dict[str, float] = {}  # what a joint's effort can give it, in every pose
    shared_acceleration: dict[str, float] = {}  # the same, while all others accelerate too
    overloaded: tuple[
        str, ...
    ] = ()  # joints whose weight takes nearly all of their effort somewhere
    collision: bool = False  # the profile has no such section, but the URDF has shapes


class HardwareProfile(Section):
    version: Annotated[Literal[1], in_unit("")] = 1  #: Of this format
    #: Records and the latch go by it
    name: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
    #: Free text, which the model sees
    notes: Annotated[str | tuple[str, ...], BeforeValidator(lambda notes: notes or "")] = ""
    #: A path from the profile's folder. It turns on the torque and collision checks
    urdf: Path | None = None
    joints: Annotated[dict[str, Joint], Field(max_length=MAX_JOINTS)] = {}  #: By name
    #: By name. The tighter of a joint's limit and its motor's holds
    actuators: dict[str, Actuator] = {}
    sensors: dict[str, Sensor] = {}  #: By name. One that is out of range or silent stops the robot
    #: By name, which gives the guard's topics: `guard/NAME/...`
    controllers: dict[RosName, Controller] = {}
    base: Base | None = None  #: A mobile base's limits
    workspace: Workspace | None = None  #: Limits for the tool point
    #: The room. `false` turns the collision check off
    collision: Annotated[Collision | Literal[False] | None, BeforeValidator(_section_or_off)] = None
    #: Named positions, as `park: {elbow: 90 deg}`, for `move_joints` and `tune --pose`
    poses: dict[str, dict[str, float]] = {}
    safety: Safety = Safety()  #: Timeouts, tolerances and the e-stop
    #: What the guard works out from the URDF. It replaces whatever a file says here
    derived: Derived = Derived()

    @field_validator("poses", mode="before")
    @classmethod
    def _poses_in_si(cls, poses: Any, info: ValidationInfo) -> Any:
        def in_si(name: str, position: Any) -> float:
            return parse_quantity(position, info.data.get("joints", {}).get(name, Joint()).unit())

        if not isinstance(poses, dict) or not all(isinstance(p, dict) for p in poses.values()):
            return poses
        return {n: {j: in_si(j, at) for j, at in pose.items()} for n, pose in poses.items()}

    @model_validator(mode="after")
    def _references_resolve(self) -> Self:
        if not self.joints and not self.base:
            raise FieldError(("joints",), "a profile needs joints or a base")
        for section in "workspace", "collision":
            if getattr(self, section) and not self.urdf:
                raise FieldError((section,), "needs the profile's urdf")
        uses = [(("actuators", name, "joint"), a.joint) for name, a in self.actuators.items()]
        uses += [(("joints", n, "mimic"), j.mimic.joint) for n, j in self.joints.items() if j.mimic]
        uses += [(("poses", name, j), j) for name, pose in self.poses.items() for j in pose]
        for name, controller in self.controllers.items():
            uses += [(("controllers", name, "joints"), joint) for joint in controller.joints]
            if controller.kind == "base" and not self.base:
                raise FieldError(("controllers", name), "needs the profile's base section")
        for location, joint in uses:
            if joint not in self.joints:
                raise FieldError(location, f"{joint} is not in the profile's joints")
            if self.joints[joint].mimic:
                raise FieldError(location, f"{joint} is a mimic joint; name its leader")
        for name, limits in self.limits.items():
            low, high = limits.min_position, limits.max_position
            if low is not None and high is not None and low >= high:
                raise FieldError(("joints", name), "its mimic joints leave it no range")
        return self

    @property
    def limits(self) -> dict[str, Joint]:
        """The limits in force. A missing acceleration limit is derived, except for a gripper."""
        limits, fingers = self.stated_limits, self.gripper_joints
        for name, joint in limits.items():
            if joint.max_velocity and not (
                joint.max_acceleration or joint.mimic or name in fingers
            ):
                by_time = joint.max_velocity / self.safety.stop_time
                by_effort = self.derived.acceleration.get(name, by_time)
                limits[name] = joint.narrowed(max_acceleration=min(by_time, by_effort))
        return limits

    @property
    def stated_limits(self) -> dict[str, Joint]:
        """Each joint's own, narrowed by actuators and mimic joints."""
        limits = dict(self.joints)
        for actuator in self.actuators.values():
            limits[actuator.joint] = actuator.narrow(limits[actuator.joint])
        for follower in self.joints.values():
            if follower.mimic:
                leader = follower.mimic.joint
                limits[leader] = limits[leader].narrowed_by_follower(follower)
        return limits

    @property
    def commanded_joints(self) -> set[str]:
        return {joint for controller in self.controllers.values() for joint in controller.joints}

    @property
    def gripper_joints(self) -> set[str]:
        """Those that only grippers command. A gripper chooses its own way to its goal."""
        others = (c.joints for c in self.controllers.values() if c.kind != "gripper")
        return self.commanded_joints.difference(*others)

    @property
    def wheels(self) -> set[str]:
        """Continuous joints that are commanded by velocity, if at all. They need no position."""
        others = [c for c in self.controllers.values() if c.kind != "velocity"]
        continuous = {name for name, joint in self.joints.items() if joint.type == "continuous"}
        return continuous.difference(*(controller.joints for controller in others))

    @property
    def hash(self) -> str:
        """Changes with any value, but not with spelling, comments, notes or the file's place."""
        left_out: Any = {"notes": True, "urdf": True, "derived": True}
        left_out["collision"] = self.derived.collision or {"srdf", "packages"}
        content = self.model_dump_json(exclude=left_out, exclude_defaults=True)
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    @property
    def scanners(self) -> tuple[Scanner, ...]:
        return self.base.all_scanners if self.base else ()

    @property
    def moves_sideways(self) -> bool:
        return bool(self.base and self.base.max_sideways_velocity)

    @property
    def adapts(self) -> bool:
        """Some controller may be sent another command than was asked for."""
        return any(c.adapt or c.goes_on_to_target for c in self.controllers.values())

    def missing_limits(self) -> list[str]:
        return [
            f"{name}: no {missing} is stated; the joint will not move until the profile gives one"
            for name, joint in self.limits.items()
            for missing in (() if joint.mimic else joint.missing_limits())
        ]

    def position_tolerance(self, joint: str) -> float:
        """How far a position may be off, through noise or sag, and still count as the same."""
        return self.safety.position_tolerance * self._tolerance_scale(joint)

    def rest_velocity(self, joint: str) -> float:
        """A measured speed below this is noise."""
        return self.safety.rest_velocity * self._tolerance_scale(joint)

    def pose(self, name: str) -> dict[str, float]:
        if name not in self.poses:
            known = ", ".join(self.poses) or "none"
            raise InputError(f"profile {self.name} has no pose {name}; it has {known}")
        return self.poses[name]

    def tunable_controller(self, joint: str) -> str:
        """The name of the controller that holds this joint's gains."""
        for name, controller in self.controllers.items():
            if joint in controller.gains:
                return name
        tunable = ", ".join(j for c in self.controllers.values() for j in c.gains) or "none"
        cause = "has no gain bounds" if joint in self.joints else "is not a joint"
        raise InputError(f"{joint} {cause} in profile {self.name}; tunable joints: {tunable}")

    def preferring(self, controller: str) -> Self:
        """With this controller before any other that has the same joints."""
        ordered = {controller: self.controllers[controller]} | self.controllers
        return self.model_copy(update={"controllers": ordered})

    def _tolerance_scale(self, joint: str) -> float:
        return METRES_PER_RADIAN if self.joints[joint].type == "prismatic" else 1.0


def find_profile(name_or_path: Path | str) -> Path:
    """A file, or the name of a shipped profile."""
    path = Path(name_or_path).expanduser()
    if path.exists() or path.suffix or len(path.parts) != 1:
        return path
    shipped = share_dir() / "hardware_profiles" / f"{path}.yaml"
    return shipped if shipped.exists() else path


def load_profile(name_or_path: Path | str) -> HardwareProfile:
    path = find_profile(name_or_path)
    document = load_document(path)
    profile = document.validate(HardwareProfile)

    def found(file: Path, *location: str) -> Path:
        try:
            return (path.parent / file.expanduser()).resolve(strict=True)
        except (OSError, RuntimeError, ValueError) as error:
            raise document.error(location, str(error)[:300]) from error

    if profile.urdf is None:
        return profile
    if collision := profile.collision:
        srdf = collision.srdf and found(collision.srdf, "collision", "srdf")
        packages = {n: found(p, "collision", "packages", n) for n, p in collision.packages.items()}
        collision = collision.model_copy(update={"srdf": srdf, "packages": packages})
    return profile.model_copy(update={"urdf": found(profile.urdf, "urdf"), "collision": collision})
