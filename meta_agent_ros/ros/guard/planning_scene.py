"""Follows MoveIt's planning scene in the checker, on a thread of its own."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from queue import SimpleQueue
from typing import Any

from rclpy.serialization import deserialize_message

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.checks.space.room import RoomBuilder
from meta_agent_ros.hardware.geometry.hulls import Hull, decomposed
from meta_agent_ros.hardware.geometry.planning_scene import PlanningScene
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.control_types import planning_scene_classes
from meta_agent_ros.ros.guard.remote import RemoteGuard
from meta_agent_ros.ros.runtime import steady_timer

_LOOK_PERIOD = 0.1
_ASK_PERIOD = 2.0
_ANSWERS = 2  # from a new publisher: it may have found us only after the first
_DEPTH = 1000  # a change that is dropped would never come again


class SceneFollower:
    """The topic gives changes, and the service gives what came before them."""

    def __init__(self, profile: HardwareProfile, guard: RemoteGuard) -> None:
        assert profile.collision and profile.collision.planning_scene and guard.judge.body
        self._kind, self._service = planning_scene_classes()
        self._source, self._guard = profile.collision.planning_scene, guard
        self._builder, self._scene = RoomBuilder(profile, guard.judge.body), PlanningScene()
        self._inbox: SimpleQueue[list[Any]] = SimpleQueue()
        self._cutter = ThreadPoolExecutor(1, "meshes")
        self._cuts: dict[bytes, Future[Hull]] = {}
        self._publishers: set[bytes] = set()
        self._request: Any = None
        self._since_asking: list[bytes] = []
        self._asked_at, self._answers_wanted = 0.0, _ANSWERS

    def start(self, node: Any) -> None:
        self._node, self._client = node, node.create_client(self._service, self._source.service)
        self._topic = node.create_subscription(
            self._kind, self._source.topic, self._hear, _DEPTH, raw=True
        )
        steady_timer(node, _LOOK_PERIOD, self._look)
        threading.Thread(target=self._follow, name="planning scene", daemon=True).start()

    def _hear(self, content: bytes) -> None:
        if self._request:
            self._since_asking.append(content)
        self._inbox.put([content])

    def _look(self) -> None:
        infos = self._node.get_publishers_info_by_topic(self._topic.topic_name)
        known, self._publishers = self._publishers, {bytes(info.endpoint_gid) for info in infos}
        if self._publishers - known:
            self._asked_at, self._answers_wanted = 0.0, _ANSWERS
        if time.monotonic() < self._asked_at + _ASK_PERIOD:
            return
        if self._request:
            self._client.remove_pending_request(self._request)
        self._request, self._since_asking = None, []
        is_wanted = self._answers_wanted > 0 or not self._scene.is_whole
        if is_wanted and self._topic.get_publisher_count() and self._client.service_is_ready():
            self._asked_at = time.monotonic()
            self._request = self._client.call_async(self._service.Request())
            self._request.add_done_callback(self._take_answer)

    def _take_answer(self, request: Any) -> None:
        """What was heard meanwhile may be newer, so it is taken again."""
        if request is self._request:
            self._request, self._answers_wanted = None, self._answers_wanted - 1
            self._inbox.put([request.result().scene, *self._since_asking])

    def _follow(self) -> None:
        while True:
            batches, before = [self._inbox.get()], self._scene
            while not self._inbox.empty():
                batches.append(self._inbox.get())
            try:
                self._take([message for batch in batches for message in batch])
                # An empty batch says that a mesh has been cut.
                if self._scene != before or not all(batches):
                    self._build(before)
            except Exception as error:
                cause = error if isinstance(error, InputError) else repr(error)
                self._guard.offer_room(None, f"the planning scene cannot be used: {cause}")

    def _take(self, messages: list[Any]) -> None:
        """If one cannot be unpacked, the whole is asked for again."""
        scene = self._scene
        try:
            for each in messages:
                is_packed = isinstance(each, bytes)
                scene = scene.after(deserialize_message(each, self._kind) if is_packed else each)
        except Exception:
            scene = PlanningScene()
            raise
        finally:
            self._scene = scene

    def _build(self, before: PlanningScene) -> None:
        if not self._scene.is_whole:
            raise InputError(f"only changes to it are known, until {self._source.service} answers")
        if self._scene.has_octomap and not before.has_octomap:
            self._node.get_logger().warning("the planning scene's octomap is NOT checked")
        used: dict[bytes, Future[Hull]] = {}
        try:
            room = self._builder.build(self._scene, partial(self._wrap, used))
        finally:
            for key in self._cuts.keys() - used.keys():
                self._cuts.pop(key).cancel()
        self._guard.offer_room(room)

    def _wrap(self, used: dict[bytes, Future[Hull]], triangles: Array) -> Hull:
        """Cutting a mesh takes seconds, so one hull round all of it stands in until then."""
        if (key := triangles.tobytes()) not in self._cuts:
            self._cuts[key] = self._cutter.submit(decomposed, triangles)
            self._cuts[key].add_done_callback(lambda _: self._inbox.put([]))
        cut = used[key] = self._cuts[key]
        return cut.result() if cut.done() and not cut.exception() else Hull.around(triangles)
