"""From a bag to a merged fix, at the command line: real bag, sandbox, git and SDK.

The model is a script, which knows no figure in advance: it reads each from a tool's result.
"""

import json
import re
import runpy
import shlex
import sys
from collections import Counter

import pytest

from support.manual_pages import blocks, page
from support.tool_bench import Bench, needs_sandbox
from support.vendor_server import Turn, VendorServer, no_real_vendor  # noqa: F401

PAGE = page("provenance")
FOLLOWER = """
import json, math, sys

def follow(gain, delay, rate=100, seconds=30):
    "Steers towards a heading that is measured late. Returns the turn rate of each tick."
    headings, turns = [0.02] * (round(delay * rate) + 1), []
    for _ in range(rate * seconds):
        turns.append(max(-0.5, min(0.5, -gain * headings[-1 - round(delay * rate)])))
        headings.append(headings[-1] + turns[-1] / rate)
    return turns

if __name__ == "__main__":
    turns = follow(**json.load(open("params.json")))
    rows = (f"{tick / 100},{turn}" for tick, turn in enumerate(turns))
    print("time,turn", *rows, sep="\\n", file=open(sys.argv[1], "w"))
"""
PARAMS = {"gain": 20, "delay": 0.1}
PLANTED = 1 / (4 * 0.105)  # a delayed integrator swings at a quarter of 1 / delay; half a tick adds


def record_bag(path, turns):
    from rosbags.rosbag2 import StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    store, kind = get_typestore(Stores.ROS2_JAZZY), "geometry_msgs/msg/Twist"
    vector = store.types["geometry_msgs/msg/Vector3"]
    with Writer(path, version=9, storage_plugin=StoragePlugin.MCAP) as writer:
        topic = writer.add_connection("/cmd_vel", kind, typestore=store)
        for tick, turn in enumerate(turns):
            message = store.types[kind](vector(0.2, 0, 0), vector(0, 0, turn))
            writer.write(topic, 10**18 + tick * 10**7, store.serialize_cdr(message, kind))


def turn(*calls):
    return Turn(calls=[(name, json.dumps(arguments)) for name, arguments in calls])


def model(body):
    goal = body["messages"][1]["content"]
    told = [each["content"] for each in body["messages"] if each["role"] == "tool"]
    return (engineer if "jitter" in goal else helper)(goal, told)


def engineer(goal, told):
    match len(told):
        case 0:
            return turn(("list_signals", {"bag": "run1"}), ("read_file", {"path": "params.json"}))
        case 2:
            signals = ["/cmd_vel/angular.z"]
            return turn(("summarise_signal", {"source": "run1", "signals": signals, "plot": True}))
        case 3:
            fixes = (("dispatch_agent", {"prompt": f"try gain {gain}"}) for gain in (18, 6))
            return turn(*fixes, ("summarise_agents", {}))
        case 6:
            best, worst = sorted(json.loads(told[5]), key=lambda each: float(each["answer"]))
            ids = ({"agent_id": each["id"]} for each in (best, worst))
            return turn(*zip(("merge_agent", "discard_agent"), ids, strict=True))
        case 8:
            return turn(("get_lineage", {"id": json.loads(told[6])["provenance"]}))
    swing = json.loads(told[2])["signals"]["/cmd_vel/angular.z"]["oscillations"][0]
    return Turn(json.dumps(swing | json.loads(told[6]) | {"lineage": json.loads(told[8])}))


def helper(goal, told):
    if told:
        return Turn(str(json.loads(told[-1])["signals"]["turn"]["std"]))
    return turn(
        ("edit_file", {"path": "params.json", "old": "20", "new": goal.split()[3]}),
        ("bash", {"command": f"{sys.executable} follower.py trial.csv"}),
        ("summarise_signal", {"source": "trial.csv", "signals": ["turn"], "start": 10}),
    )


@needs_sandbox
def test_oscillation_is_found_fixed_and_traced_back_to_the_bag(tmp_path, cli, monkeypatch):
    pytest.importorskip("rosbags")
    bench = Bench(tmp_path)
    files = {"follower.py": FOLLOWER, "params.json": json.dumps(PARAMS), ".gitignore": "*.csv"}
    repo, bag = bench.commit(**files), bench.workspace / "run1"
    record_bag(bag, runpy.run_path(bench.workspace / "follower.py")["follow"](**PARAMS))
    store = "--data-dir", bench.database.data_dir
    with VendorServer(model) as server:
        monkeypatch.setenv("META_AGENT_BASE_URL", server.url())
        monkeypatch.setenv("META_AGENT_MODEL", "local")
        _, *shown = shlex.split(re.search("`(meta-agent --mode[^`]*)`", PAGE.read_text())[1])
        options = "--workspace", bench.workspace, "--simulate", "turtlebot3_burger"
        code, out, err = cli(*shown, *options, *store)
    assert code == 0, err
    answer = json.loads(out)
    assert answer["frequency_hz"] == pytest.approx(PLANTED, rel=0.01)
    assert json.loads((bench.workspace / "params.json").read_text())["gain"] == 6
    assert answer["commit"] == repo.head.commit.hexsha and len(repo.heads) == 1
    assert str(bag) in [each["path"] for each in answer["lineage"]["files"]]
    out = cli("provenance", "lineage", answer["provenance"], "--json", *store)[1]
    records = json.loads(out)["records"]
    edits = [each["inputs"]["new"] for each in records if each["tool"] == "edit_file"]
    assert (records[0]["tool"], records[-1]["tool"], edits) == ("merge_agent", "file", ["6"])
    (drawing,) = blocks(PAGE, "text")
    drawn = Counter(re.findall(r"(?:^|─ )(\w+)", drawing))
    assert len(drawn) == 6 and drawn <= Counter(each["tool"] for each in records)
    assert len({each.workspace for each in bench.provenance.recent(tool="bash")}) == 2
