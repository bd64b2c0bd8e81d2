"""The running ROS system, as the tools see it."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from rclpy.parameter import parameter_value_to_python

from meta_agent_ros.diagnosis.finding import Diagnosis, listed
from meta_agent_ros.diagnosis.names import resembles
from meta_agent_ros.errors import InputError, MetaAgentError, RobotError
from meta_agent_ros.hardware.importing.urdf import parse_urdf
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.llm.model import Image
from meta_agent_ros.recordings.series import Samples, Series
from meta_agent_ros.ros.calls import RosCalls
from meta_agent_ros.ros.client.session import get_parameters, list_parameters, wait_until
from meta_agent_ros.ros.introspection.definitions import definition
from meta_agent_ros.ros.introspection.history import History
from meta_agent_ros.ros.introspection.states import read_states, reporting_controllers
from meta_agent_ros.ros.introspection.topics import DISCOVERY, TopicReader
from meta_agent_ros.ros.introspection.wiring import Channel, Wiring
from meta_agent_ros.ros.introspection.wiring_faults import mismatches
from meta_agent_ros.ros.message_data import is_secret, plain
from meta_agent_ros.tools.graph import Calls

if TYPE_CHECKING:
    from meta_agent_ros.diagnosis.description import Description
    from meta_agent_ros.diagnosis.frames import FrameTree

_SERVICE_TIMEOUT = 5.0
_ACQUAINTANCE = 3.0  # seconds after which a new node has heard of the others
_RECENT = 600.0  # seconds for which a logged error is still worth a mention
_MAX_REPORTED = 8
_IMAGES = {"sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"}
_BOILERPLATE = "rcl_interfaces/", "type_description_interfaces/"  # services that every node has


class GraphView:
    """It keeps the log, the diagnostics and TF from its making on. Only its `calls` act."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._lock = threading.Lock()
        self._reader, self._history = TopicReader(node), History(node)
        self._baseline: Any = None
        self.calls: Calls = RosCalls(node)

    def topics(self) -> Mapping[str, Sequence[str]]:
        found = self._node.get_topic_names_and_types()
        return {name: types for name, types in found if "/_action/" not in name}

    def nodes(self) -> Sequence[str]:
        return Wiring(self._node).nodes

    def parameters(self, node: str, prefix: str) -> Mapping[str, Any]:
        node = self._known_node(node)
        with self._lock:
            every = list_parameters(self._node, node, _SERVICE_TIMEOUT)
            names = [name for name in every if name.startswith(prefix)]
            values = get_parameters(self._node, node, names, _SERVICE_TIMEOUT)
        return {
            name: "[hidden]" if is_secret(name) else plain(parameter_value_to_python(value))
            for name, value in zip(names, values, strict=True)
        }

    def sample(self, topic: str, count: int, timeout: float) -> Sequence[Any]:
        return [plain(message) for message in self._reader.next_messages(topic, count, timeout)]

    def record(
        self, names: Sequence[str], seconds: float, cancelled: Callable[[], bool]
    ) -> list[Samples]:
        return self._reader.record(names, seconds, cancelled)

    def recording(
        self, names: Sequence[str]
    ) -> AbstractContextManager[Callable[[], Sequence[Series]]]:
        return self._reader.recording(names)

    def elements(self, signal: str) -> Sequence[str]:
        return self._reader.elements(signal)

    def topic(self, name: str) -> Mapping[str, Any]:
        topics, name = self._wiring().topics, self._node.resolve_topic_name(name)
        if name not in topics:
            alike = listed(other for other in topics if resembles(name, other))
            raise InputError(f"there is no topic {name}; similar ones: {alike or 'none'}")
        return {
            "publishers": [end.shown() for end in topics[name].providers],
            "subscribers": [end.shown() for end in topics[name].users],
            "mismatches": [finding.to_dict() for finding in mismatches(name, topics[name])],
        }

    def node(self, name: str) -> Mapping[str, Any]:
        name, wiring, shown = self._known_node(name), self._wiring(), {}
        for channels, provides, uses in (
            (wiring.topics, "publishes", "subscribes"),
            (_own_services(wiring), "serves", "calls"),
            (wiring.actions, "serves_actions", "sends_goals_to"),
        ):
            for role, side in (provides, "providers"), (uses, "users"):
                ends = ((key, end) for key, each in channels.items() for end in getattr(each, side))
                shown[role] = {key: end.type for key, end in ends if end.node == name}
        return {role: found for role, found in shown.items() if found}

    def services(self) -> Mapping[str, Any]:
        wiring = self._wiring()
        return {
            kind: {
                name: "; ".join(f"{end.type} by {end.node}" for end in channels[name].providers)
                for name in sorted(channels)
                if channels[name].providers
            }
            for kind, channels in (("actions", wiring.actions), ("services", _own_services(wiring)))
        }

    def definition(self, kind: str) -> str:
        return definition(kind)

    def log(self, level: str, node: str, text: str) -> Sequence[Any]:
        self.get_acquainted()
        return self._history.log(level, node, text)

    def diagnostics(self) -> Sequence[Mapping[str, Any]]:
        self.get_acquainted()
        return self._history.diagnostics()

    def controllers(self) -> Mapping[str, Any]:
        wiring = self._wiring()
        states = read_states(self._node, wiring)
        unmanaged = reporting_controllers(self._node, wiring, states)
        return states.shown() | ({"controllers_without_a_manager": unmanaged} if unmanaged else {})

    def frames(self) -> "FrameTree":
        from meta_agent_ros.diagnosis.frames import FrameTree

        if not self._history.reads_transforms:
            raise RobotError("TF cannot be read without the package tf2_msgs")
        self.get_acquainted()
        if not (tree := FrameTree(self._history.transforms())).frames:
            raise RobotError("nothing has been sent on /tf or /tf_static")
        return tree

    def description(self) -> "Description | None":
        from meta_agent_ros.diagnosis.description import Description

        self.get_acquainted()
        for topic in self._node.resolve_topic_name("robot_description"), "/robot_description":
            if self._node.count_publishers(topic):
                (message,) = self._reader.next_messages(topic, 1, _SERVICE_TIMEOUT)
                return Description(parse_urdf(str(getattr(message, "data", "")), topic), topic)
        return None

    def image(self, topic: str) -> tuple[Image, Mapping[str, Any]]:
        from meta_agent_ros.tools.images import camera_image

        topics = self._wiring().topics.items()
        cameras = [name for name, each in topics if each.providers and each.types & _IMAGES]
        originals = [name for name in cameras if name.rpartition("/")[0] not in cameras]
        if topic or len(originals) == 1:
            topic = self._node.resolve_topic_name(topic or originals[0])
        if topic not in cameras:
            raise InputError(
                f"topic: name one that carries images: {listed(cameras, 30) or 'none'}"
            )
        (message,) = self._reader.next_messages(topic, 1, _SERVICE_TIMEOUT, whole=True)
        image, facts = camera_image(message)
        return image, {"topic": topic} | facts

    def diagnose(
        self, profile: HardwareProfile | None, seconds: float, cancelled: Callable[[], object]
    ) -> Diagnosis:
        from meta_agent_ros.diagnosis.window import Baseline
        from meta_agent_ros.ros.introspection.survey import Survey

        description, self._baseline = None, self._baseline or Baseline()
        with suppress(MetaAgentError):
            description = self.description()
        survey = Survey(self._node, self._history, profile, description, self._baseline)
        return replace(survey.run(seconds, cancelled), reported=self._troubles())

    def _troubles(self) -> list[str]:
        unwell = [each for each in self._history.diagnostics() if each["level"] != "ok"]
        errors = [each for each in self._history.log("error") if each["seconds_ago"] < _RECENT]
        return [
            *(f"{e['name']} is {e['level']}: {e['message']}" for e in unwell[:_MAX_REPORTED]),
            *(
                f"{e['node']} logged {e['seconds_ago']:.0f} s ago: {e['text']}"
                for e in errors[-_MAX_REPORTED:]
            ),
        ]

    def _wiring(self) -> Wiring:
        self.get_acquainted()
        return Wiring(self._node)

    def get_acquainted(self) -> None:
        time.sleep(max(0.0, self._history.began + _ACQUAINTANCE - time.monotonic()))

    def _known_node(self, name: str) -> str:
        name = str(self._node.resolve_topic_name(name))
        if not wait_until(lambda: name in self.nodes(), DISCOVERY):
            raise InputError(f"there is no node {name}; nodes: {', '.join(self.nodes())}")
        return name


def _own_services(wiring: Wiring) -> dict[str, Channel]:
    services = wiring.services.items()
    return {name: each for name, each in services if not min(each.types).startswith(_BOILERPLATE)}
