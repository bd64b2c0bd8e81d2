"""The small tools: conversation, skills, settings and schedules."""

import json
import time
from datetime import datetime

import pytest

from meta_agent_ros.jobs.schedule import Schedule

from support.scripted_model import ScriptedModel, call, finish
from support.vendor_server import Turn, VendorServer, no_real_vendor  # noqa: F401


def test_user_is_asked_told_and_shown_the_list(bench):
    events = []
    bench.parts |= {"person": lambda question, timeout: question[::-1], "sinks": [events.append]}
    assert "?tnioj hcihw" in bench.text("ask_user", question="which joint?")
    bench.run([call("send_message", text="hi"), call("todo_write", todos=[{"text": "look"}])])
    assert {("note", "hi"), ("todo", "[ ] look")} <= {(e.kind, e.message) for e in events}
    bench.parts["person"] = lambda question, timeout: None
    assert bench.text("ask_user", question="there?") == "[nobody answered]"


def test_sleep_ends_with_its_task(bench):
    bench.configure(task_timeout=0.5)
    assert bench.run(call("sleep", seconds=600)).exit_reason == "task_timeout"


def test_skills_are_listed_up_front_and_loaded_on_demand(bench, tmp_path):
    front = "\ufeff---\r\nDescription: Flash the board\r\n---\r\nHold BOOT."
    bench.put(".meta_agent/skills/Flash/SKILL.md", front)
    bench.put(".meta_agent/skills/review.md", "# Review a controller\nCheck the units.")
    bench.put(".meta_agent/skills/broken.md", "---\na: [\n---\n")
    (tmp_path / "secret").write_text("secret")
    (bench.workspace / ".meta_agent/skills/leak.md").symlink_to(tmp_path / "secret")
    model = ScriptedModel(call("skill", name="flash"), call("skill", name="leak"), finish())
    loaded, leak = bench.agent(model).run("go").tool_calls
    listed = model.requests[0].system.split("fits the job:\n")[1].split("\n\n")[0]
    assert listed == "- flash: Flash the board\n- review: Review a controller"
    assert loaded.output.endswith("]\nHold BOOT.") and leak.status == "invalid"


@pytest.mark.parametrize(
    "changes",
    [
        {"allow_dangerous": True},
        {"max_turns": 101},
        {"max_cost": None},
        {"disabled_tools": []},
        {"disabled_tools": ["bash", "stop"]},
        {"fail_on_hook_error": False},
        {"Allow_High_Risk": "yes", "max_turns": 5},
        {"private_hosts": ["localhost"]},
    ],
)
def test_model_cannot_loosen_its_settings(bench, changes):
    bench.configure(max_cost=5, disabled_tools="bash")
    result = bench.run(call("config", changes=changes))
    assert result.tool_calls[0].status != "ok" and result.config_changes == ()


def test_model_can_read_and_tighten_its_settings_but_sees_no_key(bench):
    bench.configure(model={"api_key": "sk-1"})
    write = call("write_file", path="a", content="")
    result = bench.run(call("config", changes={"plan_mode": True}), write)
    shown, denied = result.tool_calls
    assert json.loads(shown.output)["max_turns"] == 100 and "sk-1" not in shown.output
    assert denied.status == "denied"


def test_scheduled_prompt_needs_approval_and_runs_with_its_makers_limits(bench, cli, monkeypatch):
    entry = {"cron": "*/5 * * * *", "prompt": "check the log"}
    assert bench("cron_create", **entry).status == "denied"
    bench.configure(allow_high_risk=True, disabled_tools="bash")
    for cron in "* * * * * *", "61 * * * *", "0 0 30 2 *":
        assert bench("cron_create", cron=cron, prompt="x").status == "invalid"
    made = bench.value("cron_create", **entry)
    assert bench.value("cron_list") == [made]
    bench.database.query("UPDATE schedule SET due = 0")
    options = "cron", "run", "--once", "--simulate", "bench_arm"
    with VendorServer([Turn("all quiet")]) as server:
        monkeypatch.setenv("META_AGENT_BASE_URL", server.url())
        monkeypatch.setenv("META_AGENT_MODEL", "local")
        assert cli(*options, "--data-dir", bench.database.data_dir)[:2] == (0, "all quiet\n")
    (request,) = server.requests
    offered = {each["function"]["name"] for each in request["tools"]}
    assert "read_file" in offered and not offered & {"bash", "cron_create"}
    assert str(bench.workspace) in request["messages"][0]["content"]
    bench.text("cron_delete", entry_id=made["id"])
    assert bench.value("cron_list") == []


def test_missed_times_run_once_and_a_one_off_is_removed(bench):
    schedule, noon = Schedule(bench.database), datetime(2030, 1, 1, 12).timestamp()
    hourly = schedule.add("0 * * * *", "a", "", {}, noon)
    once = schedule.add("30 12 * * *", "b", "", {}, noon, once=True)
    assert schedule.take_due(noon + 60) is None
    assert [schedule.take_due(noon + 5.5 * 3600) for _ in range(3)] == [once, hourly, None]
    assert [entry.due for entry in schedule.entries()] == [noon + 6 * 3600]


def test_prompt_runs_once_in_the_hour_that_repeats_when_the_clocks_go_back(bench):
    schedule, second_half_past_two = Schedule(bench.database), 1919295000  # 27 October 2030
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
            time.tzset()
            assert datetime.fromtimestamp(second_half_past_two).fold
            entry = schedule.add("*/5 * * * *", "a", "", {}, second_half_past_two - 7200)
            assert [schedule.take_due(second_half_past_two) for _ in "ab"] == [entry, None]
    finally:
        time.tzset()
