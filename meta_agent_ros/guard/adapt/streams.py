"""What `adapt` does for each kind of streamed controller."""

from collections.abc import Sequence

import numpy as np

from meta_agent_ros.guard.adapt.base_stream import BaseSmoother
from meta_agent_ros.guard.adapt.joint_streams import PositionSmoother, VelocitySmoother
from meta_agent_ros.guard.adapt.smoother import Smoother
from meta_agent_ros.guard.channels.base import BaseStream
from meta_agent_ros.guard.channels.channel import Channel
from meta_agent_ros.guard.channels.position import PositionStream
from meta_agent_ros.guard.channels.stream import StreamChannel
from meta_agent_ros.guard.channels.velocity import VelocityStream
from meta_agent_ros.hardware.profile import Safety
from meta_agent_ros.validation.verdict import Verdict

_EFFORT_SHARE = 0.999  # of the limit, against rounding on the way to the drive


def smoother_for(channel: Channel, safety: Safety) -> Smoother | None:
    controller = channel.controller
    if isinstance(channel, PositionStream) and controller.goes_on_to_target:
        return PositionSmoother(channel, safety)
    if isinstance(channel, BaseStream) and controller.adapt:
        return BaseSmoother(channel, safety)
    if isinstance(channel, VelocityStream) and controller.adapt:
        return VelocitySmoother(channel, safety)
    return None


def clipped_efforts(
    channel: StreamChannel, values: Sequence[float]
) -> tuple[list[float], list[str]]:
    """Efforts close someone else's loop, so they are never delayed or smoothed."""
    most = channel.limits.effort
    over = np.abs(values) > most
    changes = [f"the effort of {name} is clipped" for name in np.array(channel.axes)[over]]
    return np.where(over, np.copysign(most * _EFFORT_SHARE, values), values).tolist(), changes


def would_adapt(channel: StreamChannel, verdict: Verdict) -> bool:
    """With `adapt`, a command that has these findings would be taken."""
    found = {finding.quantity for finding in verdict.violations}
    if channel.controller.adapt:
        return False
    return found == {"effort"} if channel.controller.kind == "effort" else "state_age" not in found
