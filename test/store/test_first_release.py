"""What users stored with the first release is still read, and can be carried on."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from meta_agent_ros.agent.journal import Journal
from meta_agent_ros.agent.state import TaskState
from meta_agent_ros.campaign.resources import Resources
from meta_agent_ros.campaign.runner import Campaign
from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hosts.adapter import HostAdapter
from meta_agent_ros.jobs.schedule import Schedule
from meta_agent_ros.jobs.store import Jobs
from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.store.database import Database
from meta_agent_ros.workflow.progress import WorkflowProgress

WORKFLOW = "{name: w, phases: [{name: a}, {name: b, gates: [{name: g, approval: Sure}]}]}"


@pytest.fixture
def database(tmp_path):
    dump = Path(__file__).with_name("first_release.sql").read_text()
    with closing(sqlite3.connect(tmp_path / "store.sqlite3")) as connection:
        connection.executescript(dump.replace("WORKSPACE", str(tmp_path)))
    with Database(tmp_path) as opened:
        yield opened


def test_experience_is_found_through_its_index_with_its_trace_and_revisions(database):
    store = ExperienceStore(database)
    (hit,) = store.retrieve(Query(text="belt", text_required=True, config={"kp": 40}))
    assert (hit.record.outcome, hit.parts["nearness"]) == ("failure", 6)
    assert store.trace("belt") == {"time": [0, 1]}
    assert [record.outcome for record in store.revisions("belt")] == ["neutral"]


def test_a_waiting_campaign_goes_on_and_reuses_its_points(database, monkeypatch):
    monkeypatch.setattr("meta_agent_ros.campaign.doe.study.DoeStudy.report", lambda *_: ())
    campaign = Campaign.load(Resources(ExperienceStore(database), workers=1), "last")
    assert "has cost 0, at x=1" in campaign.run(approved=True).message
    assert [result.reused for result in campaign.results()["b"]] == [True, *[False] * 3, True]
    first = ProvenanceStore(database).find_duplicate("campaign_evaluation", {"x": 4})
    assert ProvenanceStore(database).lineage(first.id)[-1].inputs["stage"] == "a"


def test_tasks_jobs_schedules_gates_and_host_events_are_read(database, tmp_path):
    journal = Journal(database)
    state = TaskState.replay(journal.events(journal.latest()[0]))
    assert state.threads["main"].messages[-1].text == "It is the belt."
    assert [(job.status, job.result) for job in Jobs(database).recent()] == [
        ("succeeded", {"code": 0})
    ]
    assert [entry.config for entry in Schedule(database).entries()] == [{"max_turns": 5}]
    assert HostAdapter(ExperienceStore(database)).events()[0]["detail"] == "idle"
    (tmp_path / ".meta_agent").mkdir()
    (tmp_path / ".meta_agent/workflow.yaml").write_text(WORKFLOW)
    assert (
        WorkflowProgress(database, tmp_path).status()["gates"][0]["passed"] == "a person approved"
    )
