from dataclasses import make_dataclass

import pytest
from tuning_data import save_bag

from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.bag import field_value, read_messages, read_series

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


def test_a_truncated_bag_is_refused(tmp_path):
    file = next(save_bag(tmp_path / "bag", ROWS).glob("*.mcap"))
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(InputError, match="not a readable rosbag"):
        list(read_messages(file))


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
