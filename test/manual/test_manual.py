"""The manual's snippets, and those of its commands that need no robot, do run."""

import re
import runpy
import shutil

import pytest

import meta_agent_ros

from support.manual_pages import PAGES, ROOT, blocks, commands, page

OFFLINE = "profile", "check", "experience", "harness", "host"


def test_offline_commands_succeed(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ROS_HOME", "XDG_CONFIG_HOME":
        monkeypatch.setenv(name, str(tmp_path))
    shutil.copy(ROOT / "hardware_profiles/bench_arm.urdf", "robot.urdf")
    for name, text in {
        "joint_limits": "joint_limits: {elbow: {max_velocity: 1}}",
        "controllers": "controller_manager: {ros__parameters: {update_rate: 100}}",
        "command": "{joint_names: [elbow], points: [{positions: [0.1]}]}",
    }.items():
        (tmp_path / f"{name}.yaml").write_text(text)
    lines = commands(page("start"))
    results = [
        cli(*words[1:]) for words in lines if words[0] == "meta-agent" and words[1] in OFFLINE
    ]
    assert len(results) >= 2 and [result for result in results if result[0]] == []


def test_hook_snippet_rejects_a_long_move():
    names = {}
    exec(blocks(page("safety"), "python")[0], names)
    hooks = meta_agent_ros.HookChain([names["BRIEF_MOVES"]])
    robot = meta_agent_ros.SimulatedRobot.load("bench_arm", hooks)
    assert "over a minute" in robot.move({"waist": 2}, speed=0.005).reason


@pytest.mark.parametrize("path", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda path: path.name)
def test_links_lead_to_a_file_and_a_heading(path):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", path.read_text()):
        target = path.parent / name if name else path
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], name


def test_tables_of_keys_are_those_of_the_models():
    with_tables = runpy.run_path(ROOT / "scripts/key_tables.py")["with_tables"]
    stale = [path.name for path in PAGES if with_tables(path.read_text()) != path.read_text()]
    assert not stale, "run python scripts/key_tables.py"


def test_every_public_name_can_be_imported():
    for name in meta_agent_ros.__all__:
        assert getattr(meta_agent_ros, name).__name__ == name


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_fenced_block_has_a_language(path):
    """The language is how a test finds the block to run it."""
    lines = enumerate(map(str.strip, path.read_text().splitlines()), 1)
    fences = [(number, line) for number, line in lines if line.startswith("```")]
    assert [number for number, line in fences[::2] if line == "```"] == []


def test_the_librarys_examples_run_in_order(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("workflow", "init")[0] == 0
    names = {}
    for block in blocks(page("library"), "python"):
        exec(block, names)
    assert names["jobs"].get(names["job"]).result == {"joints": 3}
