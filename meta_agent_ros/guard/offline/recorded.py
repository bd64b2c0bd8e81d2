"""Judges commands from files and bags, with no robot and no ROS."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import starmap
from pathlib import Path
from typing import Any

from meta_agent_ros.documents import Document, parse_documents, read_bytes
from meta_agent_ros.errors import InputError
from meta_agent_ros.guard import inputs
from meta_agent_ros.guard.offline.replay import Judged, Replay
from meta_agent_ros.hardware.motion import command_files
from meta_agent_ros.hardware.motion.messages import seconds_of, start_delay
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import MESSAGE_TYPES
from meta_agent_ros.recordings.bag import BagMessage, list_topics, read_messages
from meta_agent_ros.validation.hooks import HookChain

# A bag whose joint states are stamped further than this from their recording ran on another clock.
_OTHER_CLOCK = 60.0

Handler = Callable[[Any], Judged | None]


def examine_file(
    profile: HardwareProfile,
    path: Path,
    state_path: Path | None,
    controller: str,
    hooks: HookChain,
    rate: float | None = None,
) -> tuple[Replay, Iterator[Judged]]:
    """Each trajectory starts from the state. Streamed commands follow one another, from it."""
    state = state_path and _documents(state_path)[-1].validate(command_files.JointState)
    commands = []
    for document in _documents(path):
        message, name = command_files.read_command(document), ""
        if not isinstance(message, command_files.JointTrajectory):
            name = _streamed_controller(profile, controller, type(message).__name__, document)
        commands.append((f"{path}:{document.lines[()]}", name, message))
    replay, stamped_at = Replay(profile, hooks), seconds_of(state.header.stamp) if state else 0.0
    if state:
        joints = replay.guard.robot_state.joints
        joints.update(state.name, state.position, state.velocity, (), 0.0)
        replay.pose = {name: each.position for name, each in joints.latest.items()}
        replay.knows_pose = True

    def judge(where: str, name: str, message: Any) -> Judged:
        if not name:
            delay = start_delay(message.header, stamped_at) if stamped_at else 0.0
            run = replay.lone_run(message, bool(state), delay)
            return Judged(where, run.verdict, run=run)
        replay.advance(replay.time + 1 / (rate or profile.controllers[name].command_rate), False)
        if isinstance(message, command_files.TwistStamped):
            message = command_files.TwistStamped(twist=message.twist)
        return replay.streamed(name, message, measured=False)._replace(where=where)

    return replay, replay.to_the_end(starmap(judge, commands))


def check_bag(
    profile: HardwareProfile, path: Path, hooks: HookChain, warn: Callable[[str], None]
) -> tuple[Replay, Iterator[Judged]]:
    """Every trajectory in the bag, and all that it holds for the profile's streamed controllers."""
    types = list_topics(path)

    def find(name: str, needed_for: str = "") -> str | None:
        found = [topic for topic in types if topic == name or topic.endswith(f"/{name}")]
        if len(found) > 1:
            raise InputError(f"{path}: {' and '.join(found)} could each be the profile's {name}")
        if not found and needed_for:
            warn(f"{path} has no {name}, so {needed_for}")
        return next(iter(found), None)

    assumed = "the robot is taken to start at rest at each command"
    states = {
        t: name
        for name in profile.safety.joint_states
        if profile.joints and (t := find(name, assumed))
    }
    sensors = {
        n: t for n, s in profile.sensors.items() if (t := find(s.topic, "it is not checked"))
    }
    scans = [t for s in profile.scanners if (t := find(s.topic, "obstacles are not checked"))]
    scans = scans if len(scans) == len(profile.scanners) else []
    replay = Replay(profile, hooks, sensors, bool(scans))
    guard, measured = replay.guard, bool(states)

    def lone(message: Any) -> Judged:
        run = replay.lone_run(message, measured, start_delay(message.header, replay.time))
        return Judged("", run.verdict, run=run)

    def routed(name: str, message: Any) -> Judged:
        if not measured:
            return lone(message)._replace(controller=name)
        run = inputs.take_trajectory(guard, message, name)
        return Judged("", run.verdict, controller=name, run=run)

    commands: dict[str, Handler] = {
        t: lone for t in types if types[t] in MESSAGE_TYPES["trajectory"]
    }
    for name, controller in profile.controllers.items():
        # What was asked of the guard, if it was running; otherwise what the controller was sent.
        sent = find(controller.topic)
        if topic := find(f"guard/{name}/command") or sent:
            if types[topic] != controller.message_type:
                cause = (
                    f"{topic} carries {types[topic]}, but {name} takes {controller.message_type}"
                )
                raise InputError(f"{path}: {cause}")
            is_trajectory = controller.kind == "trajectory"
            commands[topic] = (
                partial(routed, name)
                if is_trajectory
                else partial(replay.streamed, name, measured=measured)
            )
    if not commands:
        raise InputError(
            f"{path}: it holds no trajectory, and no topic of the profile's controllers"
        )

    readers: list[tuple[str, Handler]] = [
        *((topic, partial(inputs.take_joints, guard, name)) for topic, name in states.items()),
        *((topic, partial(inputs.take_sensor, guard, name)) for name, topic in sensors.items()),
        *((t, partial(inputs.take_scan, guard, scanner=index)) for index, t in enumerate(scans)),
        *commands.items(),
    ]
    messages = read_messages(path, {topic for topic, _ in readers}, warn)
    verdicts = _played(path, messages, replay, readers, {*states, *scans}, measured)
    return replay, verdicts if measured else replay.to_the_end(verdicts)


def _played(
    path: Path,
    messages: Iterator[BagMessage],
    replay: Replay,
    readers: list[tuple[str, Handler]],
    stamped: set[str],
    measured: bool,
) -> Iterator[Judged]:
    offset, began = 0.0, None
    for topic, kind, time, message in messages:
        try:
            if topic in stamped and (stamp := seconds_of(message.header.stamp)):
                offset = stamp - time if abs(stamp - time) > _OTHER_CLOCK else 0.0
            replay.advance(time + offset, measured)
            verdicts = [handler(message) for wanted, handler in readers if wanted == topic]
        except (AttributeError, TypeError) as error:  # a bag brings its own definitions
            cause = f"{topic} carries {kind}, which is not what the profile expects"
            raise InputError(f"{path}: {cause}: {error}") from error
        began = time if began is None else began
        for judged in filter(None, verdicts):
            yield judged._replace(where=f"{topic} at {time:.3f} s", time=time - began)


def _documents(path: Path) -> list[Document]:
    return parse_documents(read_bytes(path), str(path))


def _streamed_controller(
    profile: HardwareProfile, wanted: str, kind: str, document: Document
) -> str:
    fitting = [
        name
        for name, controller in profile.controllers.items()
        if controller.message_type.endswith(f"/{kind}") and wanted in ("", name)
    ]
    if len(fitting) > 1:
        raise document.error((), f"{' and '.join(fitting)} each take a {kind}; give --controller")
    if not fitting:
        named = f"named {wanted} " if wanted else ""
        raise document.error((), f"the profile has no controller {named}that takes a {kind}")
    return fitting[0]
