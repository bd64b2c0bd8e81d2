import json
import os
import shutil
import socket
import sys
import tempfile
import uuid
from pathlib import Path

import pytest

from meta_agent_ros.agent.config import load_config
from meta_agent_ros.jobs import sandbox
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.shell import shell_concern

from support.tool_bench import Bench, needs_sandbox


@pytest.fixture
def no_sandbox(monkeypatch):
    monkeypatch.setattr(sandbox, "_program", lambda: "")


@needs_sandbox
def test_command_works_in_the_workspace_and_leaves_provenance(bench):
    bench.put("in.txt", "b\na\n")
    done = bench.value("bash", command="sort in.txt >out.txt; echo oh >&2; exit 3")
    assert (done["exit_code"], done["output"]) == (3, "oh\n")
    assert (bench.workspace / "out.txt").read_text() == "a\nb\n"
    later = bench("read_file", path="out.txt")
    lineage = bench.provenance.lineage(later.provenance)
    assert [each.tool for each in lineage] == ["read_file", "bash", "file"]


@needs_sandbox
def test_sandbox_has_no_keys_outside_files_shared_memory_or_devices(tmp_path, monkeypatch):
    bench, key = Bench(tmp_path, data="workspace/records"), uuid.uuid4().hex
    monkeypatch.setenv("DEEPSEEK_API_KEY", key)
    (tmp_path / "outside").write_text(key)
    bench.put("src/.env", key)
    bench.parts["config"] = load_config(bench.put("agent.yaml", f"model: {{api_key: k{key}}}"))
    with tempfile.NamedTemporaryFile("w", dir="/dev/shm") as shared:
        print(key, file=shared, flush=True)
        looks = f"env; cat /proc/*/environ ../outside src/.env agent.yaml {shared.name}"
        seen = bench.value("bash", command=f"{looks}; ls records; touch ../escaped")["output"]
    assert "PATH=" in seen and key not in seen and "sqlite" not in seen
    assert not (tmp_path / "escaped").exists()
    devices = bench.value("bash", command="find /dev -type b -o -type c")["output"].split()
    harmless = {"null", "zero", "full", "random", "urandom", "tty", "ptmx"}
    assert {Path(each).name for each in devices} <= harmless


@needs_sandbox
@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_UNIX])
def test_sandbox_cannot_reach_a_socket_that_a_plain_process_can(bench, family):
    with socket.socket(family) as server:
        server.bind(("127.0.0.1", 0) if family == socket.AF_INET else f"\0{uuid.uuid4()}")
        server.listen()
        connect = f"socket.socket({int(family)}).connect({server.getsockname()!r})"
        script = bench.put("connect.py", f"import socket; {connect}")
        assert os.system(f"{sys.executable} {script}") == 0
        done = bench.value("bash", command=f"{sys.executable} {script}")
    assert "ConnectionRefusedError" in done["output"]


@needs_sandbox
@pytest.mark.parametrize(
    "attempt",
    [
        "echo x > robot/hw/arm.yaml",
        "sed -i s/170/999/ robot/hw/arm.yaml",
        "unlink robot/hw/arm.yaml",
        "mv robot/hw robot/old && mkdir robot/hw && echo x > robot/hw/arm.yaml",
        "mv robot old",
        "ln robot/hw/arm.yaml hard && echo x > hard",
        "umount robot/hw/arm.yaml; mount -o remount,rw robot/hw/arm.yaml; : > robot/hw/arm.yaml",
        "ln -sf /dev/null install/arm.yaml",
        "echo x > .git/config",
        "echo x > src/package/.git/config",
    ],
)
def test_sandbox_cannot_change_a_protected_file(bench, attempt):
    names = ("robot/hw/arm.yaml", ".git/config", "src/package/.git/config")
    files = [bench.put(name, "# 170") for name in names]
    (link := bench.workspace / "install/arm.yaml").parent.mkdir()
    link.symlink_to(files[0])
    bench.configure(protected_paths=[link])
    assert bench.value("bash", command=f"touch robot/hw/free && {{ {attempt}; }}")["exit_code"]
    assert [each.read_text() for each in (*files, link)] == ["# 170"] * 4
    assert (bench.workspace / "robot/hw/free").exists()


@needs_sandbox
@pytest.mark.parametrize("variable", ["PATH", "PYTHONPATH", "LD_LIBRARY_PATH"])
def test_nothing_can_be_planted_where_the_agent_loads_code_from(bench, monkeypatch, variable):
    folder = bench.workspace / "install/lib"
    monkeypatch.setenv(variable, f"{folder}:{os.environ.get(variable, '')}")
    assert bench("write_file", path="install/lib/x.py", content="").status == "rejected"
    assert bench.value("bash", command="mkdir -p install/lib; : > install/lib/x.py")["exit_code"]
    assert not any(folder.iterdir())


@needs_sandbox
def test_sensitive_command_needs_a_person_whatever_is_enabled(bench):
    kept = bench.put("src/work.py", "")
    bench.configure(allow_high_risk=True, allow_dangerous=True)
    assert bench("bash", command="rm -rf src").status == "denied" and kept.exists()
    bench.parts["person"] = lambda question, timeout: "yes" if "rm -rf src" in question else "no"
    assert bench("bash", command="rm -rf src").status == "ok" and not kept.exists()
    for command in "git reset --hard", "find . -name x -delete", "rm *.py", "sudo ls":
        assert shell_concern(ToolContext(), command), command
    for command in "colcon build", "rm out.txt", "git diff", "grep -r form .":
        assert not shell_concern(ToolContext(), command), command


def test_without_a_sandbox_a_person_approves_each_command(bench, no_sandbox, monkeypatch):
    monkeypatch.setenv("QWEN_API_KEY", "sk-secret")
    bench.configure(allow_dangerous=True)
    assert "bubblewrap is not installed" in bench("bash", command="touch a").output
    assert not (bench.workspace / "a").exists()
    bench.parts["person"] = lambda question, timeout: "yes"
    monkeypatch.setenv("CYCLONEDDS_URI", "loopback.xml")
    variables = bench.value("bash", command="touch a; env")["output"]
    assert "sk-secret" not in variables and "CYCLONEDDS_URI=loopback.xml" in variables
    assert (bench.workspace / "a").exists()


@needs_sandbox
def test_command_past_its_timeout_fails_with_its_output(bench):
    record = bench("bash", command="echo begun; sleep 600", timeout=2)
    assert (
        record.status == "error" and "more than 2 s" in record.output and "begun" in record.output
    )


@needs_sandbox
@pytest.mark.parametrize("background", [False, True])
def test_processes_that_together_pass_the_memory_limit_are_cut_off(bench, background):
    bench.configure(command_memory="100 MiB")
    hold = f"{sys.executable} -c 'import time; held = b\"x\" * 60 * 2**20; time.sleep(600)'"
    said = bench("bash", command=f"{hold} & {hold}", background=background).output
    if background:
        said = bench("job_status", job_id=json.loads(said)["job"], wait=120).output
    assert "more than 100 MiB of memory" in said


@needs_sandbox
def test_job_outlasts_its_task_reports_progress_and_can_be_cancelled(bench, cli):
    script = "echo '[ 40%] building'; until [ -e go ]; do sleep 0.05; done; echo built"
    first, second = (
        bench.value("bash", command=each, background=True)["job"] for each in (script, "sleep 600")
    )
    while not (status := bench.value("job_status", job_id=first, wait=0.3)).get("progress"):
        assert status["status"] == "running"
    assert (status["progress"], status["fraction"]) == ("[ 40%] building", 0.4)
    bench.put("go", "")
    status = bench.value("job_status", job_id=first, wait=60)
    assert (status["status"], status["output"]) == ("succeeded", "[ 40%] building\nbuilt\n")
    assert bench.value("job_cancel", job_id=second)["status"] == "cancelled"
    _, out, _ = cli("jobs", "list", "--json", "--data-dir", bench.database.data_dir)
    assert [job["status"] for job in json.loads(out)["jobs"]] == ["cancelled", "succeeded"]


@needs_sandbox
@pytest.mark.skipif(not shutil.which("pwsh"), reason="PowerShell is not installed")
def test_powershell_runs_in_the_sandbox(bench, tmp_path):
    bench.configure(readable_paths=Path(shutil.which("pwsh")).resolve().parents[1])
    done = bench.value("powershell", command="6 * 7; Set-Content ../escaped x")
    assert done["output"].startswith("42") and not (tmp_path / "escaped").exists()
