"""Reruns the README's figures. One that lacks its input is named, and makes the exit code 1.

python -m benchmarks.readme [--share 0.01] [--profile PANDA] [--profile UR5] [--logs FOLDER MORE]

In full it takes hours on two cores.
"""

import argparse
import subprocess
import sys
from collections.abc import Iterator

from meta_agent_ros.ros.bench.plugin import bench_obstacle


def commands(args: argparse.Namespace) -> Iterator[tuple[str, list[object] | str]]:
    """Each figure, with its module and arguments, or else with what it lacks."""

    def count(full: int) -> int:
        return max(round(full * args.share), 3)

    yield "The demo", ["meta_agent_ros", "demo"]
    for profile in args.profile:
        yield "Collisions", ["benchmarks.collisions.oracle", profile, count(10_000)]
    if not args.profile:
        yield "Collisions", "it needs --profile"
    yield "Generated robots", ["benchmarks.guard.generated_robots", count(10_000), 10_000]
    faults = ["benchmarks.controller.faults", "--faults", count(300)]
    yield "Faults in streams", bench_obstacle() or faults
    logs = args.logs and ["benchmarks.tuning.real_logs", *args.logs]
    yield "Real logs", logs or "it needs --logs"
    jobs = args.config and ["benchmarks.agent.jobs", "--group", "unseen", "--config", args.config]
    yield "Jobs", jobs or "it needs --config, with a model"


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--share", type=float, default=1.0, help="of each seeded run")
    parser.add_argument("--profile", action="append", default=[], help="with meshes and an SRDF")
    parser.add_argument("--logs", nargs="+", help="as for benchmarks.tuning.real_logs")
    parser.add_argument("--config", help="the agent's settings")
    short = []
    for figure, command in commands(parser.parse_args()):
        print(f"\n== {figure}", flush=True)
        if isinstance(command, str):
            print(f"not run: {command}")
        if isinstance(command, str) or subprocess.call([sys.executable, "-m", *map(str, command)]):
            short.append(figure)
    print(f"\nNot run, or with faults to report: {', '.join(short) or 'none'}")
    return bool(short)


if __name__ == "__main__":
    sys.exit(main())
