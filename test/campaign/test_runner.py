import csv
import sys
from pathlib import Path

import pytest

from meta_agent_ros.campaign.runner import Campaign
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.validation.hooks import Hook, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding

FRAGILE = """
import os, time
def run(how):
    if how == "hangs": time.sleep(500)
    if how == "dies": os.kill(os.getpid(), 9)
    if how == "exits": raise SystemExit(3)
    if how == "raises": 1 / 0
    odd = {"nan": float("nan"), "other": {"speed": 1}, "none": None, "mass": "2 kg"}
    return odd.get(how, "5 mm")
"""
FAILURES = {
    "hangs": "more than 3 s",
    "dies": "crashed: Killed",
    "exits": "SystemExit(3)",
    "raises": "ZeroDivisionError",
    "nan": "cost is nan",
    "other": "no cost, only speed",
    "none": "None, not a number",
    "mass": "wrong dimension",
}
TWO_STAGES = [{"name": "a", "levels": 2}, {"name": "b", "levels": 3, "checkpoint": "Look first."}]


def only(campaign):
    return [result for results in campaign.results().values() for result in results]


def test_an_evaluator_that_goes_wrong_fails_that_point_alone(campaign, store, tmp_path):
    (tmp_path / "fragile.py").write_text(FRAGILE)
    run = campaign(
        {"workers": 2},  # so that the others run while one hangs
        factors={"how": [*FAILURES, "works"]},
        objectives={"cost": {"unit": "m"}},
        evaluator={"kind": "python", "function": "fragile.py:run", "timeout": 3},
    )
    assert run.run().success
    *failed, sound = only(run)
    assert sound.outputs == {"cost": 0.005}
    for result, cause in zip(failed, FAILURES.values(), strict=True):
        assert cause in result.error
    assert len(store.recent(kind="evaluation", outcome="failure")) == len(FAILURES)


def test_a_command_gets_each_value_as_text_and_the_csv_keeps_it_text(campaign, tmp_path):
    script = "import sys; print('working'); print(len(sys.argv[1]));"
    script += " sys.exit('=no' * ('@' in sys.argv[1]) or 0)"
    run = campaign(
        factors={"word": ["=1+1; touch hit", "$(touch hit)", "@a"]},
        evaluator={"kind": "command", "command": [sys.executable, "-S", "-c", script, "{word}"]},
    )
    state = run.run()
    with Path(state.csv_path).open(encoding="utf-8-sig") as file:
        rows = [(row["word"], row["cost"], row["failure"]) for row in csv.DictReader(file)]
    assert rows == [
        ("'=1+1; touch hit", "15.0", ""),
        ("$(touch hit)", "12.0", ""),
        ("'@a", "", "it exited with 1: =no"),
    ]
    assert not (tmp_path / "hit").exists()


def test_a_point_on_record_runs_again_only_if_asked_or_if_its_code_changed(campaign, tmp_path):
    def run(code, fresh=False, levels=3):
        (tmp_path / "f.py").write_text(code)
        evaluator = {"kind": "python", "function": "f.py:f"}
        (made := campaign(fresh=fresh, evaluator=evaluator, stages={"levels": levels})).run()
        return made, [result.reused for result in only(made)]

    first, _ = run("f = lambda x: x")
    assert run("f = lambda x: x", levels=5)[1] == [True, False, True, False, True]
    assert not any(run("f = lambda x: x", fresh=True)[1])
    assert not any(run("f = lambda x: -x")[1])
    with pytest.raises(InputError, match="has changed since"):
        Campaign.load(first.resources, first.state.id).run()


def test_checks_and_hooks_judge_each_point_and_lineage_leads_to_the_source(
    campaign, store, tmp_path
):
    (tmp_path / "f.py").write_text("f = lambda x: x")
    veto = Hook("veto", lambda a: [Finding("not there")] * (a.inputs["x"] == 0), Stage.BEFORE)
    evaluator = {"kind": "python", "function": "f.py:f"}
    run = campaign({"hooks": HookChain([veto])}, checks="cost < 4", evaluator=evaluator)
    assert run.run().conclusion["front"][0]["point"] == {"x": 1}
    assert [r.error for r in only(run)] == ["not there", "", "", "", "it fails the check cost < 4"]
    lineage = ProvenanceStore(store.database).lineage(run.state.provenance)
    assert sum(record.tool == "campaign_evaluation" for record in lineage) == 5
    assert lineage[-1].inputs == {"path": str(tmp_path / "f.py")}


def test_a_checkpoint_holds_until_it_is_approved(campaign):
    run = campaign(stages=TWO_STAGES)
    assert run.run().status == run.run().status == "waiting" and not run.results()["b"]
    assert "Look first." in Path(run.state.report_path).read_text()
    assert run.run(approved=True).success and len(run.results()["b"]) == 3
    with pytest.raises(InputError, match="not waiting"):
        run.run(approved=True)


def test_only_one_process_runs_a_campaign(campaign):
    run = campaign()
    with run.records.opened(run.state.id), pytest.raises(MetaAgentError, match="another process"):
        run.run()


def test_an_evaluator_that_cannot_load_stops_the_stage_before_any_point(campaign, store, tmp_path):
    (tmp_path / "f.py").write_text("g = 1")
    run = campaign(evaluator={"kind": "python", "function": "f.py:f"})
    with pytest.raises(InputError, match="has no function f"):
        run.run()
    assert run.state.status == "failed" and not store.recent()


def test_only_the_points_that_look_best_are_promoted(campaign):
    def level(bias):
        return {"kind": "formula", "outputs": {"cost": f"(x - 1)^2 + {bias}"}}

    stages = [{"levels": 9, "fidelity": "low"}, {"design": "promote", "points": 3}]
    run = campaign(evaluator=None, fidelities={"low": level(-5), "high": level(0)}, stages=stages)
    assert "has cost 0, at x=1" in run.run().message
    assert sorted(r.point["x"] for r in run.results()["promote"]) == [0.5, 1, 1.5]


def test_adaptive_search_beats_random_search_and_keeps_its_constraints(campaign):
    def best(design):
        run = campaign(
            factors={"x": [-5, 5], "n": {"type": "integer", "min": 0, "max": 20}, "m": ["a", "b"]},
            constraints="x < n",
            objectives={"gain": "maximize"},
            evaluator={
                "kind": "formula",
                "outputs": {"gain": "(m == 'b') - (x - 1)^2 - (n - 6)^2"},
            },
            stages={"design": design, "points": 80},
        )
        state = run.run()
        assert all(r.point["x"] < r.point["n"] for r in only(run))
        return state.conclusion["front"][0]["outputs"]["gain"]

    assert best("adaptive") > max(best("random"), 0.8)


def test_a_plugin_comes_through_its_entry_point(campaign, tmp_path, monkeypatch):
    (tmp_path / "twice.py").write_text(
        "from meta_agent_ros.campaign.doe.study import DoeStudy\n"
        "class Twice(DoeStudy):\n"
        "    def plan(self, folder): return super().plan(folder)[:1]\n"
    )
    (info := tmp_path / "twice-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: twice\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[meta_agent_ros.campaigns]\ntwice = twice:Twice\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert [stage.name for stage in campaign(plugin="twice", stages=TWO_STAGES).stages] == ["a"]


def test_a_missing_extra_is_named_before_anything_runs(campaign, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(MetaAgentError, match=r"optuna.*\[campaign\]"):
        campaign(stages={"design": "adaptive", "points": 5})
