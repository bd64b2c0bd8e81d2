"""Plants each incident on real processes over DDS, and scores the explanation of what was saved.

Cases whose folder exists are only scored again. Those on the real controllers need ros2_control.
"""

import argparse
import shutil
import time
from collections import Counter
from pathlib import Path

from meta_agent_ros.ros.bench.plugin import bench_obstacle
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.client.session import wait_until

from benchmarks.diagnosis.incident_cases import CASES, Case
from benchmarks.diagnosis.incident_rig import running_rig
from support.ros_graph import eventually

PATIENCE = 14.0  # seconds; a fault that stops nothing is then saved on request


def plant(case: Case, folder: Path) -> None:
    with private_domain(), running_rig(folder, case.robot(), case.bench, case.sim_time) as rig:
        assert not rig.robot.stop_reason(), "it stopped before the fault was planted"
        case.plant(rig)
        if not wait_until(rig.saved, PATIENCE if case.kind else 6):
            rig.request()
            eventually(rig.saved)


def score(case: Case, folder: Path) -> tuple[str, str]:
    from meta_agent_ros.incidents.explanation import explain_file

    found = explain_file(min((folder / "incidents").glob("*.mcap")))
    cause = found.cause
    said = f"{found.certainty}: {cause.kind}: {cause.subject}: {cause.cause}"
    if not case.kind:
        is_quiet = found.incident.trigger == "request" and not found.findings
        return "quiet" if is_quiet else "false alarm", said
    if cause.kind == case.kind and case.culprit in f"{cause.subject} {cause.cause}":
        return "right", said
    return "confidently wrong" if found.certainty == "sure" else "missed", said


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps each case's incident and log")
    parser.add_argument("--only", nargs="*", default=[], help="names, or seen, held_out, healthy")
    parser.add_argument("--no-score", action="store_true")
    options, counts = parser.parse_args(), Counter()
    for name, case in CASES.items():
        group = "healthy" if not case.kind else "held_out" if case.held_out else "seen"
        if options.only and not {name, group} & set(options.only):
            continue
        folder, began = options.folder.absolute() / name, time.monotonic()
        if not folder.exists() and not (case.bench and bench_obstacle()):
            try:
                plant(case, folder)
            except Exception as error:
                print(f"{name} could not be planted: {error!r}")
                shutil.rmtree(folder / "incidents", ignore_errors=True)
        outcome, said = "not run", ""
        if any(folder.glob("incidents/*.mcap")):
            outcome, said = ("saved", "") if options.no_score else score(case, folder)
        counts[group, outcome] += 1
        print(f"{outcome:18}{name} ({time.monotonic() - began:.0f} s) {said[:230]}", flush=True)
    for (group, outcome), count in sorted(counts.items()):
        print(f"{group}: {count} {outcome}")


if __name__ == "__main__":
    main()
