"""Adaptive search against random search on ZDT1 and ZDT2, and the speed of Pareto sorting.

python -m benchmarks.campaigns.search

The problems are those of Zitzler, Deb and Thiele, Evolutionary Computation 8, 2000.
"""

import argparse
import math
import statistics
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np

from meta_agent_ros.campaign.doe import pareto
from meta_agent_ros.campaign.resources import Resources
from meta_agent_ros.campaign.runner import Campaign
from meta_agent_ros.documents import Document
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.store.database import Database

CORNER = 1.1
# The second objective, and the area under the true front, on which g is 1.
PROBLEMS = {"ZDT1": ("g * (1 - sqrt(f1 / g))", 1 / 3), "ZDT2": ("g * (1 - (f1 / g)^2)", 2 / 3)}
BUDGETS = (5, 200, 3), (30, 4000, 1)  # variables, points and seeds


def hypervolume(formula: str, variables: int, stage: dict, seed: int, moved: bool) -> float:
    """`moved` puts the front inside the ranges, where no search can find it by hugging a bound."""
    names = [f"x{number}" for number in range(variables)]
    terms = [f"2 * abs({name} - 0.35)" if moved else name for name in names[1:]]
    outputs = {"f1": "x0", "g": f"1 + 9 * ({' + '.join(terms)}) / {variables - 1}"}
    study = {
        "name": "zdt",
        "seed": seed,
        "factors": {name: [0, 1] for name in names},
        "objectives": {name: {"reference": CORNER} for name in ("f1", "f2")},
        "evaluator": {"kind": "formula", "outputs": outputs | {"f2": formula}},
        "stages": [stage],
    }
    with tempfile.TemporaryDirectory() as folder, Database(folder) as database:
        resources = Resources(ExperienceStore(database), workers=1)
        campaign = Campaign.create(resources, Document("zdt", study), Path(folder))
        return campaign.run().conclusion["hypervolume"]


def search() -> None:
    for variables, points, seeds in BUDGETS:
        for (name, (formula, area)), moved in product(PROBLEMS.items(), (False, True)):
            analytic, found = CORNER**2 - area, []
            for design in "adaptive", "random":
                stage = {"design": design, "points": points}
                shares = [
                    hypervolume(formula, variables, stage, s, moved) / analytic
                    for s in range(seeds)
                ]
                spread = f"{min(shares):.1%} to {max(shares):.1%}"
                found.append(f"{design} {statistics.median(shares):.1%} ({spread})")
            name += " moved" * moved
            print(f"{name}, {variables} variables, {points} points:", ", ".join(found), flush=True)


def sorting() -> None:
    random = np.random.default_rng(0)
    cloud = random.random((100_000, 3))
    shapes = {
        "uniform": cloud,
        "all on the front": cloud / np.linalg.norm(cloud, axis=1, keepdims=True),
        "many ties": np.round(cloud, 1),
        "nearly a chain": cloud[:, :1] + 1e-3 * cloud,
    }
    for name, costs in shapes.items():
        seconds = math.inf
        for _ in range(2):
            began = time.process_time()
            ranks = pareto.ranks(costs)
            seconds = min(seconds, time.process_time() - began)
        print(f"100,000 points, {name}: {ranks.max() + 1} fronts in {seconds:.2f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.parse_args()
    sorting()
    search()


if __name__ == "__main__":
    main()
