"""The one protocol through which the tuner, tools and campaigns use a robot.

`ros.robot.RosRobot` speaks to the guard node. `sim.robot.SimulatedRobot` runs the same guard and
the simulator in this process, faster than real time. Neither can reset a stop.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.hardware.control.settings import ControllerSettings
from meta_agent_ros.hardware.motion.grip import Grip, GripGoal
from meta_agent_ros.hardware.motion.readings import JointState, SensorReading
from meta_agent_ros.hardware.motion.tool_goal import ToolGoal
from meta_agent_ros.hardware.motion.trajectory import Array, Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Controller, Gains
from meta_agent_ros.validation.verdict import Verdict

WATCH_PERIOD = 0.02


@dataclass(frozen=True, eq=False)
class Recording:
    """Measured joint states. Each table is (samples, joints); samples may be unevenly spaced."""

    joints: tuple[str, ...]
    time: Array  # the states' own stamps, in seconds since the command began
    position: Array
    velocity: Array
    effort: Array
    reference: Array  # the position asked for by a trajectory, or the value last streamed


Watch = Callable[[Recording], str | None]
"""Called about every 20 ms with the recording so far. Returning a reason halts the motion."""


@dataclass(frozen=True)
class Motion:
    verdict: Verdict
    completed: bool  # a trajectory's joints were seen to arrive; a stream was sent to its end
    reason: str  # why it was rejected, was cut short or did not arrive
    recording: Recording
    fell_short: bool = False

    @property
    def ran_to_end(self) -> bool:
        """The whole command was carried out, though a weak joint may have fallen short of it."""
        return self.completed or self.fell_short


class Robot(Protocol):
    """Calls block until the motion is over. They raise RobotError if the guard is out of reach.

    An `exact` command is rejected rather than adapted, as an experiment's must be.
    """

    @property
    def is_simulated(self) -> bool:
        """Over ROS, nothing proves it."""

    @property
    def profile(self) -> HardwareProfile: ...

    @property
    def profile_path(self) -> Path | None:
        """The profile's file, as the guard was given it."""

    def now(self) -> float:
        """The robot's clock, in seconds."""

    def wait(self, seconds: float) -> None:
        """A simulator in this process keeps its own time, which passes only in a call."""

    def state(self) -> dict[str, JointState]:
        """The joints whose state is fresh."""

    def sensors(self) -> dict[str, SensorReading]: ...

    def base_pose(self) -> list[float] | None:
        """x, y and heading. None where the odometry's topic must be read for them."""

    def stop_reason(self) -> str:
        """Why a stop is latched, or empty."""

    def validate(self, trajectory: Trajectory, *, exact: bool = False) -> Verdict: ...

    def execute(
        self,
        trajectory: Trajectory,
        *,
        settle: float = 0.0,
        watch: Watch | None = None,
        exact: bool = False,
    ) -> Motion:
        """Run a trajectory, the controller's other joints holding, until the joints arrive.

        With `settle`, it ends that long after the trajectory does, whether they have or not.
        """

    def move(
        self, targets: Mapping[str, float], *, speed: float = 0.5, watch: Watch | None = None
    ) -> Motion:
        """Move to positions at a share of the limits, on a trajectory that the guard plans."""

    def move_tool(
        self, goal: ToolGoal, *, speed: float = 0.5, watch: Watch | None = None
    ) -> Motion:
        """Move the tool in a straight line, on a trajectory that the guard plans."""

    def stream(
        self,
        controller: str,
        rows: Array,
        *,
        settle: float = 0.0,
        watch: Watch | None = None,
        exact: bool = False,
    ) -> Motion:
        """Send one row per period of the controller's `command_rate`, then halt it.

        A row holds a value for each of its joints, or a base's linear and angular velocity.
        """

    def grip(
        self, controller: str, goal: GripGoal, watch: Callable[[], str | None] | None = None
    ) -> Grip:
        """Move a gripper until it arrives or stalls, or until `watch` returns a reason to halt."""

    def gains(self, joint: str) -> Gains: ...

    def tunable_controller(self, joint: str) -> tuple[str, ControllerSettings]:
        """The active one that holds this joint's gains, and its parameters as they are now."""

    def lease_gains(self, joint: str, gains: Gains) -> Verdict:
        """Apply trial gains. The guard takes them back unless `commit_gains` follows in time.

        A second lease replaces the gains and restarts the time; the gains to go back to stay.
        """

    def commit_gains(self, joint: str) -> Verdict:
        """Keep the leased gains. Rejected if the lease has ended."""

    def release_gains(self, joint: str) -> None:
        """Put back the gains from before the lease, if there is one."""

    def halt(self, reason: str) -> None:
        """Brake what this client is moving, without latching. Any thread may call it."""

    def stop(self, reason: str) -> None:
        """Brake everything, and latch until an operator resets."""


def fresh_values(robot: Robot, joints: Sequence[str], quantity: str) -> dict[str, float]:
    """Each joint's position, velocity or effort. Raises RobotError if a state is stale."""
    state = robot.state()
    if stale := [name for name in joints if name not in state]:
        raise RobotError(f"no fresh state of {', '.join(stale)}")
    return {name: getattr(state[name], quantity) for name in joints}


def arm_joints(profile: HardwareProfile) -> tuple[str, ...]:
    """Those of the trajectory controllers."""
    arms = (c.joints for c in profile.controllers.values() if c.kind == "trajectory")
    return tuple(dict.fromkeys(joint for joints in arms for joint in joints))


def stream_controller(profile: HardwareProfile, name: str) -> Controller:
    controller = profile.controllers.get(name)
    if controller is None or not controller.is_streamed:
        raise InputError(f"profile {profile.name} has no streamed controller named {name}")
    return controller
