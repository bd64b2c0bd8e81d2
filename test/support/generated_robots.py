"""Seeded robots as a stranger would bring them, and a model of each that the guard never sees."""

import itertools
from dataclasses import dataclass

import mujoco
import numpy as np
import yaml

from meta_agent_ros.hardware.importing.draft_text import profile_text
from meta_agent_ros.hardware.importing.importer import import_profile
from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings

TYPES = {
    "trajectory": "joint_trajectory_controller/JointTrajectoryController",
    "position": "position_controllers/JointGroupPositionController",
    "velocity": "velocity_controllers/JointGroupVelocityController",
    "effort": "effort_controllers/JointGroupEffortController",
    "gripper": "position_controllers/GripperActionController",
}
STREAMED = "position", "velocity", "effort"
AXES = "1 0 0", "0 1 0", "0 0 1"
HOLD_BANDWIDTHS = 12.0, 20.0  # rad/s: over DDS, and in the control loop
WIDTH = 0.04  # of a link


@dataclass
class Joint:
    name: str
    kind: str
    axis: str
    parent: str
    offset: str  # from its parent's origin
    length: float
    mass: float
    reach: float  # its range is this far each way
    velocity: float
    acceleration: float | None
    jerk: float | None
    effort: float = 0.0  # as exporters write one that they do not know
    rotor: float = 0.0  # its motor's inertia as felt at the joint, which no URDF states

    def urdf(self):
        inertia = self.mass * (self.length**2 + WIDTH**2) / 12
        middle = f'<origin xyz="{self.length / 2} 0 0"/>'
        return f"""
<link name="{self.name}_link">
  <inertial>{middle}<mass value="{self.mass}"/>
    <inertia ixx="{inertia}" iyy="{inertia}" izz="{inertia}" ixy="0" ixz="0" iyz="0"/></inertial>
  <collision>{middle}<geometry><box size="{self.length - 0.16} {WIDTH} {WIDTH}"/></geometry>
  </collision></link>
<joint name="{self.name}" type="{self.kind}"><origin xyz="{self.offset}"/><axis xyz="{self.axis}"/>
  <parent link="{self.parent}"/><child link="{self.name}_link"/>
  <limit lower="{-self.reach}" upper="{self.reach}" effort="{self.effort}"
    velocity="{self.velocity}"/></joint>"""


def _obstacle(name, size, at):
    size, at = (" ".join(map(str, values)) for values in (size, at))
    return f"""
<link name="{name}"><collision><geometry><box size="{size}"/></geometry></collision></link>
<joint name="{name}_weld" type="fixed"><origin xyz="{at}"/>
  <parent link="ground"/><child link="{name}"/></joint>"""


def urdf_of(joints, obstacles):
    parts = [joint.urdf() for joint in joints] + [_obstacle(*each) for each in obstacles]
    return f'<robot name="generated"><link name="ground"/>{"".join(parts)}</robot>'


class Oracle:
    """MuJoCo's own reading of the URDF, with its own contact detection."""

    def __init__(self, joints, obstacles, has_gravity=True):
        self._rotors = np.array([joint.rotor for joint in joints])
        self._model = model = mujoco.MjModel.from_xml_string(urdf_of(joints, obstacles))
        self._data = mujoco.MjData(model)
        self._columns = [int(model.joint(joint.name).qposadr[0]) for joint in joints]
        model.opt.gravity *= has_gravity
        bodies = model.geom_bodyid
        pairs = itertools.combinations(range(model.ngeom), 2)
        self._pairs = [(a, b) for a, b in pairs if bodies[a] != bodies[b]]

    def gap(self, position):
        self._data.qpos[self._columns] = position
        mujoco.mj_kinematics(self._model, self._data)
        measure = mujoco.mj_geomDistance
        gaps = (measure(self._model, self._data, a, b, 0.1, None) for a, b in self._pairs)
        return min(gaps, default=0.1)

    def efforts(self, position, velocity, acceleration):
        model, data, efforts = self._model, self._data, np.empty(len(self._columns))
        for table, row in (data.qpos, position), (data.qvel, velocity), (data.qacc, acceleration):
            table[self._columns] = row
        for step in mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel:
            step(model, data)
        mujoco.mj_rne(model, data, 1, efforts)
        return efforts[self._columns] + self._rotors * acceleration

    def inertia(self, position):
        rest = 0 * position
        still = self.efforts(position, rest, rest)
        return np.array([self.efforts(position, rest, row) - still for row in np.eye(len(rest))])


class GeneratedRobot:
    """One or two chains, of up to seven joints in all, shared out among up to three controllers."""

    def __init__(self, chance, folder):
        self.chance = chance
        self.joints = joints = self._joints()
        self.names = [joint.name for joint in joints]
        self.reach = np.array([np.inf if j.kind == "continuous" else j.reach for j in joints])
        self.scale = np.array([0.1 if j.kind == "prismatic" else 1.0 for j in joints])
        self.velocity = np.array([joint.velocity for joint in joints])
        self.acceleration = np.array([joint.acceleration or np.inf for joint in joints])
        self.jerk = np.array([joint.jerk or np.inf for joint in joints])
        self.groups = self._groups()
        self.on_efforts = [i for kind, own in self.groups.values() if kind == "effort" for i in own]
        self.obstacles = self._obstacles()
        self._add_rotors()
        self._size_motors()
        self.effort = np.array([joint.effort or np.inf for joint in joints])
        self.is_compensated = chance.random() < 0.3
        self.is_protected = chance.random() < 0.7  # by GuardedControllers
        self.oracle = Oracle(joints, self.obstacles)
        self.felt = Oracle(joints, (), has_gravity=not self.is_compensated)  # by the controllers
        self.start = self._free_pose()
        self.robot = self._imported(folder)

    def pose(self):
        return self.chance.uniform(-0.8, 0.8, len(self.joints)) * [j.reach for j in self.joints]

    def _joints(self):
        chance, joints, count = self.chance, [], self.chance.integers(1, 8)
        second_chain = chance.integers(1, count) if count > 1 and chance.random() < 0.25 else 0
        for index in range(count):
            kind = chance.choice(["revolute", "prismatic", "continuous"], p=[0.7, 0.2, 0.1])
            slides, is_first = kind == "prismatic", index in (0, second_chain)
            velocity = chance.uniform(0.3, 1.0) if slides else chance.uniform(1.0, 3.0)
            acceleration = velocity * chance.uniform(1.5, 8) if chance.random() < 0.5 else None
            joints.append(
                Joint(
                    f"j{index}",
                    str(kind),
                    str(chance.choice(AXES)),
                    "ground" if is_first else f"j{index - 1}_link",
                    f"0 {0.6 * bool(index)} 0" if is_first else f"{joints[-1].length} 0 0",
                    length=chance.uniform(0.2, 0.45),
                    mass=chance.uniform(0.5, 6) / (1 + index / 2),
                    reach=chance.uniform(0.2, 0.6) if slides else chance.uniform(1.0, 2.8),
                    velocity=velocity,
                    acceleration=acceleration,
                    jerk=acceleration * 60 if acceleration and chance.random() < 0.2 else None,
                )
            )
        return joints

    def _groups(self):
        """By controller: its kind, and its joints' indices."""
        chance, count = self.chance, len(self.joints)
        cuts = chance.permutation(np.arange(1, count))[: chance.integers(0, 3)]
        groups = {}
        for number, own in enumerate(np.split(np.arange(count), np.sort(cuts))):
            kind = str(chance.choice(list(TYPES)[:4], p=[0.35, 0.3, 0.2, 0.15]))
            is_a_finger = number and list(own) == [count - 1] and np.isfinite(self.reach[-1])
            groups[f"c{number}"] = "gripper" if is_a_finger and chance.random() < 0.4 else kind, own
        return groups

    def _obstacles(self):
        chance, span = self.chance, sum(joint.length for joint in self.joints)
        obstacles = []
        for index in range(chance.integers(0, 4)):
            way = chance.normal(size=3) * [1, 1, 0.5]
            at = way / np.linalg.norm(way) * (0.22 + chance.uniform(0, 0.6) * span)
            obstacles.append((f"box{index}", chance.uniform(0.04, 0.2, 3).tolist(), at.tolist()))
        return obstacles

    def _add_rotors(self):
        """Effort joints have gears, from light ones up to those that match their load."""
        inertia = np.diag(Oracle(self.joints, ()).inertia(np.zeros(len(self.joints))))
        shares = 10 ** self.chance.spawn(1)[0].uniform(-1.3, 0, len(self.joints))
        for index in self.on_efforts:
            self.joints[index].rotor = float(inertia[index] * shares[index])

    def _size_motors(self):
        """Each carries its weight anywhere, and some cannot give the acceleration they state."""
        oracle, chance, rest = Oracle(self.joints, ()), self.chance, np.zeros(len(self.joints))
        poses = [self.pose() / 0.8 for _ in range(24)] + [rest]
        weight = np.abs([oracle.efforts(pose, rest, rest) for pose in poses]).max(axis=0)
        inertia = np.abs([oracle.inertia(pose) for pose in poses]) @ self.velocity
        needs = {own[0] + at for kind, own in self.groups.values() for at in range(len(own))
                 if kind in ("effort", "gripper")}  # fmt: skip
        for index, joint in enumerate(self.joints):
            if index in needs or chance.random() > 0.15:
                joint.effort = 1.3 * weight[index] + inertia[:, index].max() * chance.uniform(2, 12)

    def _free_pose(self):
        for _ in range(200):
            if self.oracle.gap(pose := self.pose()) > 0.04:
                return pose
        self.obstacles, self.oracle = [], Oracle(self.joints, ())
        return np.zeros(len(self.joints))

    def _imported(self, folder):
        """Half of the obstacles are in the URDF. The rest, and what import asks for, are edits."""
        chance, path = self.chance, folder / "robot.yaml"
        (folder / "robot.urdf").write_text(urdf_of(self.joints, self.obstacles[::2]))
        manager = {"update_rate": int(chance.choice([100, 250, 500], p=[0.5, 0.35, 0.15]))}
        nodes = {"controller_manager": manager}
        for name, (kind, own) in self.groups.items():
            names = [self.names[index] for index in own]
            manager[name] = {"type": TYPES[kind]}
            nodes[name] = {"joint": names[0]} if kind == "gripper" else {"joints": names}
            if kind in STREAMED and self.is_protected and "unprotected" in Controller.model_fields:
                manager[name] = {"type": "meta_agent_ros/GuardedController"}
                nodes[name]["interface_name"] = kind
        rates = {j.name: {"max_acceleration": j.acceleration, "max_jerk": j.jerk}
                 for j in self.joints}  # fmt: skip
        limits = {name: {k: v for k, v in own.items() if v} for name, own in rates.items()}
        controllers = {name: {"ros__parameters": own} for name, own in nodes.items()}
        (folder / "limits.yaml").write_text(yaml.safe_dump({"joint_limits": limits}))
        (folder / "controllers.yaml").write_text(yaml.safe_dump(controllers))
        files = [folder / "limits.yaml"], folder / "controllers.yaml"
        data = yaml.safe_load(profile_text(import_profile(folder / "robot.urdf", path, *files)))
        if zones := {name: {"size": size, "at": at} for name, size, at in self.obstacles[1::2]}:
            data["collision"] = {"keep_out": zones}
        for name, (kind, own) in self.groups.items():
            data["controllers"][name] |= self._answers(kind, own)
        path.write_text(yaml.safe_dump(data))
        world = {
            joint.name: {"position": position, "rotor_inertia": joint.rotor}
            for joint, position in zip(self.joints, self.start.tolist(), strict=True)
        }
        settings = SimSettings(joints=world, gravity_compensation=self.is_compensated)
        return SimulatedRobot(load_profile(path), settings)

    def _answers(self, kind, own):
        answers = {"unprotected": True} if kind in STREAMED and not self.is_protected else {}
        if kind == "effort":
            # The least inertia that each joint feels in any pose, with all effort joints free.
            shares = self.chance.spawn(1)[0].uniform(-1, 1, (32, len(self.joints)))
            poses = [self.start, 0 * self.start, *shares * [joint.reach for joint in self.joints]]
            free = np.ix_(self.on_efforts, self.on_efforts)
            inverses = [np.diag(np.linalg.inv(self.oracle.inertia(pose)[free])) for pose in poses]
            felt = 1 / np.max(inverses, axis=0)[np.isin(self.on_efforts, own)]
            rate = HOLD_BANDWIDTHS[self.is_protected]
            answers["gravity_compensated"] = self.is_compensated
            answers["hold"] = {
                self.names[index]: {"kp": mass * rate**2, "kd": mass * 2 * rate}
                for index, mass in zip(own, felt.tolist(), strict=True)
            }
        # So that a release which lacks a key can be run for comparison.
        return {key: value for key, value in answers.items() if key in Controller.model_fields}
