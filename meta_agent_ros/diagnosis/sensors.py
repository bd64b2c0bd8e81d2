"""A sensor outside its range: one bad sample, a jump, a trend, noise, or two publishers."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from meta_agent_ros.diagnosis.finding import Finding, listed
from meta_agent_ros.diagnosis.window import Window, stretches
from meta_agent_ros.hardware.motion.messages import reading_of
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.sensor import Sensor
from meta_agent_ros.recordings.heard import Heard

_RECENT = 5  # samples
_GLITCH = 2  # samples at most
_STANDS_OUT = 6  # standard deviations of the noise
_REMEDIES = {
    "sensor_glitch": "look at its wiring and its driver, or filter it; what it measures is sound",
    "sensor_jump": "the record cannot tell a sudden change from a failed sensor: check it by hand",
    "sensor_trend": "the reading is real: remove what drives it before you reset",
    "sensor_at_limit": "see why it is so near its limit; filter it if the noise is to blame",
}


def readings(window: Window, sensor: Sensor) -> tuple[Array, Array]:
    heard = window.on(sensor.topic)
    values = [reading_of(each.message, sensor.field, 0.0).value for each in heard]
    return np.array([each.time for each in heard]), np.array(values)


def sensor_findings(window: Window) -> Iterator[Finding]:
    for name, sensor in window.profile.sensors.items() if window.profile else ():
        time, values = readings(window, sensor)
        if (invalid := np.isnan(values)).any():
            cause = f"{invalid.sum()} of its {len(values)} readings of {sensor.field} are no number"
            remedy = "check the sensor, its driver, and its field in the profile"
            yield Finding("sensor_invalid", name, cause, remedy).during(*time[invalid][[0, -1]])
        time, values = time[~invalid], values[~invalid]
        if len(time) and len(senders := window.senders(window.resolve(sensor.topic))) > 1:
            cause = f"{listed(senders)} all publish on {sensor.topic}, which reads from"
            cause += f" {values.min():.4g} to {values.max():.4g} {sensor.unit}"
            remedy = "give each a topic of its own; any one of them may be the true reading"
            if _take_turns(window.on(sensor.topic)):
                yield Finding("sensor_rivals", name, cause, remedy).during(time[0], time[-1])
                continue
        for sign, limit in (1, sensor.max), (-1, sensor.min):
            for first, last in stretches(sign * (values - limit) > 0) if limit is not None else ():
                kind, how = _course(time, values, first, last, sensor.unit)
                cause = f"it read {values[first]:.4g} {sensor.unit}, past its limit of {limit:g}"
                found = Finding(kind, name, f"{cause}: {how}", _REMEDIES[kind])
                yield found.during(time[first], time[last])


def _take_turns(heard: list[Heard]) -> bool:
    """A driver that was restarted is another sender too, but only once."""
    return sum(one.sender != other.sender for one, other in pairwise(heard)) > 1


def _course(time: Array, values: Array, first: int, last: int, unit: str) -> tuple[str, str]:
    if first < 2:
        return "sensor_at_limit", "it was already there when the record began"
    before, recent = values[:first], float(np.median(values[max(first - _RECENT, 0) : first]))
    noise = float(np.median(np.abs(np.diff(before) - np.median(np.diff(before))))) * 1.05
    leap, drift = values[first] - recent, recent - float(np.median(before[:_RECENT]))
    if abs(leap) > max(_STANDS_OUT * noise, abs(drift)):
        if last - first < _GLITCH and last < len(values) - 1:
            count = "a single bad sample" if last == first else "two bad samples"
            return (
                "sensor_glitch",
                f"{count}, between {values[first - 1]:.4g} and {values[last + 1]:.4g}",
            )
        return "sensor_jump", f"it jumped from {recent:.4g} at once, for {last - first + 1} samples"
    if abs(drift) > 3 * noise and drift * (values[first] - before[0]) > 0:
        began = np.flatnonzero((before - (recent - drift)) / drift < 0.1)[-1]
        way, seconds = "rose" if drift > 0 else "fell", time[first] - time[began]
        return (
            "sensor_trend",
            f"a trend. It {way} from {before[began]:.4g} {unit} in {seconds:.2g} s",
        )
    return "sensor_at_limit", f"it stood at {recent:.4g}, with noise of {noise:.2g} {unit}"
