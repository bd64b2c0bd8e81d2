"""Counts what `baseline check` finds, and its false alarms, on seeded simulated robots.

python -m benchmarks.commissioning.wear --robots 20 --unchanged 5

Friction is added to each joint in turn. Play is added to the waist, which gravity does not load.
"""

import argparse
import copy
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from meta_agent_ros.commissioning.baseline import check_baseline, record_baseline
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.store.database import Database

from support.control_arm import JOINTS, described, simulated


def judge(seed: int, unchanged: int, store: ExperienceStore) -> Counter:
    rng, joint = np.random.default_rng(seed), JOINTS[seed % len(JOINTS)]
    profile, settings = described(bits=int(rng.integers(15, 21)))
    settings["payload"]["mass"], settings["delay"] = rng.uniform(0, 1), rng.uniform(0, 0.004)
    for own in settings["joints"].values():
        own |= {"friction": rng.uniform(0.2, 1.5), "position_noise": rng.uniform(0, 3e-5)}
    settings["joints"]["waist"]["backlash"] = rng.choice([0, rng.uniform(0, 0.002)])

    def changes(name: str, **added: float) -> list[str]:
        """Friction also differs by a few percent from day to day."""
        today = copy.deepcopy(settings) | {"seed": int(rng.integers(2**30))}
        own = today["joints"][name]
        own |= {key: own[key] + more for key, more in added.items()}
        own["friction"] *= rng.normal(1, 0.02)
        found = check_baseline(simulated(profile, today), store, [name])
        return [each.now.name for each in found if each.has_changed]

    record_baseline(simulated(profile, settings), store, [joint, "waist"])
    rubbing = changes(joint, friction=0.3 * settings["joints"][joint]["friction"])
    loose, alarms = changes("waist", backlash=0.005), [changes(joint) for _ in range(unchanged)]
    print(f"{seed} {joint}: more friction {rubbing}; play {loose}; none {alarms}", flush=True)
    found = {"friction": "friction" in rubbing, "backlash": "backlash" in loose}
    return Counter(found | {"alarms": sum(map(bool, alarms))})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--robots", type=int, default=20)
    parser.add_argument("--unchanged", type=int, default=5, help="checks of each")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    args, total = parser.parse_args(), Counter()
    for seed in range(args.first, args.first + args.robots):
        with tempfile.TemporaryDirectory() as folder, Database(Path(folder)) as database:
            total += judge(seed, args.unchanged, ExperienceStore(database))
    print(f"of {args.robots}: friction named in {total['friction']}, play in {total['backlash']}")
    print(f"alarms in {total['alarms']} of {args.robots * args.unchanged} unchanged checks")
