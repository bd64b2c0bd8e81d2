"""Four processes add records while they are killed at random."""

import multiprocessing
import os
import random
import time
import uuid

from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.store.database import Database


def _write(folder):
    store = ExperienceStore(Database(folder))
    acknowledged = os.open(folder / "acknowledged", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    while True:
        name = uuid.uuid4().hex
        store.add(Record(id=name, kind="note", summary=f"mark {name}"), {"name": name})
        os.write(acknowledged, f"{name}\n".encode())


def acknowledged_and_lost(folder, kills):
    """A record counts as lost if it, its trace or its place in the index is missing."""
    chance, context = random.Random(0), multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["meta_agent_ros.experience.store"])
    log = folder / "acknowledged"
    log.touch()

    def start():
        process = context.Process(target=_write, args=(folder,))
        process.start()
        return process

    writers = [start() for _ in range(4)]
    try:
        for _ in range(kills):
            size = log.stat().st_size
            while log.stat().st_size == size:
                assert all(writer.is_alive() for writer in writers)
                time.sleep(0.005)
            time.sleep(chance.uniform(0, 0.05))
            victim = writers.pop(chance.randrange(4))
            victim.kill()
            victim.join()
            writers.append(start())
    finally:
        for writer in writers:
            writer.kill()
            writer.join()
    with Database(folder) as database:
        assert database.query("PRAGMA integrity_check")[0][0] == "ok"
        store, names = ExperienceStore(database), log.read_text().split()

        def is_whole(name):
            hits = store.retrieve(Query(text=name, text_required=True))
            return [hit.record.id for hit in hits] == [name] and store.trace(name) == {"name": name}

        return len(names), [name for name in names if not is_whole(name)]
