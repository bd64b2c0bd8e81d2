"""Holds a two-fidelity study against running every one of its points at high fidelity.

python -m benchmarks.campaigns.fidelity [STUDY]
"""

import argparse
import resource
import tempfile
from dataclasses import replace

import numpy as np

from meta_agent_ros.campaign.doe import pareto
from meta_agent_ros.campaign.doe.analysis import costs_of
from meta_agent_ros.campaign.plugins import find_study
from meta_agent_ros.campaign.resources import Resources
from meta_agent_ros.campaign.runner import Campaign
from meta_agent_ros.documents import Document, load_document
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.store.database import Database

DRAWS = 1000


def run(document: Document) -> tuple[Campaign, list, float]:
    """The campaign, the results of its last stage, and the CPU time of its workers."""

    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    with tempfile.TemporaryDirectory() as folder, Database(folder) as database:
        resources, before = Resources(ExperienceStore(database), workers=1), spent()
        campaign = Campaign.create(resources, document, find_study(document.source).parent)
        print(campaign.run().message, flush=True)
        return campaign, list(campaign.results().values())[-1], spent() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", default="elbow_gains")
    document = load_document(find_study(parser.parse_args().study))
    screen, confirm = document.data["stages"]
    only_high = document.data | {"stages": [screen | {"fidelity": confirm["fidelity"]}]}
    campaign, promoted, cost = run(document)
    _, everything, full_cost = run(replace(document, data=only_high))
    ours, full = (
        costs_of([r for r in results if not r.error], campaign.study.objectives)
        for results in (promoted, everything)
    )
    print(
        f"CPU time of the workers: {cost:.0f} s against {full_cost:.0f} s, {cost / full_cost:.1%}"
    )
    random, affordable = np.random.default_rng(0), round(len(full) * cost / full_cost)
    for name, scale in ("as measured", np.asarray), ("of logarithms", np.log):
        corner = pareto.default_reference(scale(full))
        whole = pareto.hypervolume(scale(full), corner)
        draws = (random.choice(scale(full), affordable, replace=False) for _ in range(DRAWS))
        chance = np.median([pareto.hypervolume(draw, corner) for draw in draws])
        print(
            f"hypervolume {name}: {pareto.hypervolume(scale(ours), corner) / whole:.1%};"
            f" random points at high fidelity for the same cost: {chance / whole:.1%}"
        )


if __name__ == "__main__":
    main()
