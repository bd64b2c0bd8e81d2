"""The physics of the joints: MuJoCo, with effort saturation, backlash and imperfect encoders."""

from collections import deque
from pathlib import Path

import mujoco
import numpy as np

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.importing import urdf
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.joint import Joint
from meta_agent_ros.sim.settings import SimJoint, SimSettings

STEP = 0.001
_DRIVE_BANDWIDTH = 80.0  # rad/s
_STIFF_CONTACT = (0.004, 1.0)
_STIFF_IMPEDANCE = (0.99, 0.999, 0.001, 0.5, 2.0)


class Arm:
    """There are no end stops, so that a limit passed shows in the true motion."""

    def __init__(self, profile: HardwareProfile, path: Path, settings: SimSettings) -> None:
        robot = urdf.read_urdf(path)
        spec, followers = urdf.rigid_body_spec(robot, path), urdf.mimics(robot, path)
        elements = {joint.get("name", ""): joint for joint in urdf.moving_joints(robot)}
        self.names = tuple(name for name in elements if name not in followers)
        for name in settings.joints:
            if name not in self.names:
                raise InputError(f"{path}: the simulator's settings name {name}, which is not here")
        self.joints = [settings.joints.get(name, SimJoint()) for name in self.names]
        for name, joint in zip(self.names, self.joints, strict=True):
            _shape_joint(spec, name, joint)
        for name in followers:
            # A mimic joint's links ride along, as if it were fixed.
            spec.delete(spec.joint(name))
        if payload := settings.payload:
            urdf.add_payload(spec, payload.link, payload.offset, payload.mass, path)
        if settings.gravity_compensation:
            spec.option.gravity = 0.0, 0.0, 0.0
        spec.option.timestep = STEP
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.noslip_iterations = 2
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._motors = np.array([self._model.joint(name).dofadr[0] for name in self.names])
        # A link's angle is its motor's plus the play, which is the next coordinate.
        self._to_links = np.zeros((len(self.names), self._model.nv))
        for row, (motor, joint) in enumerate(zip(self._motors, self.joints, strict=True)):
            self._to_links[row, motor : motor + 1 + bool(joint.backlash)] = 1.0

        limits = [profile.limits.get(name, Joint()) for name in self.names]
        rated = [urdf.number(elements[name], "limit", "effort", path) or 0 for name in self.names]
        self.max_effort = np.array(
            [r if r > 0 else own.max_effort or np.inf for r, own in zip(rated, limits, strict=True)]
        )
        self._data.qpos[self._motors] = [
            own.home() if joint.position is None else joint.position
            for joint, own in zip(self.joints, limits, strict=True)
        ]
        mujoco.mj_forward(self._model, self._data)
        self.effort: Array = np.zeros(len(self.names))
        self._noise = np.array([(j.position_noise, j.velocity_noise) for j in self.joints]).T
        self._random = np.random.default_rng(settings.seed)
        length = round(settings.delay / STEP) + 1
        self._history = deque([self.motor_state()], maxlen=length)
        self._counts = np.array([joint.encoder_count for joint in self.joints])
        self._counted = np.flatnonzero(self._counts)
        self._velocity_filters = np.array([joint.velocity_filter for joint in self.joints])
        self._reading, self._read_at = self.motor_state(), 0.0

    def step(self, efforts: Array, steps: int) -> None:
        self.effort = np.minimum(np.maximum(efforts, -self.max_effort), self.max_effort)
        self._data.qfrc_applied[self._motors] = self.effort
        for _ in range(steps):
            mujoco.mj_step(self._model, self._data)
            self._history.append(self.motor_state())

    def read_encoders(self) -> Array:
        """(2, joints): position and velocity, late, noisy and in whole counts."""
        noise: Array = self._noise * self._random.standard_normal(self._noise.shape)
        reading = self._history[0] + noise
        if len(counted := self._counted):
            count, period = self._counts[counted], self._data.time - self._read_at
            position, velocity = self._reading[:, counted]
            reading[0, counted] = np.round(reading[0, counted] / count) * count
            if period:
                change = (reading[0, counted] - position) / period - velocity
                velocity += change * period / (period + self._velocity_filters[counted])
            reading[1, counted] = velocity
            self._reading, self._read_at = reading, self._data.time
        return reading

    def save_model(self, path: Path) -> None:
        mujoco.mj_saveModel(self._model, str(path))

    def motor_state(self) -> Array:
        return np.array((self._data.qpos[self._motors], self._data.qvel[self._motors]))

    def link_state(self) -> Array:
        """(2, joints): the true position and velocity."""
        return np.array((self._to_links @ self._data.qpos, self._to_links @ self._data.qvel))

    def holding_effort(self) -> Array:
        efforts: Array = (self._data.qfrc_bias - self._data.qfrc_passive)[self._motors]
        return efforts

    def servo_effort(self, desired: Array, driven: np.ndarray, others: Array) -> Array:
        """What an ideal drive applies to follow `desired` (position, velocity, acceleration).

        The joints that are not `driven` get the efforts `others`.
        """
        error = desired[:2] - self.motor_state()
        wanted, inertial = np.zeros(self._model.nv), np.empty(self._model.nv)
        wanted[self._motors] = driven * (
            desired[2] + _DRIVE_BANDWIDTH**2 * error[0] + 2 * _DRIVE_BANDWIDTH * error[1]
        )
        if len(free := np.asarray(self._motors)[~driven]):
            # Joints on efforts give way, and a drive that took them for fixed would be unstable.
            rows = np.eye(self._model.nv)[free]
            for row in rows:
                mujoco.mj_mulM(self._model, self._data, row, row.copy())
            spare = np.clip(others, -self.max_effort, self.max_effort) - self.holding_effort()
            wanted[free] = np.linalg.solve(rows[:, free], spare[~driven] - rows @ wanted)
        mujoco.mj_mulM(self._model, self._data, inertial, wanted)
        efforts: Array = inertial[self._motors] + self.holding_effort()
        return efforts


def _shape_joint(spec: mujoco.MjSpec, name: str, settings: SimJoint) -> None:
    joint = spec.joint(name)
    joint.armature = settings.rotor_inertia
    # MuJoCo's default friction is soft, and lets a loaded joint creep.
    joint.solref_friction, joint.solimp_friction = _STIFF_CONTACT, _STIFF_IMPEDANCE
    if settings.damping is not None:
        # Newer versions hold a polynomial here, whose first term is the linear one.
        damping = np.zeros_like(joint.damping)
        damping.flat[0] = settings.damping
        joint.damping = damping
    if settings.friction is not None:
        joint.frictionloss = settings.friction
    if settings.backlash:
        spec.compiler.degree = False
        joint.parent.add_joint(
            type=joint.type,
            axis=joint.axis,
            limited=True,
            range=(-settings.backlash / 2, settings.backlash / 2),
            solref_limit=_STIFF_CONTACT,
            solimp_limit=_STIFF_IMPEDANCE,
        )
