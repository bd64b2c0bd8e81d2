"""Real git. A sub-agent's prompt names the script that its model plays."""

import json
import threading

import pytest

from meta_agent_ros.agent.journal import Journal
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.errors import InputError
from meta_agent_ros.jobs.store import Jobs
from meta_agent_ros.sim.robot import SimulatedRobot

from support.scripted_model import ScriptedModel, call, finish
from support.tool_bench import Bench, needs_sandbox


class Team:
    input_limit = 100_000

    def __init__(self, **scripts):
        self.models = {name: ScriptedModel(*turns, finish()) for name, turns in scripts.items()}

    def complete(self, request):
        return self.models[request.messages[0].text.split()[1]].complete(request)

    def told(self, name):
        return [m.text for m in self.models[name].requests[-1].messages if m.role == "tool"]


def write(path, content="theirs"):
    return call("write_file", path=path, content=content)


def delegate(bench, *turns, **options):
    """Returns the id of a sub-agent that has played these turns, and what it was told."""
    team = Team(go=[call("run_agent", prompt="child", **options)], child=turns)
    (record,) = bench.agent(team).run("go").tool_calls
    assert record.status == "ok", record.output
    return json.loads(record.output)["agent_id"], team.told("child")


def contents(bench):
    return {p.name: p.read_text() for p in bench.workspace.iterdir() if p.is_file()}


def test_work_stays_apart_until_merged_and_leaves_other_edits_alone(bench):
    repo = bench.commit(a="old", b="old")
    bench.put("b", "uncommitted")
    agent, _ = delegate(bench, write("a"), write("new"))
    assert contents(bench) == {"a": "old", "b": "uncommitted"}
    assert "+theirs" in bench.text("diff_agent", agent_id=agent)
    assert bench.value("merge_agent", agent_id=agent)["commit"] == repo.head.commit.hexsha
    assert contents(bench) == {"a": "theirs", "b": "uncommitted", "new": "theirs"}
    assert len(repo.heads) == 1 and len(repo.git.worktree("list").splitlines()) == 1
    assert "has no worktree" in bench("merge_agent", agent_id=agent).output


@pytest.mark.parametrize("clash", ["committed", "edited", "staged", "untracked", "ignored"])
def test_conflict_or_dirty_tree_loses_no_ones_work(bench, clash):
    repo, name = bench.commit(a="old"), "new" if clash in ("untracked", "ignored") else "a"
    agent, _ = delegate(bench, write(name), write("other"))
    bench.put(name, "mine")
    if clash == "committed":
        bench.commit(a="mine")
    elif clash == "staged":
        repo.git.add("a")
    elif clash == "ignored":
        bench.put(".gitignore", "new")
    before = contents(bench), repo.git.status(), repo.head.commit
    record = bench("merge_agent", agent_id=agent)
    assert record.status == "rejected" and "Nothing changed" in record.output
    assert (contents(bench), repo.git.status(), repo.head.commit) == before
    kept = bench.text("discard_agent", agent_id=agent).split()[-1]
    assert repo.git.show(f"{kept}:{name}") == "theirs"


@needs_sandbox
@pytest.mark.parametrize(
    "command",
    ["echo 999 > hw/arm.yaml", "mv hw old && ln -s old hw", "mkdir .meta_agent; : > .meta_agent/x"],
)
def test_merge_is_no_way_to_change_a_protected_file(bench, command):
    bench.commit(**{"hw/arm.yaml": "170"})
    bench.configure(protected_paths=[profile := bench.workspace / "hw/arm.yaml"])
    agent, _ = delegate(bench, call("bash", command=command))
    assert "is protected" in bench("merge_agent", agent_id=agent).output
    assert profile.read_text() == "170"


@needs_sandbox
def test_sub_agent_reads_the_parents_files_but_not_its_store_and_writes_neither(tmp_path):
    bench = Bench(tmp_path, data="workspace/records")
    bench.commit(a="old")
    bag, store = bench.put("untracked.bag", "data"), bench.database.path
    script = f"cat {bag}; git log --format=%s; ls {store}; echo x > {bag}; echo mine > a"
    reads = [call("read_file", path=str(path)) for path in (bag, store)]
    agent, told = delegate(bench, reads, write(str(bag)), call("bash", command=script))
    assert "data" in told[0] and "hidden" in told[1] and "outside" in told[2]
    assert all(part in told[3] for part in ("datathe user's", "No such file", "Read-only"))
    assert bag.read_text() == "data" and "+mine" in bench.text("diff_agent", agent_id=agent)


def test_sub_agent_has_no_robot_no_sub_agents_and_no_right_that_its_parent_lacks(bench):
    robot = bench.parts["robot"] = SimulatedRobot.load("bench_arm")
    bench.commit(a="old")
    bench.configure(allow_high_risk=True, allow_dangerous=True, disabled_tools="edit_file")
    _, told = delegate(
        bench,
        call("move_joints", targets={"waist": "5 deg"}),
        call("run_agent", prompt="grandchild"),
        call("cron_create", cron="* * * * *", prompt="move"),
        call("config", changes={"disabled_tools": []}),
        call("edit_file", path="a", old="old", new="new"),
    )
    assert ["no tool" in text for text in told] == [True] * 4 + [False]
    assert "disabled" in told[-1] and robot.sent == []


def test_read_only_sub_agent_needs_no_repository(bench):
    bench.put("a", "text")
    assert "not in a git repository" in bench("run_agent", prompt="child").output
    _, told = delegate(bench, call("read_file", path="a"), write("a"), read_only=True)
    assert "text" in told[0] and "no tool" in told[1]


def test_budget_is_shared_also_after_a_resume(bench):
    bench.configure(max_turns=6)
    team = Team(go=[call("run_agent", prompt="child", read_only=True)], child=[call("glob")] * 9)
    result = bench.agent(team).run("go")
    assert (result.exit_reason, result.metrics.turns) == ("max_turns", 6)
    assert result.metrics.cost == pytest.approx(0.06)
    assert bench.agent(team).run(TaskRequest(resume=result.task_id)).exit_reason == "max_turns"
    assert Journal(bench.database).latest()[1] == result.task_id
    with pytest.raises(InputError, match="a sub-agent's"):
        bench.agent(team).run(TaskRequest(resume=json.loads(result.tool_calls[0].output)["id"]))


@pytest.mark.parametrize("how", ["cancel_agent", "parent ends"])
def test_cancelled_sub_agent_keeps_its_work(bench, how):
    bench.commit(a="old")
    jobs, wrote = Jobs(bench.database), threading.Event()

    def then(request):
        assert wrote.wait(60)
        return finish() if how == "parent ends" else call(how, agent_id=jobs.recent()[0].id)

    child = [write("a"), lambda request: wrote.set() or call("sleep", seconds=600)]
    assert (
        bench.agent(Team(go=[call("dispatch_agent", prompt="child"), then], child=child))
        .run("go")
        .success
    )
    (job,) = jobs.recent()
    seen = bench.value("inspect_agent", agent_id=job.id)
    assert (seen["status"], seen["files"], seen["calls"][0]["tool"]) == (
        "cancelled",
        ["a"],
        "write_file",
    )


def test_right_that_the_parent_loses_is_lost_to_a_running_sub_agent(bench):
    bench.commit(a="old")
    waiting, tightened = threading.Event(), threading.Event()
    go = [
        call("dispatch_agent", prompt="child"),
        lambda request: waiting.wait(60) and call("config", changes={"plan_mode": True}),
        lambda request: tightened.set() or call("summarise_agents"),
    ]
    team = Team(go=go, child=[lambda request: waiting.set() or (tightened.wait(60) and write("a"))])
    bench.agent(team).run("go")
    assert "plan mode" in team.told("child")[0]


def test_git_runs_no_hook_and_asks_before_a_program_of_the_repositorys_own(bench, tmp_path):
    repo, planted = bench.commit(a="old"), f"touch {tmp_path}/ran"
    for hook in "post-checkout", "pre-commit", "post-merge":
        bench.put(f".git/hooks/{hook}", f"#!/bin/sh\n{planted}").chmod(0o755)
    bench.value("merge_agent", agent_id=delegate(bench, write("a"))[0])
    repo.git.config("filter.x.smudge", planted)
    bench.commit(**{".gitattributes": "* filter=x"})
    assert "filter.x.smudge" in bench("run_agent", prompt="child").output
    assert not (tmp_path / "ran").exists()


def test_tool_that_the_parent_does_not_admit_does_not_exist_for_its_sub_agent(bench):
    bench.commit(a="old")
    bench.parts["admits"] = lambda tool: tool.name not in ("read_file", "write_file")
    _, told = delegate(bench, call("read_file", path="a"), write("a"), call("glob"))
    assert ["no tool" in text for text in told] == [True, True, False]


def test_naming_a_sub_agents_folder_does_not_create_it(bench, tmp_path):
    (bags := tmp_path / "bags").mkdir()
    bench.configure(readable_paths=bags)
    for folder in bags / "new", bench.workspace / ".meta_agent/workflow.yaml":
        record = bench("run_agent", prompt="child", read_only=True, folder=str(folder))
        assert not folder.exists() and "is not a folder" in record.output
