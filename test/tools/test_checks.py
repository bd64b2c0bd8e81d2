import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.record import Record
from meta_agent_ros.tools.checks import constraint
from meta_agent_ros.tools.instrument import instrument_tool
from meta_agent_ros.tools.policy import Decision, Redirect
from meta_agent_ros.validation.hooks import Hook, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding, Severity

from support.scripted_model import ScriptedModel, call, finish


def torque(mass: float, reach: str = "1 m", gain: float = 1.0) -> dict[str, float]:
    return {"torque": 9.81 * mass / gain}


@pytest.fixture
def checked(bench):
    bench.parts["tools"] = [
        instrument_tool(
            torque,
            risk="read_only",
            inputs={"mass": {"unit": "kg", "min": 0, "typical": "2000 g"}, "reach": {"unit": "m"}},
            outputs={"torque": {"unit": "N*m", "max": "0.1 kN*m"}},
            hooks=[constraint("torque > 0", lambda values: values["torque"] > 0, Stage.AFTER)],
        )
    ]
    return bench


@pytest.mark.parametrize(
    ("arguments", "ran", "cause"),
    [
        ({"mass": -1}, False, "mass -1 kg is below 0 kg"),
        ({"mass": 2000}, False, "mass 2000 kg is far from the typical 2 kg"),
        ({"mass": 2, "reach": "3 s"}, False, "wrong dimension"),
        ({"mass": 15}, True, "torque 147 N*m exceeds 100 N*m"),
        ({"mass": 2, "gain": -1}, True, "it must hold that torque > 0"),
        ({"mass": 2, "gain": 1e-320}, True, "not a finite number"),
    ],
)
def test_checks_reject_before_and_after_and_are_on_record(checked, arguments, ran, cause):
    record = checked("torque", **arguments)
    assert (record.status, record.ran) == ("rejected", ran) and cause in record.output
    assert cause in checked.provenance.get(record.provenance).verdicts[0]["message"]


def test_a_person_can_pass_an_odd_size_but_not_a_broken_bound(checked):
    checked.parts["person"] = lambda question, timeout: "yes"
    assert [checked("torque", mass=m).status for m in (0.01, -1)] == ["ok", "rejected"]


def test_good_call_has_an_id_its_commit_and_can_be_found_again(checked, cli):
    commit = checked.commit(a="").head.commit.hexsha
    done = checked.value("torque", mass=2, reach="1 m")
    record = checked.value("get_provenance", id=done["provenance"])
    assert (record["commit"], record["outputs"]) == (commit, {"torque": 19.62})
    found = checked.value("find_duplicate", tool="torque", arguments={"mass": 2.0, "gain": 1})
    assert found["id"] == checked.value("list_recent")[0]["id"] == done["provenance"]
    where = "--data-dir", checked.database.data_dir
    assert cli("provenance", "duplicate", "torque", "{mass: 3}", *where)[0] == 1
    for command in ["list"], ["show", found["id"][:6]], ["duplicate", "torque", "{mass: 2}"]:
        code, out, _ = cli("provenance", *command, *where)
        assert code == 0 and found["id"] in out
    assert cli("provenance", "lineage", "nothing", *where)[0] == 2


def test_known_failures_are_pointed_out(checked):
    assert "last time" not in checked("torque", mass=2, gain=0).output
    assert "the same call failed last time" in checked("torque", mass=2, gain=0).output
    failure = {"summary": "the gearbox slipped", "outcome": "failure", "config": {"mass": 5}}
    checked.parts["store"].add(Record(kind="note", subject="torque", **failure))
    near, far = checked("torque", mass=5.1), checked("torque", mass=4)
    assert near.status == "ok" and "gearbox" in near.output and "gearbox" not in far.output


def test_checks_from_the_settings_apply_to_any_tool(bench):
    bench.configure(checks={"sleep": {"inputs": {"seconds": {"unit": "s", "max": "10 ms"}}}})
    assert [bench("sleep", seconds=s).status for s in (0.001, 1)] == ["ok", "rejected"]


def test_check_that_could_never_apply_is_refused(bench):
    with pytest.raises(InputError, match="torque has no input mas"):
        instrument_tool(torque, inputs={"mas": {"min": 0}})
    with pytest.raises(InputError, match=r"inputs\.mass\.max: .*wrong dimension"):
        instrument_tool(torque, inputs={"mass": {"unit": "kg", "max": "3 m"}})
    bench.configure(checks={"sleep": {"inputs": {"secs": {}}}})
    with pytest.raises(InputError, match="sleep has no input secs"):
        bench.run()


def test_before_tool_call_allows_denies_and_redirects(bench):
    def steer(name, arguments):
        return {
            "a": Decision("allow"),
            "b": Decision("deny", "not b"),
            "c": Redirect("write_file", {"path": "drafts/c", "content": "x"}),
            "d": Redirect("write_file", {"path": "../d", "content": "x"}),
            "../e": Decision("allow"),
        }[arguments["path"]]

    bench.parts["before_tool_call"] = steer
    paths = "a", "b", "c", "d", "../e", "unforeseen"
    statuses = [bench("write_file", path=path, content="").status for path in paths]
    assert statuses == ["ok", "denied", "ok", "rejected", "rejected", "denied"]
    assert sorted(p.name for p in bench.workspace.rglob("*")) == ["a", "c", "drafts"]
    assert "a read cannot be redirected" in bench("read_file", path="c").output


def test_hook_at_the_end_can_take_back_a_success(bench):
    def needs_a_test(action):
        return [] if action.inputs["tool_calls"] else [Finding("nothing was tried")]

    bench.parts["hooks"] = HookChain([Hook("tried", needs_a_test, Stage.SESSION_END)])
    assert bench.run(call("glob")).success
    result = bench.run()
    assert (result.status, result.exit_reason) == ("failed", "hook") and "tried" in result.answer


@pytest.mark.parametrize("severity", [Severity.INFO, Severity.CRITICAL])
def test_hook_before_compaction_pins_a_note_or_ends_the_task(bench, severity):
    def pin(action):
        return [Finding(f"saw {len(action.inputs['messages'])} messages", severity)]

    def reply(request):
        if request.purpose == "compaction":
            return "short"
        return finish() if "Summary" in request.messages[0].text else call("read_file", path="a")

    bench.put("a", "word word word\n" * 400)
    bench.configure(only_tools="read_file todo_write")
    bench.parts["hooks"] = HookChain([Hook("pin", pin, Stage.BEFORE_COMPACTION)])
    model = ScriptedModel(call("todo_write", todos=[{"text": "fix the gain"}]), then=reply)
    model.input_limit = 8000
    result = bench.agent(model).run("go")
    if severity is Severity.CRITICAL:
        assert (result.exit_reason, result.metrics.compactions) == ("hook", 0)
    else:
        kept = model.requests[-1].messages[0].text
        assert "Keep in mind: saw" in kept and "[ ] fix the gain" in kept
