import sqlite3
from contextlib import closing

import pytest

from meta_agent_ros.errors import StoreError
from meta_agent_ros.store.database import FILE_NAME, Database

FIRST, SECOND = ("CREATE TABLE t (a)",), ("ALTER TABLE t ADD b DEFAULT 7",)


def test_migration_keeps_rows_and_a_newer_schema_is_refused(tmp_path):
    with Database(tmp_path) as database:
        database.migrate("mine", [FIRST])
        database.query("INSERT INTO t VALUES (1)")
    with Database(tmp_path) as database:
        database.migrate("mine", [FIRST, SECOND])
        with pytest.raises(StoreError, match="schema version 2"):
            database.migrate("mine", [FIRST])
        assert tuple(database.query("SELECT * FROM t")[0]) == (1, 7)


def test_failed_migration_changes_nothing(tmp_path):
    with Database(tmp_path) as database:
        with pytest.raises(StoreError):
            database.migrate("mine", [FIRST, ("NOT SQL",)])
        assert not database.query("SELECT 1 FROM sqlite_master WHERE name = 't'")


@pytest.mark.parametrize("cause", ["damaged", "not ours"])
def test_file_that_is_damaged_or_foreign_is_left_as_it_is(tmp_path, cause):
    path = tmp_path / FILE_NAME
    if cause == "damaged":
        path.write_bytes(b"junk" * 2000)
    else:
        with closing(sqlite3.connect(path)) as other:
            other.execute("CREATE TABLE theirs (a)")
    before = path.read_bytes()
    with pytest.raises(StoreError, match=cause):
        Database(tmp_path)
    assert path.read_bytes() == before
