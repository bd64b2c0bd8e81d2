"""What is measured of a robot."""

from typing import NamedTuple


class JointState(NamedTuple):
    """SI. What the hardware does not report is NaN."""

    position: float
    velocity: float
    effort: float
    time: float  # on the robot's clock


class SensorReading(NamedTuple):
    value: float  # in the sensor's unit
    time: float
