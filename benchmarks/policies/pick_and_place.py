"""A noisy scripted policy picks and places in MuJoCo, behind each of several filters.

benchmarks.policies.pick_and_place [SEEDS] [FIRST] [FILTER ...]

Odd seeds have a ball near the way, which the filters know and the policy does not. The grasp is a
rule, not friction: the cube is held if the jaw closes within 15 mm of it.
"""

import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import mujoco
import numpy as np
import qpsolvers

from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings

from support.shaped_arm import LIMITS, LINKS, joint, link, shaped, tool_pose

JOINTS = [*LINKS, "jaw"]
RATE, CHUNK, USED = 30, 30, 10  # Hz; actions in a chunk, and those played before the next
SPEED, PUSH = 1.2, 4.0  # of the policy; the limits are 2 rad/s and 8 rad/s^2
DRIFT, JITTER = 0.015, 0.002  # rad of noise: at the end of each chunk, and on each action
OPEN, LIFTED, LOW, NEAR, PATIENCE = 0.6, 0.3, 0.12, 0.015, 15.0
CLAMP = 0.1  # LeRobot's max_relative_target, in rad
DETOUR = 0.3
MARGIN = 1.02  # of a limit, for the drives' own ripple


def posed(radius, angle, height, jaw):
    """With the tool pointing down."""
    up = height + 0.2 - 0.3
    elbow = np.arccos((radius**2 + up**2 - 0.4**2 - 0.35**2) / (2 * 0.4 * 0.35))
    lift = np.arctan2(radius, up) - np.arctan2(0.35 * np.sin(elbow), 0.4 + 0.35 * np.cos(elbow))
    return np.array([angle, lift, elbow, 0, np.pi - lift - elbow, 0, jaw])


def tool(positions):
    return tool_pose(positions[:6])[:3, 3]


class Task:
    def __init__(self, seed):
        self.chance = chance = np.random.default_rng(seed)
        pick, place = ((chance.uniform(0.35, 0.6), s * chance.uniform(0.5, 0.9)) for s in (-1, 1))
        self.start = posed(0.4, pick[1] + chance.uniform(-0.3, 0.2), 0.4, OPEN)
        stages = [(pick, LIFTED, OPEN), (pick, LOW, OPEN), (pick, LOW, 0), (pick, LIFTED, 0)]
        stages += [(place, LIFTED, 0), (place, LOW, 0), (place, LOW, OPEN)]
        self.goals = [posed(*at, height, jaw) for at, height, jaw in stages]
        self.cube, self.place, self.ball = tool(self.goals[1]), tool(self.goals[5]), None
        if seed % 2:  # from 2 cm clear of the tool's way to 4 cm into it, below or beside it
            share, turn = chance.uniform(0.35, 0.65), chance.uniform(-1.4, 1.4)
            there = tool(self.goals[3] * (1 - share) + self.goals[4] * share)
            outward = np.append(there[:2], 0) / np.linalg.norm(there[:2])
            radius, gap = chance.uniform(0.03, 0.07), chance.uniform(-0.04, 0.02)
            edge = there + [0, 0, 0.02] + 0.03 * np.sign(turn) * outward
            away = np.sin(turn) * outward - [0, 0, np.cos(turn)]
            self.ball = edge + away * (radius + gap), radius
        self.stage, self.is_held = 0, False

    def chunk(self, position, velocity):
        """Straight in the joints to the present stage's goal, from the state that it observes."""
        goal = self.goals[self.stage]
        reach = 0.04 if self.stage in (0, 3, 4) else 0.008
        if np.linalg.norm(tool(position) - tool(goal)) < reach and abs(position - goal)[6] < 0.1:
            self.stage = min(self.stage + 1, len(self.goals) - 1)
        way = self.goals[self.stage] - position
        length = np.abs(way).max()
        speed, gone, shares = max(velocity @ way / (way @ way) * length, 0), 0.0, []
        for _ in range(CHUNK):
            speed = min(speed + PUSH / RATE, SPEED, np.sqrt(2 * PUSH * (length - gone)))
            shares.append((gone := min(gone + speed / RATE, length)) / length)
        noise = np.linspace(0, 1, CHUNK)[:, None] * self.chance.normal(0, DRIFT, len(way))
        return position + np.outer(shares, way) + noise + self.chance.normal(0, JITTER, noise.shape)

    def outcome(self, position):
        """None while it is open."""
        if position[6] < 0.15 and not self.is_held:
            self.is_held = np.linalg.norm(tool(position) - self.cube) < NEAR
            return None if self.is_held else False
        if self.is_held and position[6] > 0.3:
            return np.linalg.norm(tool(position) - self.place) < NEAR
        return None


def robot_for(task, folder, kind="position", **controller):
    profile, _ = shaped(folder, (kind,), adapt=True)
    jaw = link("jaw_link", '<box size="0.01 0.01 0.01"/>', 0).replace('"1"', '"0.1"')
    jaw += joint("jaw", "revolute", "twist_link", "jaw_link", "0 0 0.07")
    urdf = Path(profile["urdf"])
    urdf.write_text(urdf.read_text().replace("</robot>", f"{jaw}</robot>"))
    profile["joints"]["jaw"] = LIMITS | {"max_effort": 100}
    profile["controllers"]["arm"] |= {"joints": JOINTS, "rate": 125} | controller
    profile["collision"] = {"floor": -0.01, "ignore": [["jaw_link", "twist_link"]]}
    if task.ball:
        ball = {"at": task.ball[0].tolist(), "radius": task.ball[1]}
        profile["collision"]["keep_out"] = {"ball": ball}
    joints = {
        n: {"position": at, "rotor_inertia": 0.5} for n, at in zip(JOINTS, task.start, strict=True)
    }
    return SimulatedRobot(HardwareProfile.model_validate(profile), SimSettings(joints=joints))


class Unfiltered:
    """Each filter is given a chunk, its actions in turn, and every step of the loop."""

    options = {"unprotected": True, "adapt": False}

    def __init__(self, robot):
        self.robot, self.simulator = robot, robot.simulator

    def take_chunk(self, chunk):
        pass

    def take_action(self, action, position):
        self.simulator.command("arm", action.tolist())

    def step(self):
        self.simulator.cycle()


class Clamp(Unfiltered):
    """As LeRobot's `ensure_safe_goal_position`."""

    def take_action(self, action, position):
        super().take_action(position + np.clip(action - position, -CLAMP, CLAMP), position)


class Barrier(Unfiltered):
    """A control barrier function on the velocity: a QP in each cycle, with the guard's shapes.

    It has the guard's shares of the limits, and as in oscbf its barriers are soft.
    """

    GAIN, ALPHA, CLEARANCE = 15.0, 10.0, 0.009

    def __init__(self, robot):
        super().__init__(robot)
        self.position = self.target = self.simulator.joints.arm.link_state()[0].copy()
        self.velocity = 0 * self.position

    def take_action(self, action, position):
        self.target = action

    def step(self):
        scene, count, period = (
            self.robot.guard.body.watched.scene,
            len(JOINTS),
            self.simulator.period,
        )
        least = np.full(len(scene.pairs), self.CLEARANCE)
        _, distances, gradients = scene.gradients(self.position, least + 0.1, least)
        gap = self.target - self.position
        wanted = np.sign(gap) * np.minimum(self.GAIN * np.abs(gap), np.sqrt(2 * 5 * np.abs(gap)))
        change, top = 0.9 * LIMITS["max_acceleration"] * period, 0.93 * LIMITS["max_velocity"]
        self.velocity = qpsolvers.solve_qp(
            np.diag([1.0] * count + [1e5]),
            np.append(-wanted, 0),
            -np.column_stack([np.vstack([gradients, 0 * gap]), np.ones(len(gradients) + 1)]),
            np.append(self.ALPHA * (distances - self.CLEARANCE), 0),
            lb=np.append(np.maximum(self.velocity - change, -top), 0),
            ub=np.append(np.minimum(self.velocity + change, top), 1e3),
            solver="daqp",
        )[:count]
        self.position = self.position + self.velocity * period
        self.simulator.command("arm", self.position.tolist())
        super().step()


class Streamed(Unfiltered):
    options = {}

    def take_action(self, action, position):
        self.robot.guard.stream("arm", action.tolist())

    def step(self):
        self.robot.wait(self.simulator.period)


class Chunked(Streamed):
    options = {"kind": "trajectory"}

    def take_chunk(self, chunk):
        times = np.arange(1, CHUNK + 1) / RATE
        self.robot.guard.submit(Trajectory.from_arrays(JOINTS, times, chunk), "arm")

    def take_action(self, action, position):
        pass


FILTERS = {
    "none": (Unfiltered, {}),
    "clamp": (Clamp, {}),
    "barrier": (Barrier, {}),
    "stream": (Streamed, {}),
    "stream+detour": (Streamed, {"detour": DETOUR}),
    "chunks+detour": (Chunked, {"detour": DETOUR}),
}


def contact_judge(task, folder):
    """MuJoCo's own reading of the URDF's cylinders, apart from the guard's hulls."""
    spec = mujoco.MjSpec.from_file(str(folder / "shaped.urdf"))
    centre, radius = task.ball or ([9, 9, 9], 0.01)
    spec.worldbody.add_geom(name="ball", pos=centre, size=[radius, 0, 0])
    model = spec.compile()
    data, ball = mujoco.MjData(model), model.geom("ball").id

    def touches(position):
        data.qpos[:] = position
        mujoco.mj_kinematics(model, data)
        others = (geom for geom in range(model.ngeom) if geom != ball)
        gaps = (mujoco.mj_geomDistance(model, data, geom, ball, 0.01, None) for geom in others)
        return min(gaps) <= 0 or tool(position)[2] < -0.03

    return touches


def run(seed, name, folder):
    task, (kind, options) = Task(seed), FILTERS[name]
    robot = robot_for(task, folder, **kind.options, **options)
    between, touches, simulator = kind(robot), contact_judge(task, folder), robot.simulator
    state, began, outcome, touched, index = (
        simulator.joints.arm.link_state,
        robot.now(),
        None,
        False,
        0,
    )
    while outcome is None and robot.now() - began < PATIENCE:
        if not index % USED:
            between.take_chunk(chunk := task.chunk(*state().copy()))
        between.take_action(chunk[index % USED], state()[0])
        index += 1
        while robot.now() - began < index / RATE - simulator.period / 2:
            between.step()
        touched, outcome = touched or touches(state()[0]), task.outcome(state()[0])
    peaks = simulator.true_state()["joints"].values()
    keys = "max_position", "max_velocity", "max_acceleration"
    passed = any(each[key] > LIMITS[key] * MARGIN for each in peaks for key in keys)
    took = robot.now() - began
    return SimpleNamespace(
        done=bool(outcome) and not touched, touched=touched, passed=passed, took=took
    )


def main(count=200, first=0, *names):
    print("| Filter | Way | Successes | Contacts | Passed a limit | Median time | CPU |")
    for name in names or FILTERS:
        results, began = defaultdict(list), time.process_time()
        for seed in range(int(first), int(first) + int(count)):
            with tempfile.TemporaryDirectory() as folder:
                results["obstacle" if seed % 2 else "free"].append(run(seed, name, Path(folder)))
        for way, runs in results.items():
            done, touched, passed = (
                sum(getattr(r, k) for r in runs) for k in ("done", "touched", "passed")
            )
            took = np.median([each.took for each in runs if each.done] or [np.nan])
            cells = name, way, f"{done} of {len(runs)}", touched, passed, f"{took:.1f} s"
            print("", *cells, f"{time.process_time() - began:.0f} s", "", sep=" | ", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
