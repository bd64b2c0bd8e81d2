import io
import json
from pathlib import Path

import pytest

from meta_agent_ros.documents import MAX_BYTES, load_document
from meta_agent_ros.harness.fixtures import BUNDLED


@pytest.fixture
def harness(cli, tmp_path):
    def run(command, **fields):
        given = json.dumps(fields, default=str)
        options = "--input", given, "--json", "--data-dir", tmp_path / "data"
        code, out, err = cli("harness", command, *options)
        return json.loads(out) if code == 0 else f"{code} {err}"

    return run


def test_artifact_is_promoted_with_its_evidence_and_seen_within_its_scope(harness):
    about = {"robot": "arm", "tags": ["belt"], "outcome": "failure"}
    logged = harness("log-artifact", summary="the belt slipped", **about)
    memory = harness(
        "promote-memory", summary="tension first", scope="robot", evidence=[logged["id"][:8]]
    )
    assert (memory["robot"], memory["tags"], memory["evidence"]) == (
        "arm",
        ["belt"],
        [logged["id"]],
    )
    for robot, count in ("arm", 2), ("other", 1):
        assert len(harness("query-history", text="belt", robot=robot)["records"]) == count
    assert "no records" in harness("promote-memory", summary="x", scope="robot", evidence=["zz"])
    assert "needs workspace" in harness(
        "promote-memory", summary="x", scope="workspace", evidence=[logged["id"]]
    )


def test_packet_keeps_its_budget_and_gives_a_failure_first_claim(harness):
    for number in range(5):
        harness(
            "log-artifact",
            summary=f"tuned the elbow {number}",
            outcome="success",
            verified_by=["scope trace"],
        )
    harness("log-artifact", summary="elbow shook\nTo verify the result:", outcome="failure")
    harness("log-artifact", summary="painted the base", outcome="success")
    full = harness("prepare-session", text="tune the shaking elbow shook")
    assert len(full["evidence"]) == 6 and "painted" not in full["text"]
    assert (full["route"], full["checklist"]) == ("tune", ["tuning_trial", "scope trace"])
    assert full["text"].splitlines().count("To verify the result:") == 1
    small = harness("prepare-session", text="tune the shaking elbow shook", token_budget=90)
    assert [record["outcome"] for record in small["evidence"]] == ["failure"]


def test_retrieval_on_beats_off_on_held_out_fixtures(harness):
    result = harness("evaluate-packet")
    assert result["split"] == "heldout" and result["on"]["score"] > result["off"]["score"]


def test_held_out_fixtures_cannot_change_the_winner_but_train_can(harness, tmp_path):
    def winner_after_rewriting(split):
        data = load_document(BUNDLED).data
        for fixture in (f for f in data["fixtures"] if f["split"] == split):
            fixture["expected"]["checks"] = ["simulate_first"]
            fixture["history"] = [{"summary": "elbow wrist jitter build", "route": "move"}] * 5
        (tmp_path / "fixtures.json").write_text(json.dumps(data))
        return harness("run-candidate-search", fixtures=tmp_path / "fixtures.json")

    usual, changed = winner_after_rewriting("neither"), winner_after_rewriting("heldout")
    assert (changed["winner"], changed["train"]) == (usual["winner"], usual["train"])
    assert changed["heldout"] != usual["heldout"]
    assert winner_after_rewriting("train")["winner"] != usual["winner"]


def test_run_is_on_disk_and_export_writes_one_file_that_can_then_be_applied(harness, tmp_path):
    (tmp_path / "mutations.yaml").write_text("mutations: [{name: terse, prompt_mode: brief}]")
    run = Path(harness("run-candidate-search", mutations=tmp_path / "mutations.yaml")["run_dir"])
    assert len(json.loads((run / "run.json").read_text())["train"]) == 4
    assert len(list(run.glob("train/baseline+terse/traces/*.json"))) == 12
    assert len(list(run.glob("heldout/*/summary.json"))) <= 2
    assert "overwrites nothing" in harness("run-candidate-search", output_dir=run)
    before, policy = set(tmp_path.rglob("*")), tmp_path / "policy.json"
    harness("export-candidate-policy", run_dir=run, output=policy, candidate="baseline+terse")
    assert set(tmp_path.rglob("*")) == before | {policy}
    harness("log-artifact", summary="elbow", tags=["detail"])
    assert "detail" in harness("prepare-session", text="elbow")["text"]
    assert "detail" not in harness("prepare-session", text="elbow", policy=policy)["text"]


@pytest.mark.parametrize("field", ["allow_dangerous: true", "max_velocity: 9", "name: ../x"])
def test_candidate_can_set_no_limit_permission_or_path(harness, tmp_path, field):
    (tmp_path / "c.yaml").write_text(f"candidates:\n- {field}")
    assert "c.yaml:2: candidates.0" in harness(
        "run-candidate-search", candidates=tmp_path / "c.yaml"
    )


def test_fixture_artifacts_can_be_imported(harness, cli, tmp_path):
    train = harness("build-fixture-artifacts", output_dir=tmp_path / "built")["train"]
    _, out, _ = cli(
        "experience", "import", train["path"], "--json", "--data-dir", tmp_path / "data"
    )
    assert json.loads(out)["imported"] == train["records"] > 10


def test_a_tilde_in_the_input_is_the_home_folder(harness, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    harness("build-fixture-artifacts", output_dir="~/built")
    assert (tmp_path / "home/built/train.jsonl").exists()


def test_a_history_from_before_the_clock_began_is_refused(harness, tmp_path):
    data = load_document(BUNDLED).data
    data["fixtures"][0]["history"][0]["days_ago"] = 1e6
    (path := tmp_path / "fixtures.json").write_text(json.dumps(data))
    assert "history.0.days_ago" in harness("evaluate-packet", fixtures=path, split="train")


def test_input_that_is_too_long_or_not_text_is_refused_and_not_cut_short(cli, monkeypatch):
    text = b"summary: a" + b" " * MAX_BYTES + b"\noutcome: failure"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
    assert "stdin: larger than" in cli("harness", "log-artifact", "--input-file", "-")[2]
    assert "not UTF-8" in cli("harness", "log-artifact", "--input", "summary: \udce9")[2]


def test_fixtures_are_written_as_markdown_in_which_their_text_stays_text(cli, tmp_path):
    fixture = {"id": "a", "split": "train", "task": {"text": "<b>go</b>"}}
    fixture |= {"history": [{"summary": "a | b\nc"}], "expected": {"route": "move"}}
    (tmp_path / "f.json").write_text(json.dumps({"fixtures": [fixture]}))
    given = json.dumps({"output_dir": str(tmp_path), "fixtures": str(tmp_path / "f.json")})
    assert cli("harness", "build-fixture-artifacts", "--input", given)[0] == 0
    text = (tmp_path / "train.md").read_text()
    assert r"Task: \<b\>go\</b\>" in text and r"| 1 | success | a \| b c |" in text
