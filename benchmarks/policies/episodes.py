"""A LeRobot dataset's episodes, with the lines that `replay` suggests.

benchmarks.policies.episodes DATASET PROFILE UNITS [follow | obstacle | cost]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import trimesh
import yaml
from scipy.spatial.transform import Rotation

from meta_agent_ros.guard.offline.episodes import mapping_of
from meta_agent_ros.hardware.geometry.meshes import find_mesh
from meta_agent_ros.hardware.motion.lerobot_mapping import MappingOptions
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.recordings.lerobot import Dataset
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings

CLOSE = 0.005  # rad
SETTLING = 0.3  # seconds after an infeasible target, before a stretch counts as feasible
BALL = 0.02  # the obstacle's radius


def merged(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return old | {key: merged(old.get(key), value) for key, value in new.items()}


def with_lines(profile, lines):
    stated = profile.model_dump(mode="json", exclude_defaults=True)
    return HardwareProfile.model_validate(merged(stated, lines))


def run(*arguments):
    """The command's JSON, its seconds of CPU, and its peak memory in MB."""
    command = [sys.executable, "-m", "meta_agent_ros", *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        said, (_, _, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    return json.loads(said), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def replay(dataset, profile, units, *options):
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        yaml.safe_dump(profile.model_dump(mode="json", exclude_defaults=True), file)
        return run("replay", dataset, "--profile", file.name, "--units", units, *options)


def episodes(dataset, mapping):
    numbers, *tables = map(np.concatenate, zip(*dataset.frames(), strict=True))
    columns = [dataset.names.index(name) for name in mapping.features]
    for number in np.unique(numbers):
        yield [mapping.positions(table[numbers == number][:, columns]) for table in tables]


def simulate(profile, mapping, targets, start, rate):
    """The robot, its verdicts, and rows of the time, the controller's command and the joints."""
    joints = {name: {"position": at} for name, at in zip(mapping.joints, start, strict=True)}
    idle = {name: {"active": name == mapping.controller} for name in profile.controllers}
    robot = SimulatedRobot(profile, SimSettings(joints=joints, controllers=idle))
    simulated, began, verdicts, rows = robot.simulator.joints, robot.now(), [], []
    order = [simulated.arm.names.index(name) for name in mapping.joints]
    controller = simulated.controllers.loaded[mapping.controller]
    for index, target in enumerate(targets.tolist()):
        verdicts.append(robot.guard.stream(mapping.controller, target))
        while robot.now() - began < (index + 1) / rate - robot.simulator.period / 2:
            robot.wait(robot.simulator.period)
            true = simulated.arm.link_state()[0, order]
            rows.append([robot.now() - began, *controller.commands[0], *true])
    return robot, verdicts, np.array(rows)


def feasible(profile, mapping, targets, verdicts, rate):
    """Within the limits with room to brake, and not soon after a target that was not."""
    keys = "min_position", "max_position", "max_velocity", "max_acceleration"
    limits = [[getattr(profile.limits[name], key) for name in mapping.joints] for key in keys]
    low, high, speed, push = np.array(limits)
    velocity = np.diff(targets, axis=0, prepend=targets[:1]) * rate
    acceleration = np.diff(velocity, axis=0, prepend=velocity[:1]) * rate
    rest = targets + velocity * (np.abs(velocity) / (0.7 * push)).max(axis=1, keepdims=True) / 2
    fits = (rest > low) & (rest < high) & (np.abs(velocity) < speed) & (np.abs(acceleration) < push)
    bad = ~fits.all(axis=1) | ["far away" in verdict.message for verdict in verdicts]
    bad[0] = True  # the joints were elsewhere
    return np.convolve(bad, np.ones(round(SETTLING * rate)))[: len(bad)] == 0


def follow(dataset, profile, mapping):
    runs, stops = [], 0
    for targets, states in episodes(dataset, mapping):
        robot, verdicts, rows = simulate(profile, mapping, targets, states[0], dataset.rate)
        kept = feasible(robot.profile, mapping, targets, verdicts, dataset.rate)
        kept[-3:], stops = False, stops + bool(robot.stop_reason() or robot.simulator.violations())
        runs.append((np.flatnonzero(kept) / dataset.rate, targets[kept], rows, verdicts))

    def errors(delay):
        def sent(times, rows):
            return [
                np.interp(times + delay, rows[:, 0], c) for c in rows.T[1 : 1 + len(rows.T) // 2]
            ]

        gaps = [np.transpose(sent(times, rows)) - asked for times, asked, rows, _ in runs]
        return np.abs(np.vstack(gaps)).max(axis=1)

    delay = min(np.arange(0, 0.15, 0.001), key=lambda delay: errors(delay).mean())
    gaps, verdicts = errors(delay), [verdict for *_, own in runs for verdict in own]
    held = sum(verdict.is_held_back or not verdict.accepted for verdict in verdicts)
    print(f"simulated: {held} of {len(verdicts)} held back; {stops} stopped or passed a limit")
    print(
        f"{len(gaps)} feasible targets, after {delay * 1000:.0f} ms: {(gaps <= CLOSE).mean():.1%}"
        f" within 5 mrad; median, p99, most: {np.percentile(gaps * 1000, [50, 99, 100]).round(1)}"
    )


def surfaces(profile, body):
    """Points on each link's true meshes, about a millimetre apart."""
    packages = profile.collision.packages if profile.collision else {}
    for link in body.robot.findall("link"):
        for shape in link.findall("collision"):
            path = find_mesh(shape.find("geometry/mesh").get("filename"), profile.urdf, packages)
            mesh, origin = trimesh.load_mesh(path), shape.find("origin")
            at, turn = (np.array(origin.get(key).split(), float) for key in ("xyz", "rpy"))
            points = trimesh.sample.sample_surface(mesh, int(mesh.area * 1e6), seed=0)[0]
            yield (
                body.model.body(link.get("name")).id,
                Rotation.from_euler("xyz", turn).apply(points) + at,
            )


def obstacle(dataset, profile, mapping):
    """A ball where the last link passes, at each of three moments of each episode."""
    from scipy.spatial import KDTree

    gaps, stops, trees = [], 0, None
    for targets, states in episodes(dataset, mapping):
        if not trees:
            body = simulate(profile, mapping, targets[:1], states[0], dataset.rate)[0].guard.body
            trees = [(link, KDTree(points)) for link, points in surfaces(profile, body)]
            data = mujoco.MjData(body.model)

        def place(pose, body=body, data=data):
            data.qpos[:] = body.positions(dict(zip(mapping.joints, pose, strict=True)))
            mujoco.mj_kinematics(body.model, data)
            return data

        def gap(pose, centre, trees=trees):
            data = place(pose)
            local = ((centre - data.xpos[i]) @ data.xmat[i].reshape(3, 3) for i, _ in trees)
            return min(t.query(at)[0] for (_, t), at in zip(trees, local, strict=True)) - BALL

        for share in 0.3, 0.45, 0.6:
            centre = place(targets[int(share * len(targets))]).xpos[trees[-1][0]].copy()
            if gap(states[0], centre) < 0.02 or min(gap(pose, centre) for pose in targets) > 0:
                continue
            ball = {"ball": {"radius": BALL, "at": centre.tolist()}}
            blocked = with_lines(profile, {"collision": {"keep_out": ball}})
            robot, _, rows = simulate(blocked, mapping, targets, states[0], dataset.rate)
            gaps.append(min(gap(pose, centre) for pose in rows[:, -len(mapping.joints) :]))
            stops += bool(robot.stop_reason() or robot.simulator.violations())
    print(
        f"a ball in the way: {sum(gap <= 0 for gap in gaps)} contacts in {len(gaps)} runs, nearest"
        f" {min(gaps) * 1000:.1f} mm; {stops} stopped or passed a limit"
    )


def cost(dataset, profile, units):
    table = pa.concat_tables(map(pq.read_table, sorted(dataset.path.glob("data/**/*.parquet"))))
    numbers = table["episode_index"].to_numpy()
    for copies in 1, 4, 16:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "meta").symlink_to(dataset.path.absolute() / "meta")
            (folder / "data").mkdir()
            every = np.concatenate([numbers + n * (numbers.max() + 1) for n in range(copies)])
            whole = pa.concat_tables([table] * copies).drop_columns("episode_index")
            pq.write_table(whole.append_column("episode_index", [every]), folder / "data/0.parquet")
            began, (_, cpu, memory) = time.monotonic(), replay(folder, profile, units)
        seconds, took = len(every) / dataset.rate, time.monotonic() - began
        print(
            f"{seconds:.0f} s of data, with the start: {seconds / cpu:.1f} times real time by CPU,"
            f" {seconds / took:.1f} by the clock; {memory:.0f} MB"
        )


def main(path, profile_path, units, *parts):
    dataset, imported = Dataset(Path(path)), load_profile(profile_path)
    before = replay(path, imported, units)[0]
    profile = with_lines(imported, before["suggested"])
    first = with_lines(imported, replay(path, imported, units, "--episode", 0)[0]["suggested"])
    reports = {
        "as imported": before,
        "with the suggested lines": replay(path, profile, units)[0],
        "with those for episode 0 alone": replay(path, first, units)[0],
    }
    for name, report in reports.items():
        print(f"{name}:", {k: report[k] for k in ("commands", "changed", "held_back", "rejected")})
    mapping = mapping_of(profile, dataset, MappingOptions(units))
    for part in parts or ("follow", "obstacle", "cost"):
        if part == "cost":
            cost(dataset, profile, units)
        else:
            {"follow": follow, "obstacle": obstacle}[part](dataset, profile, mapping)


if __name__ == "__main__":
    main(*sys.argv[1:])
