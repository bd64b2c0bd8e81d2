"""Imports each published robot in a folder, and compares its limits with expected.json.

Usage: python -m benchmarks.readers.published_robots ROBOTS_FOLDER
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

OPTIONS = {"--limits": "joint_limits.yaml", "--controllers": "ros2_controllers.yaml"}


def meta_agent(*arguments: object) -> dict:
    command = [sys.executable, "-m", "meta_agent_ros", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["joints"]


def same(found: object, expected: object) -> bool:
    if isinstance(found, float) and isinstance(expected, float):
        return math.isclose(found, expected, rel_tol=1e-9, abs_tol=1e-12)
    return found == expected


def differences(folder: Path, profile: Path) -> list[str]:
    given = [(option, folder / name) for option, name in OPTIONS.items()]
    options = [part for pair in given if pair[1].exists() for part in pair]
    imported = meta_agent(
        "profile", "import", "--urdf", folder / "robot.urdf", *options, "-o", profile
    )
    expected = json.loads((folder / "expected.json").read_text())["joints"]
    return [
        f"{source}: {joint}.{key} is {found.get(joint, {}).get(key)}, not {value}"
        for source, found in (
            ("import", imported),
            ("show", meta_agent("profile", "show", profile)),
        )
        for joint, limits in expected.items()
        for key, value in limits.items()
        if not same(found.get(joint, {}).get(key, "missing"), value)
    ]


if __name__ == "__main__":
    wrong = 0
    with tempfile.TemporaryDirectory() as scratch:
        for expected in sorted(Path(sys.argv[1]).glob("*/expected.json")):
            found = differences(expected.parent, Path(scratch, f"{expected.parent.name}.yaml"))
            print(f"{expected.parent.name}: {'; '.join(found) or 'as expected'}")
            wrong += len(found)
    sys.exit(bool(wrong))
