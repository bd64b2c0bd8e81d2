"""A differential base on a floor with obstacles, with a laser scanner."""

import math
from collections import deque

import mujoco
import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.space import Base, Scanner
from meta_agent_ros.sim.settings import SimSettings
from meta_agent_ros.sim.truth import ACCELERATION_SPAN

STEP = 0.01
RAYS = 360
RANGE_MIN = 0.02
COMMAND_TIMEOUT = 0.5  # as diff_drive_controller's
_DRIVE_LAG = 0.02
_DEFAULT_RADIUS = 0.2


class MobileBase:
    """One rigid body in the plane, whose wheels never slip."""

    def __init__(self, base: Base, settings: SimSettings) -> None:
        spec = mujoco.MjSpec()
        spec.option.timestep = STEP
        for obstacle in settings.obstacles:
            low, high = np.array(obstacle.min), np.array(obstacle.max)
            half, centre = [*np.abs(high - low) / 2, 1.0], [*(high + low) / 2, 0.0]
            spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=half, pos=centre)
        body = spec.worldbody.add_body()
        for axis in [1, 0, 0], [0, 1, 0]:
            body.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis)
        body.add_joint(type=mujoco.mjtJoint.mjJNT_HINGE, axis=[0, 0, 1])
        size = [base.radius or _DEFAULT_RADIUS, 0.1, 0]
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=size, mass=10.0)
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._inertia = np.array([10.0, 10.0, self._model.body_inertia[1].max()])
        self._scanner = base.scanner or Scanner()
        self._command, self._commanded_at = (0.0, 0.0), -math.inf
        self._recent = deque[Array](maxlen=round(ACCELERATION_SPAN / STEP) + 1)
        self.forget_motion()
        mujoco.mj_forward(self._model, self._data)

    def forget_motion(self) -> None:
        self.collided = False
        self.peak_velocity, self.peak_acceleration = np.zeros((2, 2))

    @property
    def pose(self) -> Array:
        """x, y and heading."""
        return np.array(self._data.qpos)

    @property
    def velocity(self) -> Array:
        """Forward speed and rate of turn."""
        (vx, vy, turn), heading = self._data.qvel, self._data.qpos[2]
        return np.array([vx * math.cos(heading) + vy * math.sin(heading), turn])

    def command(self, speed: float, turn: float) -> None:
        if math.isfinite(speed + turn):
            self._command, self._commanded_at = (speed, turn), self._data.time

    def advance_to(self, time: float) -> None:
        data = self._data
        while data.time + STEP / 2 < time:
            recent = data.time - self._commanded_at < COMMAND_TIMEOUT
            (speed, turn), heading = self._command if recent else (0.0, 0.0), data.qpos[2]
            wanted = np.array([speed * math.cos(heading), speed * math.sin(heading), turn])
            data.qfrc_applied = self._inertia * (wanted - data.qvel) / _DRIVE_LAG
            mujoco.mj_step(self._model, data)
            self.collided |= data.ncon > 0
            self.peak_velocity = np.maximum(self.peak_velocity, np.abs(self.velocity))
            self._recent.append(self.velocity)
            change = np.abs(self._recent[-1] - self._recent[0]) / ACCELERATION_SPAN
            self.peak_acceleration = np.maximum(self.peak_acceleration, change)

    def scan(self) -> Array:
        """RAYS ranges, anticlockwise from straight behind the scanner."""
        x, y, heading = self._data.qpos
        place = complex(x, y) + complex(self._scanner.x, self._scanner.y) * np.exp(1j * heading)
        origin, hit = np.array([place.real, place.imag, 0.0]), np.zeros(1, np.int32)
        angles = np.linspace(-np.pi, np.pi, RAYS, endpoint=False)
        bearings = heading + self._scanner.yaw + (-angles if self._scanner.upside_down else angles)
        rays = np.column_stack([np.cos(bearings), np.sin(bearings), 0 * bearings])
        ranges = np.array(
            [mujoco.mj_ray(self._model, self._data, origin, ray, None, 1, 1, hit) for ray in rays]
        )
        return np.where(ranges < 0, np.inf, ranges)
