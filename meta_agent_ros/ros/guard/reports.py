"""What the guard tells the graph: verdicts, its status and diagnostics."""

import math
import time
from collections.abc import Iterator
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

import meta_agent_ros.msg as msg
from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.stop.latch_file import LatchFile
from meta_agent_ros.ros.convert import time_message, verdict_message
from meta_agent_ros.ros.guard.recorder_link import RecorderLink
from meta_agent_ros.ros.runtime import LATCHED
from meta_agent_ros.validation.verdict import OUTCOMES, Response, Verdict

# A stream's verdicts go out when they change, and otherwise no more often than this.
_REJECTION_PERIOD = 0.02  # of interventions too
_ACCEPTANCE_PERIOD = 1.0
_LOG_PERIOD = 1.0
FAILURE_KEY = "controller failure"  # among the diagnostics' values


class Reports:
    def __init__(
        self, node: Any, guard: Guard, latch_file: LatchFile, recorder: RecorderLink
    ) -> None:
        self.recorder = recorder
        self._latch_file = latch_file
        self._node = node
        self._guard = guard
        self._profile_hash = guard.profile.hash
        self._verdicts = node.create_publisher(msg.Verdict, "guard/verdicts", 100)
        self._status = node.create_publisher(msg.GuardStatus, "guard/status", LATCHED)
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._last_status: object = None
        self._last_stream: dict[str, tuple[object, float]] = {}
        self._logged_at = -math.inf
        self._unready = [("", "starting")]
        self._warned: set[str] = set()
        self._counts = dict.fromkeys(OUTCOMES, 0)

    def message(self, controller: str, verdict: Verdict) -> Any:
        return verdict_message(verdict, controller, self._guard.clock(), self._guard.shadow)

    def verdict(self, controller: str, verdict: Verdict) -> Any:
        """Publish a verdict, and return its message."""
        self._counts[verdict.outcome] += 1
        self._verdicts.publish(message := self.message(controller, verdict))
        if verdict.response is not Response.CONTINUE and (
            not controller or time.monotonic() - self._logged_at > _LOG_PERIOD
        ):
            self._logged_at = time.monotonic()
            self._node.get_logger().warning(message.message)
        self.status()
        return message

    def stream_verdict(self, controller: str, verdict: Verdict) -> None:
        now, outcome = time.monotonic(), verdict.outcome
        kind = outcome, verdict.response, [each.cause for each in verdict.interventions]
        last_kind, told_at = self._last_stream.get(controller, (None, -math.inf))
        period = _ACCEPTANCE_PERIOD if outcome == "accepted" else _REJECTION_PERIOD
        if kind == last_kind and now - told_at < period:
            self._counts[outcome] += 1
        else:
            self._last_stream[controller] = kind, now
            self.verdict(controller, verdict)

    def status(self, even_if_unchanged: bool = False) -> None:
        guard = self._guard
        if even_if_unchanged:
            self._unready = guard.unready_by_controller()
        reason, moving = guard.supervisor.stop_reason, guard.supervisor.moving()
        if reason:
            moving = list(dict.fromkeys(moving + guard.supervisor.seen_moving()))
        status = reason, moving, list(guard.leases.held)
        if even_if_unchanged or status != self._last_status:
            self._last_status = status
            self._status.publish(
                msg.GuardStatus(
                    profile_hash=self._profile_hash,
                    shadow=guard.shadow,
                    unready=[reason for _, reason in self._unready],
                    unready_controllers=[name for name, _ in self._unready],
                    stop_reason=status[0],
                    moving=status[1],
                    leased=status[2],
                )
            )

    def diagnostics(self) -> None:
        warnings, stop_reason = list(self._warnings()), self._guard.supervisor.stop_reason
        level = DiagnosticStatus.WARN if warnings else DiagnosticStatus.OK
        said = [f"stopped: {stop_reason}", *warnings] if stop_reason else warnings
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if stop_reason else level,
            name=self._node.get_fully_qualified_name(),
            hardware_id=self._guard.profile.name,
            message="; ".join(said) or "ready",
            values=[KeyValue(key=key, value=str(count)) for key, count in self._counts.items()],
        )
        status.values += [KeyValue(key=FAILURE_KEY, value=each) for each in self._guard.failures()]
        array = DiagnosticArray(status=[status])
        array.header.stamp = time_message(self._guard.clock())
        self._diagnostics.publish(array)

    def _warnings(self) -> Iterator[str]:
        guard = self._guard
        lasting = {verdict.message for verdict in guard.unusable.values()}
        if guard.shadow:
            lasting.add("shadow mode: commands are judged, and nothing is sent or stopped")
        else:
            lasting.update(self._other_publishers())
        if guard.body and not guard.body.has_inertia:
            lasting.add("the URDF gives no inertias, so torques are not checked")
        if self._latch_file.trouble:
            lasting.add(self._latch_file.trouble)
        lasting.update(self.recorder.troubles())
        if guard.robot_state.joints.faults:
            lasting.update(self._state_publishers())
        for warning in lasting - self._warned:
            self._node.get_logger().warning(warning)
        self._warned = lasting
        yield from sorted(lasting)
        yield from dict.fromkeys([*(reason for _, reason in self._unready), *guard.failures()])
        yield from (finding.message for finding in guard.supervisor.breaches.present)

    def _state_publishers(self) -> Iterator[str]:
        for name in self._guard.profile.safety.joint_states:
            infos = self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(name))
            if len(infos) > 1:
                nodes = " and ".join(sorted(info.node_name for info in infos))
                yield f"a false joint state came on {name}, which {nodes} publish"

    def _other_publishers(self) -> Iterator[str]:
        for controller in self._guard.profile.controllers.values():
            topic = self._node.resolve_topic_name(controller.topic)
            own, infos = self._node.get_name(), self._node.get_publishers_info_by_topic(topic)
            names = [info.node_name for info in infos if info.node_name != f"{own}_backup"]
            if len(names) > 1:
                others = ", ".join(sorted(set(names) - {own, f"{own}_sender"}) or [own])
                yield f"{others} also publishes on {topic}, around the guard"
