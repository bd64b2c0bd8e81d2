"""Two teammates and a real git repository; and pruning."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import git
import pytest

from meta_agent_ros import SimulatedRobot, TuneRequest, tune
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.experience.sync import sync
from meta_agent_ros.store.database import Database


@pytest.fixture
def team(tmp_path):
    git.Repo.init(tmp_path / "team.git", bare=True)
    stores = [ExperienceStore(Database(tmp_path / name)) for name in ("one", "two")]
    return str(tmp_path / "team.git"), *stores


def summaries(records):
    return {record.summary for record in records}


def test_reviewed_records_are_shared_even_when_both_push_at_once(team):
    remote, *stores = team
    for number, store in enumerate(stores):
        store.add(Record(kind="note", summary=f"lesson {number}"), {"t": [number]})
        store.add(Record(kind="note", summary="unreviewed", author="model"))
    for _ in range(2):
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda store: sync(store, remote), stores))
    for store in stores:
        assert summaries(store.recent()) == {"lesson 0", "lesson 1"}
        assert len(store.recent(status="pending")) == 1
        assert all(store.trace(record.id) for record in store.recent())
        assert vars(sync(store, remote)) == {"received": 0, "sent": 0, "unreadable": []}


def test_two_edits_of_one_record_both_survive(team):
    remote, one, two = team
    record = one.add(Record(kind="note", summary="first"))
    for store in one, two:
        sync(store, remote)
    one.revise(record.id, summary="earlier edit")
    two.revise(record.id, summary="later edit")
    for store in two, one, two:
        sync(store, remote)
    for store in one, two:
        assert store.get(record.id).summary == "later edit"
        assert summaries(store.revisions(record.id)) == {"first", "earlier edit"}


@pytest.mark.parametrize("earlier_release", [False, True])
def test_a_later_edit_of_another_field_does_not_revive_a_retired_record(team, earlier_release):
    remote, one, two = team
    record = one.add(Record(kind="note", summary="first"))
    for store in one, two:
        sync(store, remote)
    if earlier_release:
        one.add(record.model_copy(update={"status": "retired", "revised": record.created}))
    else:
        one.revise(record.id, status="retired")
    two.revise(record.id, tags=["elbow"])
    for store in two, one, two:
        sync(store, remote)
    for store in one, two:
        assert (store.get(record.id).status, store.get(record.id).tags) == ("retired", ("elbow",))
        assert vars(sync(store, remote)) == {"received": 0, "sent": 0, "unreadable": []}
    two.revise(record.id, status="active")
    for store in two, one:
        sync(store, remote)
    assert one.get(record.id).status == "active"


def test_undo_takes_back_this_robots_tuning_and_not_a_teammates_later_one(team):
    remote, mine, theirs = team
    robot = SimulatedRobot.load("bench_arm")
    for store, joint in (mine, "elbow"), (theirs, "waist"):
        about = {"kind": "tuning", "task_type": "tune_pid", "robot": "bench_arm", "task_id": joint}
        now = asdict(robot.gains(joint))
        data = {"changed": True, "before": now | {"kp": 7.0}}
        store.add(Record(**about, summary="tuned", subject=joint, config=now, data=data))
    for store in theirs, mine:
        sync(store, remote)
    waist = robot.gains("waist")
    assert tune(robot, TuneRequest(joints=(), undo=True), experience=mine).success
    assert (robot.gains("elbow").kp, robot.gains("waist")) == (7, waist)


def test_prune_keeps_records_gains_and_what_is_new(team, cli):
    _, store, _ = team
    old, new = (
        store.add(Record(kind="trial", summary="s", **at), {"t": [1]})
        for at in ({"created": 1e9}, {})
    )
    (folder := store.database.data_dir / "tuning/run").mkdir(parents=True)
    for name in "report.html", "gains.yaml", "new.png":
        (folder / name).write_text("x")
        os.utime(folder / name, None if "new" in name else (1e9, 1e9))
    options = "--data-dir", store.database.data_dir, "--json"
    assert json.loads(cli("prune", "--dry-run", *options)[1])["files"] == 1
    assert store.trace(old.id) and cli("prune", *options)[0] == 0
    assert {path.name for path in folder.iterdir()} == {"gains.yaml", "new.png"}
    assert store.get(old.id) == old and not store.trace(old.id) and store.trace(new.id)
