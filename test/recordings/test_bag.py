import sqlite3
import struct
from contextlib import closing
from dataclasses import make_dataclass

import pytest
import yaml
from mcap.writer import Writer
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore

from meta_agent_ros.diagnosis.bags import examine_bag
from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.bag import field_value, read_messages, read_series

from support.tuning_data import save_bag

ROWS = [(0.0, 1.0, 0.25), (0.5, -1.0, 0.75)]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_messages_come_decoded_with_their_topic_type_and_time(tmp_path, storage):
    folder = save_bag(tmp_path / "bag", ROWS, storage)
    for path in folder, next(folder.glob("bag*")):
        seen = [(*m[:3], m.message.data) for m in read_messages(path, ["command"])]
        assert seen == [("/command", "std_msgs/msg/Float64", 1.7e9 + t, u) for t, u, _ in ROWS]


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_folder_with_no_metadata_is_read_from_its_files(tmp_path, storage):
    folder = save_bag(tmp_path / "bag", ROWS, storage)
    (folder / "metadata.yaml").write_text("")
    assert len(list(read_messages(folder))) == 4
    (folder / "metadata.yaml").unlink()
    assert read_series(folder, ["command.data"])[0].values.tolist() == [1, -1]
    with pytest.raises(InputError, match="not a rosbag"):
        read_series(tmp_path, ["command.data"])


def test_header_stamps_are_used_only_if_every_series_has_them(tmp_path):
    bag, elbow = save_bag(tmp_path / "bag", ROWS), "/joint_states/position[elbow]"
    (alone,) = read_series(bag, [elbow])
    assert (alone.time.tolist(), alone.values.tolist()) == ([5, 5.5], [0.25, 0.75])
    assert read_series(bag, [elbow, "command.data"])[0].time[0] == 1.7e9


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("/odom/x", "no topic matches /odom/x; it has /command, /joint_states"),
        ("/joint_states/angle", "no field angle in angle; found header, name"),
        ("/joint_states/position", "not a number"),
        ("/joint_states/position[knee]", "no message has a value"),
        ("/joint_states/effort[elbow]", "no message has a value"),
    ],
)
def test_a_wrong_name_is_refused_with_what_is_there(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        read_series(save_bag(tmp_path / "bag", ROWS), [name])


def read_all(path, topics=None):
    warnings = []
    return [m.message.data for m in read_messages(path, topics, warnings.append)], warnings


def write_mcap(file, values, service=False, misdefined=False):
    """A chunk for each message."""
    with file.open("wb") as stream:
        writer = Writer(stream, chunk_size=1)
        writer.start("ros2")
        kinds = {"/x": ("std_msgs/msg/Float64", b"float64 data")}
        if service:
            kinds["/set/_service_event"] = "std_srvs/srv/SetBool_Event", b"bool a\n---\nbool b"
        if misdefined:
            kinds["/rosout"] = "rcl_interfaces/msg/Log", b"float64 a\nfloat64 b"
        for topic, (kind, text) in kinds.items():
            channel = writer.register_channel(
                topic, "cdr", writer.register_schema(kind, "ros2msg", text)
            )
            for value in values:
                writer.add_message(channel, value, b"\0\1\0\0" + struct.pack("<d", value), value)
        writer.finish()
    return file


def test_a_killed_recorder_s_bag_is_read_as_far_as_it_is_whole(tmp_path):
    write_mcap(tmp_path / "bag_9.mcap", [1, 2])
    content, counts = write_mcap(file := tmp_path / "bag_10.mcap", [3, 4, 5]).read_bytes(), []
    for length in range(60, len(content), 29):
        file.write_bytes(content[:length])
        values, (warning,) = read_all(tmp_path)
        assert values == [1, 2, 3, 4, 5][: len(values)] and "bag_10.mcap was cut off" in warning
        counts.append(len(values))
    assert list(dict.fromkeys(counts)) == [2, 3, 4, 5]
    file.write_bytes(write_mcap(file, [4, 5, 3]).read_bytes()[:-10])
    assert read_all(file)[0] == [3, 4, 5]
    assert "was cut off" in examine_bag(tmp_path).unchecked[0]
    file.write_bytes(b"")
    assert read_all(tmp_path) == ([1, 2], [f"{tmp_path}: bag_10.mcap is empty"])
    file.write_bytes(content[:12])
    with pytest.raises(InputError, match="not a readable rosbag"):
        read_all(file)


def test_messages_that_are_still_in_sqlite_s_log_are_not_passed_over(tmp_path):
    file = next(save_bag(tmp_path / "bag", ROWS, "SQLITE3").glob("*.db3"))
    with closing(sqlite3.connect(file, isolation_level=None)) as recorder:
        recorder.execute("PRAGMA journal_mode=WAL")
        columns = "topic_id, timestamp, data"
        recorder.execute(f"INSERT INTO messages ({columns}) SELECT {columns} FROM messages")
        with pytest.raises(InputError, match="PRAGMA wal_checkpoint"):
            read_all(file)
    assert read_all(file, ["command"]) == ([1, 1, -1, -1], [])


def test_a_reader_may_leave_early(tmp_path):
    messages = read_messages(save_bag(tmp_path / "bag", ROWS, "SQLITE3"), ["command"])
    assert next(messages).message.data == 1
    messages.close()


def test_topic_that_does_not_fit_its_definition_is_named_and_costs_no_other(tmp_path):
    values, (warning,) = read_all(file := write_mcap(tmp_path / "a.mcap", [1, 2], misdefined=True))
    assert values == [1, 2] and "/rosout" in warning
    assert warning in examine_bag(file).unchecked
    with pytest.raises(InputError, match="/rosout"):
        read_all(file, ["/rosout"])


def test_service_events_are_named_and_cost_no_other_topic(tmp_path):
    values, (warning,) = read_all(file := write_mcap(tmp_path / "bag.mcap", [1, 2], service=True))
    assert values == [1, 2] and "/set/_service_event" in warning and "skipped" in warning
    assert read_all(file, ["x"]) == ([1, 2], [])
    with pytest.raises(InputError, match="traffic of a service"):
        read_all(file, ["/set/_service_event"])


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_metadata_that_differs_from_the_files_hides_nothing(tmp_path, storage):
    metadata = save_bag(tmp_path / "bag", ROWS, storage) / "metadata.yaml"
    stated = yaml.safe_load(metadata.read_text())
    for topic in stated["rosbag2_bagfile_information"]["topics_with_message_count"]:
        topic["topic_metadata"]["offered_qos_profiles"] = [{"history": "keep_all"}]
        topic["message_count"] = 3
    metadata.write_text(yaml.safe_dump(stated))
    write_mcap(metadata.with_name("stray.mcap"), [7])
    values, (stray, short) = read_all(metadata, ["command"])
    assert values == [1, -1] and "stray.mcap is not in" in stray and "2 of the 3 messages" in short


@pytest.mark.parametrize("mode", ["FILE", "MESSAGE"])
def test_a_compressed_bag_is_read(tmp_path, mode):
    store = get_typestore(Stores.ROS2_JAZZY)
    writer = rosbag2.Writer(tmp_path / "bag", version=9)
    writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        topic = writer.add_connection("/x", "std_msgs/msg/Float64", typestore=store)
        writer.write(topic, 1, b"\0\1\0\0" + struct.pack("<d", 2.5))
    assert read_all(tmp_path / "bag") == ([2.5], [])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("name: /command", "name: null", "a topic has no name"),
        ("version: 9", "version: " + "[" * 10**5, "nested deeper|nesting depth"),
    ],
    ids=range(2),
)
def test_damaged_metadata_is_refused(tmp_path, old, new, cause):
    metadata = save_bag(tmp_path / "bag", ROWS) / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_series(metadata.parent, ["/joint_states/position[elbow]"])


def test_a_messages_own_name_does_not_label_its_arrays():
    motor = make_dataclass("Motor", ["name", "currents"])("m0", [5.0, 6.0])
    assert field_value(motor, "currents[0]") == 5
