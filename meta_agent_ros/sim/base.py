"""A base on a floor with obstacles, with laser scanners."""

import cmath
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
        if base.footprint:
            corners = [(*corner, z) for corner in base.footprint for z in (-0.1, 0.1)]
            spec.add_mesh(name="footprint", uservert=np.ravel(corners))
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="footprint", mass=0)
            body.explicitinertial, body.ipos = True, [0, 0, 0]
            body.mass, body.inertia = 10.0, [1, 1, 1]
        else:
            size = [base.radius or _DEFAULT_RADIUS, 0.1, 0]
            body.add_geom(type=mujoco.mjtGeom.mjGEOM_CYLINDER, size=size, mass=10.0)
        self._axes = len(base.axes)
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._inertia = np.array([10.0, 10.0, self._model.body_inertia[1].max()])
        self._scanner = base.scanner or Scanner()
        self._command, self._commanded_at = (0.0, 0.0, 0.0), -math.inf
        self._recent = deque[Array](maxlen=round(ACCELERATION_SPAN / STEP) + 1)
        self.forget_motion()
        mujoco.mj_forward(self._model, self._data)

    def forget_motion(self) -> None:
        self.collided = False
        self.peak_velocity, self.peak_acceleration = np.zeros((2, self._axes))

    @property
    def pose(self) -> Array:
        """x, y and heading."""
        return np.array(self._data.qpos)

    @property
    def velocity(self) -> Array:
        """Forward speed and rate of turn, and the sideways speed of a base that has one."""
        (vx, vy, turn), heading = self._data.qvel, self._data.qpos[2]
        own = complex(vx, vy) * cmath.exp(-1j * heading)
        return np.array([own.real, turn, own.imag][: self._axes])

    def command(self, speed: float, turn: float, sideways: float = 0.0) -> None:
        if math.isfinite(speed + turn + sideways):
            self._command, self._commanded_at = (speed, turn, sideways), self._data.time

    def advance_to(self, time: float) -> None:
        data = self._data
        while data.time + STEP / 2 < time:
            recent = data.time - self._commanded_at < COMMAND_TIMEOUT
            speed, turn, sideways = self._command if recent else (0.0, 0.0, 0.0)
            travel = complex(speed, sideways) * cmath.exp(1j * data.qpos[2])
            wanted = np.array([travel.real, travel.imag, turn])
            data.qfrc_applied = self._inertia * (wanted - data.qvel) / _DRIVE_LAG
            mujoco.mj_step(self._model, data)
            self.collided |= data.ncon > 0
            self.peak_velocity = np.maximum(self.peak_velocity, np.abs(self.velocity))
            self._recent.append(self.velocity)
            change = np.abs(self._recent[-1] - self._recent[0]) / ACCELERATION_SPAN
            self.peak_acceleration = np.maximum(self.peak_acceleration, change)

    def scan(self, scanner: Scanner | None = None) -> Array:
        """RAYS ranges, anticlockwise from straight behind the scanner."""
        scanner, (x, y, heading) = scanner or self._scanner, self._data.qpos
        place = complex(x, y) + complex(scanner.x, scanner.y) * np.exp(1j * heading)
        origin, hit = np.array([place.real, place.imag, 0.0]), np.zeros(1, np.int32)
        angles = np.linspace(-np.pi, np.pi, RAYS, endpoint=False)
        bearings = heading + scanner.yaw + (-angles if scanner.upside_down else angles)
        rays = np.column_stack([np.cos(bearings), np.sin(bearings), 0 * bearings])
        ranges = np.array(
            [mujoco.mj_ray(self._model, self._data, origin, ray, None, 1, 1, hit) for ray in rays]
        )
        return np.where(ranges < 0, np.inf, ranges)
