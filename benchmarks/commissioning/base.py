"""Judges `calibrate base` on real runs that it was not fitted to.

python -m benchmarks.commissioning.base FOLDER

FOLDER is data/diff of github.com/sousarbarb/odometry-calibration (Sousa, Petry, Costa and Moreira).
Each set of runs is fitted alone, and judged on the other sets of the same robot and season.
"""

import argparse
from pathlib import Path

import numpy as np

from meta_agent_ros.commissioning import base
from meta_agent_ros.errors import InputError

NOMINAL = base.Geometry(0.042, 0.042, 0.2)
PUBLISHED = base.Geometry(0.08332 / 2, 0.08325 / 2, 0.20095)  # its data.xlsx, fitted to all runs


def read_set(metadata: Path) -> list[base.Run]:
    stated = {row[0]: row[1] for row in np.loadtxt(metadata, str, delimiter=",", usecols=(0, 1))}
    counts = float(stated["ngear"]) * float(stated["encRes"])
    columns = base.Columns("6", "5", "4", ("2", "3"), "step", counts, time="1")
    return [base.read_run(path, columns) for path in sorted(metadata.parent.glob("*_run-??.csv"))]


def end_error(run: base.Run, geometry: base.Geometry) -> float:
    position, heading = base.dead_reckoned(run, geometry._replace(lag=0.0))
    travel = (position[-1] - position[0]) * np.exp(1j * (run.heading.values[0] - heading[0]))
    return abs(run.position[-1] - run.position[0] - travel)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    files = sorted(parser.parse_args().folder.glob("*/*/*_metadata.csv"))
    sets, ratios = {file.parent: read_set(file) for file in files}, []
    for folder, runs in sets.items():
        name, in_june = f"{folder.parent.name}/{folder.name}", folder.name[2:4] == "06"
        try:
            found = base.calibrate_base(runs, NOMINAL)
        except InputError as error:
            print(f"{name}: refused: {error}")
            continue
        others = [
            run
            for other, own in sets.items()
            for run in own
            if other != folder and (other.name[2:4] == "06") == in_june
        ]
        before, published, after = (
            np.mean([end_error(run, each) for run in others])
            for each in (NOMINAL, PUBLISHED, found.geometry)
        )
        ratios.append((after / before, after / published))
        print(f"{name}: {len(others)} other runs end {before:.3f} m off, and then {after:.3f} m")
        print("   ", ", ".join(figure.describe() for figure in found.figures), flush=True)
    gained, matched = np.array(ratios).T
    print(f"{len(ratios)} of {len(sets)} sets gave figures; {sum(gained <= 0.5)} halved the error")
    print(f"{sum((gained <= 0.5) | (matched <= 1.1))} did that, or came within 10% of theirs")
    print(f"median {np.median(gained):.2f} of the nominal's error, and at most {max(gained):.2f}")
    print(f"median {np.median(matched):.2f} of the published calibration's")


if __name__ == "__main__":
    main()
