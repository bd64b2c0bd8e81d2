import os
import subprocess
import sys
import time
import uuid

import psutil
import pytest

from meta_agent_ros.jobs.process import KEPT_BYTES, Command, run
from meta_agent_ros.jobs.sandbox import Sandbox
from meta_agent_ros.jobs.store import Jobs
from meta_agent_ros.store.database import Database

from support.tool_bench import needs_sandbox


@pytest.fixture(params=["plain", pytest.param("sandboxed", marks=needs_sandbox)])
def shell(request, tmp_path):
    if request.param == "plain":
        return lambda text: Command(["bash", "-c", text], str(tmp_path), os.environ)
    return lambda text: Sandbox(tmp_path).wrap(["bash", "-c", text])


def living(name):
    found = psutil.process_iter(["cmdline", "status"])
    return [p for p in found if (p.info["cmdline"] or [""])[0] == name]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return True


@pytest.mark.parametrize("ending", ["cancel", "exit"])
def test_no_child_outlives_the_command_not_even_a_daemon(shell, tmp_path, ending):
    name = uuid.uuid4().hex
    child = f"bash -c 'trap \"\" TERM HUP; exec -a {name} sleep 600'"
    script = f"{child} & (setsid {child} &); until [ -e exit ]; do sleep 0.02; done"

    def cancelled():
        if len(living(name)) < 2:
            return False
        (tmp_path / ending).touch()
        return ending == "cancel"

    ended = run(shell(script), 60, cancelled)
    assert (ended.code, ended.cut_off) in ((0, ""), (None, "it was cancelled"))
    assert until(lambda: not living(name))


def test_silent_command_with_its_output_closed_is_cut_off(shell):
    assert run(shell("exec >&- 2>&-; sleep 600"), 0.3).cut_off == "it took more than 0.3 s"


def test_flood_is_cut_off_and_only_its_ends_are_kept(shell):
    ended = run(shell("echo first; yes"), 60, max_output=2**24)
    assert ended.cut_off == "it printed more than 16 MiB" and ended.size > 2**24
    assert ended.output.startswith("first\ny\n") and len(ended.output) < 2 * KEPT_BYTES + 50


def test_long_output_of_a_finished_command_keeps_its_last_line(shell):
    ended = run(shell("seq 200000; printf '\\xff'"), 60)
    assert ended.code == 0 and ended.output.endswith("200000\n\ufffd")


def test_job_whose_process_is_killed_is_lost_and_others_keep_their_status(tmp_path):
    jobs = Jobs(Database(tmp_path))
    done, broken, killed = (jobs.create("test", title) for title in "abc")
    jobs.execute(done, lambda: (True, {"answer": 42}))
    jobs.execute(broken, lambda: 1 / 0)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as owner:
        jobs.hand_over(killed, owner.pid)
        assert jobs.get(killed).status == "running"
        owner.kill()
    restarted = Jobs(Database(tmp_path))
    assert [restarted.get(j).status for j in (done, broken, killed)] == [
        "succeeded",
        "failed",
        "lost",
    ]
    assert restarted.get(done).result == {"answer": 42}


def test_remedy_for_apparmor_is_a_profile_and_not_an_install(monkeypatch, tmp_path):
    from meta_agent_ros.jobs import sandbox

    (switch := tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr(sandbox, "_APPARMOR_SWITCH", switch)
    monkeypatch.setattr(sandbox, "_program", lambda: "/usr/bin/bwrap")
    assert "userns," in sandbox.sandbox_remedy() and "install" not in sandbox.sandbox_remedy()
    switch.write_text("0\n")
    assert "apparmor_parser" not in sandbox.sandbox_remedy()
