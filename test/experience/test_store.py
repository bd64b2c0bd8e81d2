import resource
import signal

import pytest

from meta_agent_ros.errors import StoreError
from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.store.database import Database

from support.killed_writers import acknowledged_and_lost


def test_killed_writers_lose_nothing_that_was_acknowledged(tmp_path):
    acknowledged, lost = acknowledged_and_lost(tmp_path, 12)
    assert acknowledged >= 12 and not lost


def test_disk_that_takes_no_more_is_an_error_and_writing_goes_on_once_it_does(tmp_path):
    store, limits = ExperienceStore(Database(tmp_path)), resource.getrlimit(resource.RLIMIT_FSIZE)
    store.add(Record(kind="note", summary="before"))
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(StoreError, match=r"store\.sqlite3: .*disk"):
            store.add(Record(kind="note", summary="x" * 2**22))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    store.add(Record(kind="note", summary="after"))
    assert [hit.record.summary for hit in store.retrieve(Query())] == ["after", "before"]
