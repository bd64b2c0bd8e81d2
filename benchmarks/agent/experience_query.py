"""Query time and memory on a store of seeded records, in a process that only queries.

Usage: python -m benchmarks.agent.experience_query FOLDER [COUNT]
A store already in FOLDER is reused.
"""

import multiprocessing
import sys
import time
from pathlib import Path

import numpy as np

from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.store.database import Database

from support.experience_data import NOW, random_queries, random_records

BATCH = 8192


def fill(folder: str, count: int) -> None:
    with Database(folder) as database:
        store = ExperienceStore(database)
        for first in range(database.query("SELECT count(*) FROM experience")[0][0], count, BATCH):
            store.merge([(r, None) for r in random_records(first, min(BATCH, count - first))])


if __name__ == "__main__":
    count = int(sys.argv[2]) if sys.argv[2:] else 1_000_000
    writer = multiprocessing.Process(target=fill, args=(sys.argv[1], count))
    writer.start()
    writer.join()
    store, spans = ExperienceStore(Database(sys.argv[1])), []
    for query in random_queries(0, 300):
        began = time.perf_counter()
        store.retrieve(query, now=NOW)
        spans.append(time.perf_counter() - began)
    median, p95 = np.percentile(spans, (50, 95)) * 1e3
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    print(f"the process's first query: {spans[0] * 1e3:.0f} ms")
    print(f"{count:,} records: median {median:.1f} ms, p95 {p95:.1f} ms, peak {peak / 1e6:.0f} MB")
