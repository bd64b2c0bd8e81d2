import json
import math

import pytest

from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.store.database import Database


@pytest.fixture
def on(cli, tmp_path):
    for robot in "left", "right":
        with Database(tmp_path / robot) as database:
            about = {"kind": "trial", "robot": robot, "metrics": {"iae": math.inf}}
            record = Record(id=robot, summary=f"{robot} 肘关节", **about)
            ExperienceStore(database).add(record, {"time": [0, 1]})

    def run(robot, *arguments):
        code, out, err = cli("experience", *arguments, "--json", "--data-dir", tmp_path / robot)
        return json.loads(out) if code == 0 else err

    return run


def test_import_merges_with_traces_and_a_second_time_changes_nothing(on, tmp_path):
    file = tmp_path / "left.jsonl"
    on("left", "export", file)
    assert [on("right", "import", file)["imported"] for _ in range(2)] == [1, 0]
    assert on("right", "show", "left") == on("left", "show", "left")
    assert len(on("right", "search", "关节")["records"]) == 2


def test_later_revision_wins_on_either_side_and_the_loser_is_kept(on, tmp_path):
    file = tmp_path / "left.jsonl"
    on("left", "export", file)
    on("right", "import", file)
    on("right", "edit", "left", "--summary", "corrected")
    assert on("right", "import", file)["imported"] == 0
    on("left", "retire", "left")
    on("left", "export", file)
    on("right", "import", file)
    merged = on("right", "show", "left")
    assert merged["status"] == "retired" and merged["earlier"][-1]["summary"] == "corrected"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 2', "left.jsonl:1: version"),
        ("]}}\n", ']}}\n{"id": "x", "created": 1}', "left.jsonl:3: kind"),
        ("]}}\n", "]}}\n" + "[" * 100_000, "left.jsonl:3: not one JSON"),
    ],
    ids=range(3),
)
def test_bad_file_is_refused_whole(on, tmp_path, old, new, cause):
    file = tmp_path / "left.jsonl"
    on("left", "export", file)
    file.write_text(file.read_text().replace(old, new))
    assert cause in on("right", "import", file)
    assert len(on("right", "list")["records"]) == 1


def test_an_empty_id_does_not_stand_for_the_only_record(on):
    assert "id is empty" in on("left", "retire", "")
