"""An incident's file, its explanation on the command line and for the model, and bags."""

import json
import os
from functools import partial

import pytest
from rosbags.rosbag2 import StoragePlugin, Writer

from meta_agent_ros.incidents.explanation import explain_file
from meta_agent_ros.incidents.saving import save
from meta_agent_ros.recordings.bag import read_messages
from meta_agent_ros.recordings.ring import Ring

from support.manual_pages import commands, page
from support.recorded import (
    START,
    STORE,
    capture,
    command,
    every,
    incident,
    logged,
    odometry,
    state,
    temperature,
)
from support.tool_bench import Bench

TOO_HOT = "elbow_motor: sensor 71 degC exceeds 70 degC"
ZSTD = b"\x28\xb5\x2f\xfd"  # with which a compressed chunk begins
HEATING = [*map(state, every(0.05)), *(temperature(t, 50 + 5 * t) for t in every(0.1))]


def saved(folder, time=4.0, more=(), reason=TOO_HOT, **options):
    return save(capture([*HEATING, *more], incident(reason, time), folder, **options))


@pytest.fixture(scope="module")
def late_bag(tmp_path_factory):
    """Odometry comes 0.45 s late, with true stamps, from 40 s to 50 s of 80."""
    messages = [
        odometry(t, (t - 0.45 * (40 <= t < 50)) % 7 / 70, 0.45 * (40 <= t < 50))
        for t in every(0.1, end=80)
    ]
    messages += [command(t, 0.2, turn=t % 7 / 70) for t in every(0.1, end=80)]
    messages.append(logged(39.9, "ekf", "Failed to meet update rate"))
    folder, channels = tmp_path_factory.mktemp("bags") / "late", {}
    with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as writer:
        for each in sorted(messages, key=lambda each: each.time):
            if each.topic not in channels:
                channels[each.topic] = writer.add_connection(each.topic, each.type, typestore=STORE)
            raw = STORE.serialize_cdr(each.message, each.type)
            writer.write(channels[each.topic], round(each.time * 1e9), raw)
    return folder


def test_ring_forgets_by_age_and_by_size():
    by_age, by_size = Ring(3, 2**20), Ring(100, 2500)
    for second in range(1, 11):
        for ring in by_age, by_size:
            ring.add((second, 0, 0, os.urandom(1000)))
            ring.advance(second)
    assert [row[0] for row in by_age] == [7, 8, 9, 10] and [row[0] for row in by_size] == [9, 10]


def test_file_is_a_bag_to_another_reader_and_holds_no_key(tmp_path):
    key = "sk-ant-api03-" + "Zx9Qw7Lm2Rt5Yv8Bn3Kp6Hd1Fg4Js0Ac" * 3
    path = saved(tmp_path, more=[logged(1, "cloud", f"api_key={key}")], reason=f"token: {key}")
    read = list(read_messages(path))
    (line,) = (each.message for each in read if each.topic == "/rosout")
    assert len(read) == len(HEATING) + 1 and read[0].time == START
    assert "Zx9Qw7" not in line.msg and (line.name, line.file) == ("cloud", "a.cpp")
    assert b"Zx9Qw7" not in path.read_bytes()


def test_spare_bytes_after_a_message_do_not_spoil_the_file(tmp_path):
    whole, padded = capture(HEATING, incident(TOO_HOT), tmp_path), Ring(60, 2**30)
    for *about, raw in whole.ring:
        padded.add((*about, raw + bytes(24)))
    assert explain_file(save(whole._replace(ring=padded.snapshot(0)))).cause.kind == "sensor_trend"


def test_oldest_incidents_go_when_the_folder_is_full_and_other_files_stay(tmp_path):
    size = saved(tmp_path, 0).stat().st_size
    (tmp_path / "incidents" / "kept.mcap").write_bytes(bytes(size))
    newest = [saved(tmp_path, time, max_bytes=int(2.5 * size)) for time in (1, 2, 3)]
    assert sorted((tmp_path / "incidents").iterdir())[:-1] == newest[1:]
    assert saved(tmp_path, 5, max_bytes=1).exists()


def test_explain_names_the_cause_an_earlier_one_and_writes_an_inert_page(cli, tmp_path):
    first = saved(tmp_path, 4.0)
    assert "a trend" in cli("explain", first.stem, "--data-dir", tmp_path)[1]
    second = saved(tmp_path, 4.1, [logged(3, "<b>node", "<script>\x1b[2J")])
    code, out, _ = cli("explain", "--data-dir", tmp_path)
    assert code == 0 and f"1 like it, the last {first.stem}" in out and "remedy" in out
    page = second.with_suffix(".html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and page.count("<img") == 3
    listed = json.loads(cli("incidents", "--data-dir", tmp_path, "--json")[1])
    assert [each["id"] for each in listed] == [first.stem, second.stem]
    assert all("a trend" in each["cause"] for each in listed)
    code, out, _ = cli("doctor", "--incident", "last", "--data-dir", tmp_path)
    assert code == 1 and "a trend" in out


def test_model_gets_the_same_explanation_but_no_file_of_its_choosing(tmp_path):
    bench, path = Bench(tmp_path), saved(tmp_path / "data")
    told = bench.value("explain_incident")
    assert (told["cause"]["kind"], told["certainty"]) == ("sensor_trend", "sure")
    assert bench.value("list_incidents")["incidents"][0]["cause"].startswith("elbow_motor")
    assert bench("explain_incident", incident=str(path)).status == "invalid"


@pytest.mark.parametrize(
    "spoil, words",
    [
        (lambda whole: whole[: len(whole) // 2], "cut short"),
        (lambda whole: whole[:8], "cut short"),
        (lambda whole: b"", "no MCAP file"),
        (lambda whole: b"time,value\n" * 10, "no MCAP file"),
        (lambda whole: whole.replace(ZSTD, ZSTD + bytes(8), 1), "damaged"),
    ],
)
def test_truncated_or_damaged_file_gets_a_clear_message(cli, tmp_path, spoil, words):
    path = saved(tmp_path)
    path.write_bytes(spoil(path.read_bytes()))
    code, out, err = cli("explain", path, "--data-dir", tmp_path)
    assert (code, out) == (2, "") and words in err and str(path) in err


def test_foreign_bag_is_sent_to_the_doctor_and_no_incident_is_said_so(cli, late_bag, tmp_path):
    assert "doctor --bag" in cli("explain", next(late_bag.glob("*.mcap")))[2]
    assert "there are no incidents" in cli("explain", "--data-dir", tmp_path)[2]


def test_doctor_reports_a_fault_in_the_middle_of_a_bag_once_with_its_time(cli, late_bag):
    code, out, _ = cli("doctor", "--bag", late_bag)
    assert code == 1 and out.count("after their stamps") == 1 and "(from 40.0 to 49.9 s)" in out
    assert "ekf logged at 39.9 s" in out and "/cmd_vel" not in out


def test_bag_with_nothing_to_judge_is_not_ok(cli, tmp_path):
    with Writer(tmp_path / "empty", version=8) as writer:
        writer.add_connection("/chatter", "std_msgs/msg/String", typestore=STORE)
    code, out, _ = cli("doctor", "--bag", tmp_path / "empty")
    assert code == 1 and "no messages that a rule reads" in out and "ok " not in out


def test_signals_show_age_both_clocks_of_a_lag_and_text(cli, late_bag):
    def signals(*arguments):
        return json.loads(cli("signals", "--bag", late_bag, "--json", *arguments)[1])

    turns = "/cmd_vel/twist.angular.z", "/odom/twist.twist.angular.z"
    assert signals()["/odom"]["age_s"]["max"] == pytest.approx(0.45)
    lag = signals("--lag", *turns, "--start", 40.5, "--end", 49.4)
    assert lag["clock"] == "stamps" and abs(lag["lag_s"]) < 0.06
    assert lag["lag_by_arrival_s"] == pytest.approx(0.45, abs=0.06)
    (line,) = signals("--text", "/rosout")
    assert line == {"at_s": 39.9, "text": "warn ekf: Failed to meet update rate", "times": 1}


def test_the_manuals_commands_on_a_bag_run(cli, late_bag):
    shown = [words[1:] for words in commands(page("tools")) if "--bag" in words]
    results = [cli(*(late_bag if word == "run" else word for word in words)) for words in shown]
    assert [code for code, _, _ in results] == [0, 0, 0]


def test_mcp_serves_signals_and_incidents_with_no_guard_and_nothing_that_acts(
    ros, cli, late_bag, tmp_path, monkeypatch
):
    mcp, anyio, seen = pytest.importorskip("mcp"), pytest.importorskip("anyio"), {}
    saved(tmp_path)

    async def host(server):
        async with mcp.Client(server) as client:
            seen["tools"] = {tool.name for tool in (await client.list_tools()).tools}
            seen["text"] = (
                (await client.call_tool("read_bag_text", {"bag": "late"})).content[0].text
            )
            seen["faults"] = (
                (await client.call_tool("find_faults_in_bag", {"bag": "late"})).content[0].text
            )
            seen["cause"] = (await client.call_tool("explain_incident", {})).content[0].text

    monkeypatch.setattr("meta_agent_ros.tools.mcp_server.serve_stdio", partial(anyio.run, host))
    monkeypatch.setattr("meta_agent_ros.cli.task_runner.DISCOVERY", 0)
    monkeypatch.setattr("meta_agent_ros.ros.client.session.DISCOVERY_TIMEOUT", 0)
    code, _, err = cli("mcp", "--workspace", late_bag.parent, "--data-dir", tmp_path)
    assert code == 0 and "no guard is running" in err
    assert not {"move_joints", "call_service", "set_parameter"} & seen["tools"]
    assert (
        "update rate" in seen["text"]
        and "late_messages" in seen["faults"]
        and "a trend" in seen["cause"]
    )
