import json
import os
import shutil
from pathlib import Path

import pytest

from meta_agent_ros.agent.config import load_config
from meta_agent_ros.errors import InputError
from meta_agent_ros.share import share_dir
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.tools.files import Files

from support.tool_bench import Bench


def test_reading_goes_on_where_the_last_part_ended(bench):
    bench.put("a.txt", "\ufeff" + "".join(f"line {n}\r\n" for n in range(1, 101)))
    bench.configure(max_result_chars=400)
    seen, offset = [], 1
    while offset:
        *lines, last = bench.text("read_file", path="a.txt", offset=offset).split("\n")
        offset = int(last.split()[-1][:-1]) if "more follows" in last else 0
        seen += lines if offset else [*lines, last]
    assert seen == [f"{n}\tline {n}" for n in range(1, 101)]


def test_endless_line_binary_file_and_pipe_do_not_hang_or_flood(bench):
    bench.put("long", "x" * 5_000_000 + "\nend")
    bench.put("binary", b"\x89MCAP\0")
    os.mkfifo(bench.workspace / "pipe")
    assert bench.text("read_file", path="long").endswith("x [line cut]\n2\tend")
    assert "not UTF-8 text" in bench("read_file", path="binary").output
    assert "not a plain file" in bench("read_file", path="pipe").output


def test_edit_keeps_line_ends_foreign_bytes_and_permissions(bench):
    path = bench.put("run.sh", b"# 20\xb0C\r\na = 1\r\nb = 1\r\n")
    path.chmod(0o750)
    assert "2 times" in bench("edit_file", path="run.sh", old="= 1", new="= 2").output
    assert "does not hold" in bench("edit_file", path="run.sh", old="c", new="d").output
    bench.value("edit_file", path="run.sh", old="1\nb = 1", new="2\nb = 3")
    assert path.read_bytes() == b"# 20\xb0C\r\na = 2\r\nb = 3\r\n"
    assert path.stat().st_mode & 0o777 == 0o750 and [*bench.workspace.iterdir()] == [path]


@pytest.mark.parametrize(
    "path", ["../secret", "{outside}", "link", "folder_link/secret", "a/../../secret", "dangling"]
)
def test_paths_that_leave_the_workspace_are_refused(bench, tmp_path, path):
    (secret := tmp_path / "secret").write_text("needle")
    for name, target in ("link", secret), ("folder_link", tmp_path), ("dangling", "../new"):
        (bench.workspace / name).symlink_to(target)
    path = path.format(outside=secret)
    for record in (
        bench("read_file", path=path),
        bench("write_file", path=path, content="x"),
        bench("edit_file", path=path, old="needle", new="x"),
        bench("grep", path=path, pattern="."),
        bench("list_signals", bag=path),
    ):
        assert record.status == "rejected" and "outside the workspace" in record.output
    assert bench.text("grep", pattern="needle") == bench.text("glob") == "[nothing matches]"
    assert secret.read_text() == "needle" and not (tmp_path / "new").exists()


def test_writing_to_the_workspace_itself_puts_no_draft_beside_it(bench, tmp_path):
    os.utime(tmp_path, (0, 0))
    assert bench("write_file", path=".", content="x").status == "invalid"
    assert tmp_path.stat().st_mtime == 0


def test_folder_swapped_for_a_link_after_the_check_is_not_followed(bench, tmp_path):
    class Raced(Files):
        def writable(self, given):
            path = super().writable(given)
            path.parent.symlink_to(tmp_path)
            return path

    with pytest.raises(InputError):
        Raced(bench.workspace).write("sub/escaped", b"x")
    assert not (tmp_path / "escaped").exists()


def test_profile_store_settings_and_git_cannot_be_written(tmp_path):
    bench = Bench(tmp_path, data="workspace/records")
    shutil.copytree(share_dir() / "hardware_profiles", bench.workspace / "hw")
    (bench.workspace / "alias.yaml").symlink_to("hw/bench_arm.yaml")
    bench.put(".env", "KEY=sk-1")
    bench.parts["config"] = load_config(bench.put("agent.yaml", "model: {api_key: sk-2}"))
    bench.parts["robot"] = SimulatedRobot.load(bench.workspace / "hw/bench_arm.yaml")
    limits = ("hw/bench_arm.yaml", "hw/bench_arm.urdf", "alias.yaml")
    secrets = ("records/store.sqlite3", "agent.yaml", ".env")
    for path in *limits, *secrets, ".git/config", "src/.git/hooks/x", ".meta_agent/workflow.yaml":
        assert bench("write_file", path=path, content="x").status == "rejected", path
    assert [bench("read_file", path=path).status for path in secrets] == ["rejected"] * 3
    assert "max_position" in bench.text("read_file", path="alias.yaml")
    assert bench.text("grep", pattern="sk-") == "[nothing matches]"
    assert bench("write_file", path="hw/notes.md", content="x").status == "ok"


def test_a_whole_home_folder_is_no_workspace(bench, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: bench.workspace)
    assert "no tool 'write_file'" in bench("write_file", path=".bashrc", content="x").output
    assert "no tool 'bash'" in bench("bash", command="true").output


def test_plan_mode_offers_and_runs_only_what_reads(bench):
    bench.put("a", "text")
    bench.configure(plan_mode=True, allow_dangerous=True)
    bench.parts["person"] = lambda question, timeout: "yes"
    assert bench.text("read_file", path="a") == "1\ttext"
    for record in bench("write_file", path="a", content=""), bench("bash", command="rm a"):
        assert record.status == "denied" and "plan mode" in record.output
    assert (bench.workspace / "a").read_text() == "text"


def test_glob_and_grep_find_sources_and_skip_build_folders(bench):
    for name in "a.py", "src/b.py", "src/x/c.cpp", "src/-d.txt", "build/e.py", ".git/f.py":
        bench.put(name, f"one\r\nGain = 12 # {name}\r\n")
    bench.put("build/COLCON_IGNORE", "")
    assert bench.text("glob", pattern="*.py").split() == ["a.py", "src/b.py"]
    assert bench.text("glob", pattern="src/**/*.{py,cpp}").split() == ["src/b.py", "src/x/c.cpp"]
    assert bench.text("glob", pattern="*.py", path="build") == "build/e.py"
    found = bench.text("grep", pattern=r"gain = \d+", include="*.txt", ignore_case=True)
    assert found == "src/-d.txt:2:Gain = 12 # src/-d.txt"
    assert bench("grep", pattern="(").status == "invalid"


def test_grep_of_very_many_lines_gives_the_first(bench):
    bench.put("log", "match\n" * 500_000)
    lines = bench.text("grep", pattern="match").split("\n")
    assert lines[:2] == ["log:1:match", "log:2:match"] and "narrow" in lines[200]


@pytest.mark.parametrize("minor", [4, 5])
def test_notebook_stays_valid_and_loses_only_stale_outputs(bench, minor):
    nbformat = pytest.importorskip("nbformat")
    shown = [nbformat.v4.new_output("stream", text="1")]
    cells = [nbformat.v4.new_code_cell(text, outputs=shown) for text in "abc"]
    for cell in cells * (minor < 5):
        del cell["id"]
    notebook = {"nbformat": 4, "nbformat_minor": minor, "metadata": {}, "cells": cells}
    path = bench.put("n.ipynb", json.dumps(notebook))
    bench.value("notebook_edit", path="n.ipynb", cell=0, source="new")
    bench.value("notebook_edit", path="n.ipynb", cell=1, action="delete")
    bench.value("notebook_edit", path="n.ipynb", cell=2, action="insert", cell_type="markdown")
    assert "has 3 cells" in bench("notebook_edit", path="n.ipynb", cell=3).output
    nbformat.validate(edited := nbformat.read(path, 4))
    seen = [(cell.source, cell.get("outputs")) for cell in edited.cells]
    assert seen == [("new", []), ("c", shown), ("", None)]
    bench.put("n.ipynb", "[1]")
    assert "not a notebook" in bench("notebook_edit", path="n.ipynb", cell=0).output
