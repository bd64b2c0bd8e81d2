"""`guard/markers`: the shapes, the zones and the last rejected path, for RViz or Foxglove."""

import math
import threading
import time
from collections.abc import Callable
from typing import Any

from geometry_msgs.msg import Point
from visualization_msgs.msg import Marker, MarkerArray

from meta_agent_ros.guard import drawing
from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.run import Run
from meta_agent_ros.hardware.importing.urdf import root_link
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.runtime import LATCHED, steady_timer
from meta_agent_ros.validation.verdict import RejectionError

_PERIOD = 0.5
_LINE_WIDTH = 0.005
_REST = 20  # times as long as drawing took, so that it costs the checks little


class Markers:
    """Nothing is drawn until someone listens."""

    def __init__(
        self,
        node: Any,
        profile: HardwareProfile,
        body: Body,
        offload: Callable[[Callable[[], None]], object],
    ) -> None:
        self._profile, self._body, self._offload = profile, body, offload
        self._root = root_link(body.robot)
        self._publisher = node.create_publisher(MarkerArray, "guard/markers", LATCHED)
        self._fixed: list[Any] | None = None
        self._rejected: Run | None = None
        self._is_outdated, self._due = True, 0.0
        steady_timer(node, _PERIOD, self._look)

    def note(self, run: Run) -> None:
        if run.curve and not run.verdict.accepted:
            self._rejected, self._is_outdated = run, True

    def _look(self) -> None:
        is_due = self._is_outdated and time.monotonic() > self._due
        if is_due and self._publisher.get_subscription_count():
            self._is_outdated = False
            try:
                self._offload(self._draw)  # the body's state belongs to the judging thread
            except RejectionError:
                self._is_outdated = True

    def _draw(self) -> None:
        profile, body, began = self._profile, self._body, time.monotonic()
        self._due = math.inf
        drawn = self._rejected and drawing.drawing_of(profile, body, self._rejected)
        threading.Thread(target=self._publish, args=(drawn, began), daemon=True).start()

    def _publish(self, drawn: drawing.Drawing | None, began: float) -> None:
        profile, body = self._profile, self._body
        if self._fixed is None:
            self._fixed = self._solids("zones", list(drawing.room(profile, body)))
            self._fixed += self._solids("shapes", list(drawing.link_shapes(profile, body)))
        markers = list(self._fixed)
        if drawn:
            line = self._marker("rejected path", Marker.LINE_STRIP, drawn.path, drawing.PATH)
            line.scale.x = _LINE_WIDTH
            markers += [line, *self._solids("rejected pose", drawn.solids)]
        self._publisher.publish(MarkerArray(markers=markers))
        self._due = began + _REST * (time.monotonic() - began)

    def _solids(self, namespace: str, solids: list[drawing.Solid]) -> list[Any]:
        markers = []
        for index, solid in enumerate(solids):
            marker = self._marker(namespace, Marker.TRIANGLE_LIST, solid.triangles(), solid.colour)
            marker.id, marker.text, marker.frame_locked = index, solid.name, True
            marker.header.frame_id = solid.frame or self._root
            markers.append(marker)
        return markers

    def _marker(self, namespace: str, kind: int, points: Array, colour: drawing.Colour) -> Any:
        marker = Marker(ns=namespace, type=kind)
        marker.header.frame_id = self._root
        marker.points = [Point(x=x, y=y, z=z) for x, y, z in points.reshape(-1, 3).tolist()]
        marker.scale.x = marker.scale.y = marker.scale.z = 1.0
        marker.color.r, marker.color.g, marker.color.b, marker.color.a = colour
        return marker
