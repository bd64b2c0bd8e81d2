"""The guard's state as lines of text, for `status` and `watch`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from meta_agent_ros.hardware.profile import HardwareProfile

_BAR = 10  # characters


def status_lines(status: Mapping[str, Any], profile: HardwareProfile) -> Iterator[str]:
    if not status["guard_heard"]:
        yield f"{profile.name}: THE GUARD IS SILENT"
        return
    state = "not ready" if status["unready"] else "ready"
    state = f"STOPPED: {status['stop_reason']}" if status["stop_reason"] else state
    yield f"{profile.name}: {state}{' (shadow mode: nothing is sent)' * status['shadow']}"
    yield from (f"  {reason}" for reason in status["unready"])
    if "joints" not in status:
        yield "\nSenders, margins and clearance come from the recorder, which is not running."
        return
    names = "controller", *profile.joints, *profile.controllers, *profile.sensors
    width = max(map(len, names)) + 2
    yield f"\n{'controller':{width}}{'state':9}sender"
    for name, each in status["controllers"].items():
        yield f"{name:{width}}{'moving' if each['moving'] else 'idle':9}{each['sender'] or '-'}"
        yield from [f"{'':{width}}{each['change']}"] if each["change"] else ()
    if profile.joints:
        yield f"\n{'left of':{width}}{'range':23}{'velocity limit':23}effort limit"
    for name, joint in profile.limits.items():
        if name not in status["joints"]:
            yield f"{name:{width}}no state"
            continue
        half = ((joint.max_position or 0) - (joint.min_position or 0)) / 2
        limits = half, joint.max_velocity, joint.max_effort
        units = joint.unit(), joint.unit("velocity"), joint.unit("effort")
        cells = map(_margin, status["joints"][name]["margins"], limits, units)
        yield f"{name:{width}}" + "".join(f"{cell:23}" for cell in cells).rstrip()
    yield ""
    for name, sensor in profile.sensors.items():
        value, ends = status["sensors"].get(name), {"min": sensor.min, "max": sensor.max}
        allowed = ", ".join(f"{key} {end:g}" for key, end in ends.items() if end is not None)
        reading = "no reading" if value is None else f"{value:.4g} {sensor.unit}"
        yield f"{name:{width}}{reading}{f' ({allowed})' if allowed else ''}"
    if nearest := status["clearance"]:
        between = " and ".join(nearest["between"])
        yield f"{'clearance':{width}}{nearest['metres'] * 1000:.0f} mm, between {between}"
    if status["gains_on_trial"]:
        yield f"gains are on trial for {', '.join(status['gains_on_trial'])}"


def _margin(left: float, limit: float | None, unit: str) -> str:
    if math.isnan(left):
        return "-"
    filled = round(_BAR * min(max(left / limit, 0), 1)) if limit else _BAR
    bar = "PAST IT".ljust(_BAR) if left < 0 else "█" * filled + "░" * (_BAR - filled)
    return f"{bar} {left:.3g} {unit}"
