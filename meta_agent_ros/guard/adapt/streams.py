"""What `adapt` does for each kind of streamed controller."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from meta_agent_ros.guard.adapt.base_stream import BaseSmoother
from meta_agent_ros.guard.adapt.joint_streams import PositionSmoother, VelocitySmoother
from meta_agent_ros.guard.adapt.smoother import Smoother
from meta_agent_ros.guard.ports.base import BasePort
from meta_agent_ros.guard.ports.effort import EffortPort
from meta_agent_ros.guard.ports.port import Port
from meta_agent_ros.guard.ports.position import PositionPort
from meta_agent_ros.guard.ports.stream import StreamPort
from meta_agent_ros.guard.ports.velocity import VelocityPort
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import Cause, Finding, Verdict, adapted

_EFFORT_SHARE = 0.999  # of the limit, against rounding on the way to the drive


def smoother_for(port: Port, safety: Safety) -> Smoother | None:
    controller = port.controller
    if isinstance(port, PositionPort) and controller.goes_on_to_target:
        return PositionSmoother(port, safety)
    if isinstance(port, BasePort) and controller.adapt:
        return BaseSmoother(port, safety)
    if isinstance(port, VelocityPort) and controller.adapt:
        return VelocitySmoother(port, safety)
    return None


def clipped_efforts(port: EffortPort, values: Sequence[float]) -> tuple[list[float], list[Finding]]:
    """Efforts close someone else's loop, so they are never delayed or smoothed."""
    low, high = port.effort_range()
    over = (values < low) | (values > high)
    sent = np.where(over, np.clip(values, low, high) * _EFFORT_SHARE, values)
    change = f"the effort of {', '.join(compress(port.axes, over))} is clipped"
    return sent.tolist(), [adapted(Cause.RANGE, change, port.axes, sent - values)] * int(over.any())


def would_adapt(port: StreamPort, verdict: Verdict) -> bool:
    """With `adapt`, a command that has these findings would be taken."""
    found = {finding.quantity for finding in verdict.violations}
    if port.controller.adapt:
        return False
    return found == {"effort"} if port.controller.kind == "effort" else "state_age" not in found
