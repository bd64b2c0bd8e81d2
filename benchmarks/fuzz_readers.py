"""Gives the file readers seeded mutations and known bombs, under a cap on memory and time.

Each input must be read, or refused with a message: no other exception, and no hang.
"""

import argparse
import contextlib
import io
import random
import re
import resource
import signal
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import numpy as np

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.guard.offline import check_file
from meta_agent_ros.hardware.importer import import_profile
from meta_agent_ros.hardware.profile import find_profile, load_profile
from meta_agent_ros.tuning.logs import read_experiments
from meta_agent_ros.validation.hooks import HookChain

MAX_SECONDS, MAX_MEMORY = 20, 3 * 2**30
ARM = find_profile("bench_arm")
URDF = ARM.with_suffix(".urdf")
LIMITS = (
    "joint_limits:\n  elbow: {has_velocity_limits: true, max_velocity: !degrees 90, max_jerk: 9}\n"
)
CONTROLLERS = """controller_manager:
  ros__parameters:
    update_rate: 100
    arm: {type: joint_trajectory_controller/JointTrajectoryController}
    pid: {type: pid_controller/PidController}
arm: {ros__parameters: {joints: [elbow], gains: {elbow: {p: 1}}}}
pid: {ros__parameters: {dof_names: [waist], reference_and_state_interfaces: [position]}}
"""
COMMAND = """header: {stamp: {sec: 0, nanosec: 0}, frame_id: ''}
joint_names: [elbow]
points:
- {positions: [0.0], velocities: [0.0], accelerations: [0.0], time_from_start: {sec: 1}}
- {positions: [0.5], velocities: [0.0], accelerations: [0.0], time_from_start: {sec: 2}}
"""
LOG = "time,input,output\n" + "".join(
    f"{n / 10},{n // 20 % 2},{np.sin(n / 9):.4f}\n" for n in range(200)
)
ODD = [
    *[
        "null",
        ".nan",
        ".inf",
        "-1",
        "0",
        "1e308",
        "1e-320",
        "true",
        "[]",
        "{}",
        "''",
        "*a",
        "&a",
        "<<",
        "!",
        "---",
        ",",
        ";",
        "<",
        "&",
        "%",
        "é",
        "肘",
        "\x00",
        "�",
    ],
    "9" * 5000,
    "[[1]]",
    "{a: {b: 1}}",
    "1 " + "m*" * 5000 + "m",
    "9**9**9 rad",
    "1 m^9^9^9",
    "(" * 5000,
]
BOMBS = [
    "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)),
    "a0: &a0 {x: 1}\n"
    + "".join(f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 60)),
    "a0: &a0 [1]\n" + "".join(f"a{n}: &a{n} {{x: *a{n - 1}}}\n" for n in range(1, 1300)),
    "a: " + "[" * 10**6,
    "<robot>" + "<a>" * 10**5 + "</a>" * 10**5 + "</robot>",
    '<!DOCTYPE r [<!ENTITY e0 "x">'
    + "".join(f'<!ENTITY e{n} "&e{n - 1};&e{n - 1};">' for n in range(1, 60))
    + "]><robot>&e59;</robot>",
    "time,input,output\n" + "," * 10**7,
    "x" * (2**24 + 1),
    "",
]


def readers(folder: Path) -> dict:
    output, arm = folder / "out.yaml", load_profile(ARM)
    return {
        "profile.yaml": (ARM.read_text().replace(URDF.name, str(URDF)), load_profile),
        "robot.urdf": (URDF.read_text(), lambda path: import_profile(path, output)),
        "limits.yaml": (LIMITS, lambda path: import_profile(URDF, output, [path])),
        "controllers.yaml": (CONTROLLERS, lambda path: import_profile(URDF, output, (), path)),
        "command.yaml": (COMMAND, lambda path: list(check_file(arm, path, None, "", HookChain()))),
        "log.csv": (LOG, lambda path: read_experiments([path], ("input", "output"), "", print)),
    }


def mutated(text: str, chance: random.Random) -> str:
    for _ in range(chance.randint(1, 3)):
        spans = [
            m.span()
            for m in re.finditer(chance.choice((r"[\w.]+", r"(?<=: ).+", r".*\n", r".")), text)
        ]
        start, end = chance.choice(spans or [(0, 0)])
        text = text[:start] + chance.choice([*ODD, "", text[start:end] * 2]) + text[end:]
    return text


def outcome(read, path: Path) -> str:
    signal.alarm(MAX_SECONDS)
    try:
        with (
            contextlib.redirect_stderr(ignored := io.StringIO()),
            contextlib.redirect_stdout(ignored),
        ):
            read(path)
    except MetaAgentError:
        return "refused"
    except BaseException:
        print(path.name, traceback.format_exc(limit=-2)[-700:])
        return "FAILED"
    finally:
        signal.alarm(0)
    return "read"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="For each reader.")
    count, failed = parser.parse_args().count, 0
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as scratch:
        for name, (sample, read) in readers(Path(scratch)).items():
            chance, path, counts = random.Random(name), Path(scratch, name), Counter()
            for text in [sample, *BOMBS, *(mutated(sample, chance) for _ in range(count))]:
                path.write_text(text, errors="surrogatepass")
                counts[outcome(read, path)] += 1
            print(f"{name}: {dict(counts)}", flush=True)
            failed += counts["FAILED"]
    sys.exit(bool(failed))
