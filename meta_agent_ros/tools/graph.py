"""What the tools ask of a running ROS system. `GraphView` and `RosCalls` answer."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, Protocol

from meta_agent_ros.diagnosis.finding import Diagnosis
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.llm.model import Image
from meta_agent_ros.recordings.series import Samples, Series

if TYPE_CHECKING:  # these import scipy, which most tasks never need
    from meta_agent_ros.diagnosis.description import Description
    from meta_agent_ros.diagnosis.frames import FrameTree

Target = Literal["service", "action", "node"]


class Calls(Protocol):
    """Each method raises RejectedError for what no setting can allow."""

    def resolve(self, name: str) -> str: ...

    def check(self, target: Target, name: str, profile: HardwareProfile | None) -> str:
        """The service's or the action's type."""

    def validate(self, kind: str, fields: Mapping[str, Any]) -> None:
        """Raises InputError unless these make a request or a goal of this type."""

    def call(self, name: str, kind: str, request: Mapping[str, Any], timeout: float) -> Any: ...

    def pursue(
        self,
        name: str,
        kind: str,
        goal: Mapping[str, Any],
        on_feedback: Callable[[Any], object],
        why_cancel: Callable[[], str],
    ) -> Any:
        """The result of a goal that succeeded."""

    def set_parameter(self, node: str, name: str, value: Any) -> Mapping[str, Any]: ...


class RosSystem(Protocol):
    """All that can be seen of it."""

    calls: Calls

    def topics(self) -> Mapping[str, Sequence[str]]: ...

    def nodes(self) -> Sequence[str]: ...

    def parameters(self, node: str, prefix: str) -> Mapping[str, Any]: ...

    def sample(self, topic: str, count: int, timeout: float) -> Sequence[Any]: ...

    def record(
        self, names: Sequence[str], seconds: float, cancelled: Callable[[], bool]
    ) -> list[Samples]: ...

    def topic(self, name: str) -> Mapping[str, Any]: ...

    def node(self, name: str) -> Mapping[str, Any]: ...

    def services(self) -> Mapping[str, Any]: ...

    def definition(self, kind: str) -> str: ...

    def log(self, level: str, node: str, text: str) -> Sequence[Any]: ...

    def diagnostics(self) -> Sequence[Mapping[str, Any]]: ...

    def controllers(self) -> Mapping[str, Any]: ...

    def frames(self) -> "FrameTree": ...

    def description(self) -> "Description | None": ...

    def image(self, topic: str) -> tuple[Image, Mapping[str, Any]]: ...

    def elements(self, signal: str) -> Sequence[str]:
        """The signal's own name, or those of its elements if it is an array."""

    def recording(
        self, names: Sequence[str]
    ) -> AbstractContextManager[Callable[[], Sequence[Series]]]:
        """Gives a function that returns what has come so far, on the robot's clock."""

    def diagnose(
        self, profile: HardwareProfile | None, seconds: float, cancelled: Callable[[], object]
    ) -> Diagnosis: ...
