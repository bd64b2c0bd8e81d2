import git
import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.provenance import fingerprints
from meta_agent_ros.provenance.fingerprints import content_hash, workspace_commit
from meta_agent_ros.provenance.record import Provenance
from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.store.database import Database


@pytest.fixture
def store(tmp_path):
    return ProvenanceStore(Database(tmp_path / "data"))


def hashed(path, text):
    path.write_text(text)
    return {str(path): content_hash(path)}


def test_lineage_follows_parents_files_and_mentions_both_ways(store, tmp_path):
    log, fit = hashed(tmp_path / "log", "1 2"), hashed(tmp_path / "fit", "3")
    fitted = store.add(Provenance(tool="fit", read=log, wrote=fit))
    store.add(Provenance(tool="unrelated"))
    design = store.add(Provenance(tool="design", read=fit))
    note = store.add(Provenance(tool="note", inputs={"text": f"{design.id}, p_000000000000"}))
    last = store.add(Provenance(tool="report", parents=(note.id, fitted.id)))
    back = store.lineage(last.id[:8])
    assert [each.tool for each in back] == ["report", "note", "design", "fit", "file"]
    assert back[-1].wrote == log and note.parents == (design.id,)
    assert store.lineage(back[-1].id, descendants=True) == back[::-1]


def test_file_changed_by_someone_else_is_a_new_source(store, tmp_path):
    store.add(Provenance(tool="write", wrote=hashed(tmp_path / "a", "ours")))
    reader = store.add(Provenance(tool="read", read=hashed(tmp_path / "a", "theirs")))
    assert [each.tool for each in store.lineage(reader.id)] == ["read", "file"]


def test_duplicate_needs_the_same_inputs_success_and_unchanged_files(store, tmp_path):
    read = hashed(tmp_path / "log", "1")
    first = store.add(Provenance(tool="fit", inputs={"a": 2, "b": [0.5]}, read=read))
    store.add(Provenance(tool="fit", inputs={"a": 3}, status="error"))
    assert store.find_duplicate("fit", {"b": [0.5], "a": 2.0}) == first
    assert store.find_duplicate("fit", {"a": 3}) is None
    assert store.find_duplicate("fit", first.inputs, workspace="/elsewhere") is None
    (tmp_path / "log").write_text("2")
    assert store.find_duplicate("fit", first.inputs) is None


def test_action_rests_on_its_tasks_last_action_and_the_measurements_since(store):
    def add(task_id="t", **fields):
        return store.add(Provenance(tool="x", task_id=task_id, **fields)).id

    add(), add(changes=True)
    expected = [add(changes=True), add()]
    add(changes=True, status="rejected"), add("other", changes=True)
    assert store.since_last_action("t", 9) == expected[::-1]


def test_unknown_parent_stores_nothing(store, tmp_path):
    with pytest.raises(InputError, match="no provenance record p_1"):
        store.add(Provenance(tool="a", parents=("p_1",), read=hashed(tmp_path / "log", "1")))
    assert store.recent() == []


def test_chain_longer_than_the_stack_is_followed(store):
    last = store.add(Provenance(tool="step"))
    with store.database.transaction():
        for _ in range(1500):
            last = store.add(Provenance(tool="step", parents=(last.id,)))
    assert len(store.lineage(last.id)) == 1501


def test_huge_file_is_sampled_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprints, "SAMPLE_ABOVE", 2**17)
    one, two = (hashed(tmp_path / end, "x" * 2**18 + end).popitem()[1] for end in "ab")
    assert one != two and one.startswith("sampled:")


def test_commit_is_found_from_a_subfolder(tmp_path):
    (inner := tmp_path / "src").mkdir()
    repo = git.Repo.init(tmp_path)
    assert workspace_commit(inner) == ""
    commit = repo.index.commit("first")
    assert workspace_commit(inner) == commit.hexsha


def test_uncommitted_changes_are_flagged(tmp_path):
    from support.tool_bench import Bench

    bench = Bench(tmp_path)
    bench("read_file", path=bench.put("a", "1").name)
    with bench.commit(a="1", **{".gitattributes": "a filter=x"}).config_writer() as settings:
        settings.set_value("core", "fsmonitor", "touch ran")
        settings.set_value('filter "x"', "clean", "touch ran")
    bench("read_file", path="a")
    bench("read_file", path=bench.put("a", "2").name)
    assert not (bench.workspace / "ran").exists()
    assert [each.dirty for each in bench.provenance.recent(tool="read_file")] == [True, False, None]
