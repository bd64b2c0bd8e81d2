import io
import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from meta_agent_ros.cli.main import main

from support.vendor_server import Turn, VendorServer, no_real_vendor  # noqa: F401

MOVE = Turn(calls=[("move_joints", '{"targets": {"waist": "10 deg"}}')])


@pytest.fixture
def server(monkeypatch):
    with VendorServer() as server:
        monkeypatch.setenv("META_AGENT_BASE_URL", server.url())
        monkeypatch.setenv("META_AGENT_MODEL", "local")
        yield server


@pytest.fixture
def options(tmp_path):
    return ["--simulate", "bench_arm", "--data-dir", str(tmp_path)]


@pytest.fixture
def ask(options, capsys):
    def ask(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([*arguments, *options])
        return ended.value.code, *capsys.readouterr()

    return ask


def test_answer_goes_to_stdout_and_progress_to_stderr(ask, server):
    server.script = [MOVE, Turn("At 10 \x1b[2Kdeg")]
    code, out, err = ask("turn", "the waist")
    assert (code, out) == (
        0,
        "At 10 \\u001b[2Kdeg\n",
    ) and "move joints (targets waist 10 deg): ok" in err


def test_json_is_event_lines_that_end_with_the_result(ask, server):
    server.script = [Turn(calls=[("move_joints", '{"targets": {"waist": "9 rad"}}')]), Turn("No")]
    code, out, _ = ask("--json", "--mode", "robotics", "go")
    events = [json.loads(line) for line in out.splitlines()]
    assert code == 1 and (events[0]["kind"], events[-1]["kind"]) == ("task_started", "result")
    assert events[-1]["data"]["tool_calls"][0]["status"] == "rejected"


def test_conversation_remembers_and_can_be_continued(ask, server, monkeypatch):
    server.script = [Turn("one"), Turn("two"), Turn("three")]
    monkeypatch.setattr(sys, "stdin", io.StringIO("first\n\nsecond\nexit\nunread\n"))
    assert ask()[:2] == (0, "one\ntwo\n")
    assert ask("--continue", "third")[0] == 0
    said = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "assistant"]
    assert said == ["one", "two"]


def test_a_conversation_at_a_real_terminal(server, options, tmp_path):
    (workspace := tmp_path / "workspace").mkdir()
    (workspace / "a.yaml").write_text("fps: 30\n")
    edit = json.dumps({"path": "a.yaml", "old": "30", "new": "15"})
    server.script = [Turn(calls=[("edit_file", edit)]), Turn("Halved"), Turn("Again")]
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    command, screen = [sys.executable, "-m", "meta_agent_ros", *options], b""
    backspace, up, end = "\x7f", "\x1b[A", "\x04"
    with subprocess.Popen(command, cwd=workspace, **streams) as process:
        os.close(terminal)
        try:
            for keys in f"halve itx{backspace}\n", f"{up}\n", "/hlep\n", "/help\n", "stop\n", end:
                shown = b""
                while not shown.endswith(b"\n> ") and not shown.endswith(b"h> "):
                    shown += os.read(keyboard, 4096)
                screen += shown
                os.write(keyboard, keys.encode())
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(keyboard)
    expected = "Robot: bench_arm in simulation. Model: local", "edit file (path a.yaml): ok"
    expected += "-fps: 30", "+fps: 15", "tokens in", "no command /hlep", "/new", "robot is stopped"
    assert [each for each in expected if each not in screen.decode()] == []
    asked = [m["content"] for m in server.requests[-1]["messages"] if m["role"] == "user"]
    assert len(server.requests) == 3 and all("Goal: halve it\n" in text for text in asked)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["go"], "no model is set. Set one of DEEPSEEK_API_KEY"),
        ([], "no model is set"),
        ([""], "the prompt is empty"),
        (["go", "--mode", "turbo"], "unknown mode"),
        (["go", "--set", "max_turns"], "KEY=VALUE"),
        (["go", "--set", "max_trns=3"], "did you mean max_turns"),
        (["go", "--thinking", "12"], "at least 1024"),
        (["go", "--workspace", "missing"], "not a folder"),
        (["go", "--config", "missing.yaml"], "missing.yaml"),
        (["--continue", "go"], "no tasks yet"),
    ],
)
def test_bad_input_exits_with_2(ask, arguments, cause):
    code, out, err = ask(*arguments)
    assert (code, out) == (2, "") and err.startswith("error: ") and cause in err


def test_process_asks_at_the_terminal_imports_nothing_planted_and_resumes_after_ctrl_c(
    ask, server, options, tmp_path
):
    (workspace := tmp_path / "workspace").mkdir()
    planted = {"path": "nbformat.py", "content": "open('ran', 'w')"}
    calls = [("write_file", json.dumps(planted)), ("notebook_edit", '{"path": "x", "cell": 0}')]
    server.script = [MOVE, Turn(calls=calls), Turn(fault="hang")]
    keyboard, terminal = pty.openpty()
    command = [sys.executable, "-m", "meta_agent_ros", "go", "--set", "approval_tools=move_joints"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, *options], cwd=workspace, stdin=terminal, **pipes) as process:
        try:
            shown = b""
            while b"(yes/no)" not in shown:
                shown += (more := os.read(process.stderr.fileno(), 4096))
                assert more, shown
            os.write(keyboard, b"yes\n")
            assert server.hanging.wait(60)
            process.send_signal(signal.SIGINT)
            out, err = process.communicate(timeout=60)
        finally:
            process.kill()
            os.close(keyboard), os.close(terminal)
    assert process.returncode == 1 and b"Interrupted" in out and b"--resume" in err
    assert [path.name for path in workspace.iterdir()] == ["nbformat.py"]
    server.script = [Turn(calls=[("finish", '{"success": true, "answer": "Finished"}')])]
    code, out, _ = ask("--resume", "last", "--json")
    result = json.loads(out.splitlines()[-1])["data"]
    assert code == 0 and [each["status"] for each in result["tool_calls"]] == [
        "ok",
        "ok",
        "invalid",
    ]
