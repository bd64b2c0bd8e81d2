"""Messages in files, as `ros2 topic echo` prints them or `ros2 topic pub` takes them."""

import math
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from meta_agent_ros.documents import Document, FieldError, Section, lower_keys
from meta_agent_ros.hardware.motion.trajectory import Trajectory

_NOT_FINITE = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf, "infinity": math.inf}


def _number(value: Any) -> Any:
    if value == "...":
        raise ValueError("ros2 topic echo cut this list short; print it with --full-length")
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return _NOT_FINITE.get(value.lower(), value) if isinstance(value, str) else value


def _whole_list(values: Any) -> Any:
    if isinstance(values, list) and values[-1:] == ["..."]:
        _number("...")
    return [] if values is None else values


# NaN gets through, so that the guard can reject it as it would live.
Value = Annotated[float, Field(allow_inf_nan=True), BeforeValidator(_number)]
Whole = BeforeValidator(_whole_list)
Values = Annotated[list[Value], Whole]
Names = Annotated[list[Annotated[str, Field(coerce_numbers_to_str=True)]], Whole]


class Stamp(Section):
    sec: int = 0
    nanosec: int = 0


class Header(Section):
    stamp: Stamp = Stamp()
    frame_id: str | None = ""


class TrajectoryPoint(Section):
    positions: Values = []
    velocities: Values = []
    accelerations: Values = []
    effort: Values = []
    time_from_start: Stamp = Stamp()


class JointTrajectory(Section):
    header: Header = Header()
    joint_names: Names = []
    points: Annotated[list[TrajectoryPoint], Whole] = []


class TrajectoryGoal(Section):
    """FollowJointTrajectory's. Its tolerances say nothing of the motion."""

    trajectory: JointTrajectory
    multi_dof_trajectory: Any = None
    path_tolerance: Any = None
    component_path_tolerance: Any = None
    goal_tolerance: Any = None
    component_goal_tolerance: Any = None
    goal_time_tolerance: Any = None


class JointState(Section):
    header: Header = Header()
    name: Names
    position: Values
    velocity: Values = []
    effort: Values = []

    @model_validator(mode="after")
    def _one_value_per_name(self) -> Self:
        if len(set(self.name)) < len(self.name):
            raise FieldError(("name",), "a joint is repeated")
        for key in "position", "velocity", "effort":
            if len(values := getattr(self, key)) not in (0, len(self.name)):
                raise FieldError((key,), f"{len(values)} values for {len(self.name)} names")
        return self


class Float64MultiArray(Section):
    layout: Any = None
    data: Annotated[Values, AfterValidator(np.array)]


class Float64(Section):
    data: Value


class MultiDOFCommand(Section):
    dof_names: Names = []
    values: Values
    values_dot: Values = []


class Vector3(Section):
    x: Value = 0.0
    y: Value = 0.0
    z: Value = 0.0


class Twist(Section):
    linear: Vector3 = Vector3()
    angular: Vector3 = Vector3()


class TwistStamped(Section):
    header: Header = Header()
    twist: Twist


_BY_KEY: dict[str, type[Section]] = {
    "points": JointTrajectory,
    "joint_names": JointTrajectory,
    "twist": TwistStamped,
    "linear": Twist,
    "angular": Twist,
    "values": MultiDOFCommand,
    "data": Float64MultiArray,
}


def trajectory_document(trajectory: Trajectory) -> dict[str, Any]:
    """What `read_command` reads as this trajectory."""
    points = []
    for point in trajectory.points():
        sec, nanosec = divmod(round(point.time * 1e9), 10**9)
        fields = {key: row for key, row in point._asdict().items() if key != "time" and len(row)}
        points.append(fields | {"time_from_start": {"sec": sec, "nanosec": nanosec}})
    return {"joint_names": list(trajectory.joints), "points": points}


def read_command(document: Document) -> Section:
    """The message, whose type is told from its keys and is the name of its class."""
    if "trajectory" in lower_keys(document.data):
        return document.validate(TrajectoryGoal).trajectory
    for key, value in lower_keys(document.data).items():
        if model := _BY_KEY.get(key):
            single = model is Float64MultiArray and not isinstance(value, list)
            return document.validate(Float64 if single else model)
    raise document.error((), "expected a JointTrajectory, a Float64MultiArray or a Twist")
