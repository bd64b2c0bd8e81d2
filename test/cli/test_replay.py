import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.lerobot_mapping import MappingOptions, map_joints
from meta_agent_ros.hardware.profile import HardwareProfile

from support.shaped_arm import LINKS, READY, shaped

FOLDED = np.array([0, 0.9, 2.6, 0, 0.9, 0])
SPANS = np.array([3901, 3803, 3907, 3709, 3833, 3947])  # encoder steps
STEP = 2 * np.pi / 4095
NAMES = [f"{name}.pos" for name in LINKS]


def there_and_back(start, end, seconds=2.6):
    shares = (1 - np.cos(np.linspace(0, 2 * np.pi, round(seconds * 30)))) / 2
    return start + np.outer(shares, end - start)


def normalized(positions):
    """As LeRobot's motor bus reads them."""
    return np.round(positions / STEP + SPANS / 2) / SPANS * 200 - 100


def dataset(folder, *episodes, names=NAMES):
    (folder / "meta").mkdir(parents=True)
    (folder / "data/chunk-000").mkdir(parents=True)
    features = {key: {"names": names} for key in ("action", "observation.state")}
    (folder / "meta/info.json").write_text(json.dumps({"fps": 30, "features": features}))
    for number, rows in enumerate(episodes):
        column = pa.array(rows.tolist(), pa.list_(pa.float32()))
        table = dict.fromkeys(features, column) | {"episode_index": [number] * len(rows)}
        pq.write_table(pa.table(table), folder / f"data/chunk-000/episode_{number:06}.parquet")
    return folder


@pytest.fixture
def arm(tmp_path):
    def write(**sections):
        profile = shaped(tmp_path, ("position",), adapt=True)[0] | sections
        (tmp_path / "arm.yaml").write_text(json.dumps(profile))
        return "--profile", tmp_path / "arm.yaml"

    return write


def test_a_folded_arm_passes_with_the_suggested_lines_and_check_agrees(cli, tmp_path, arm):
    episode = normalized(there_and_back(FOLDED, READY + 0.1))
    options = dataset(tmp_path / "d", episode, episode), *arm(), "--units", "normalized", "--json"
    before = (tmp_path / "arm.yaml").read_text()
    code, out, _ = cli("replay", *options, "--episode", 1)
    report = json.loads(out)
    assert code == 1 and report["held_back"] > 5 and (tmp_path / "arm.yaml").read_text() == before
    (only,) = report["episodes"]
    held = [each for each in only["stretches"] if each["cause"] == "held_back"][-1]
    assert only["name"] == "episode 1" and held["end"] > 2.5 and "_link would" in held["why"]
    assert held["deviations"]["elbow"] > 0.05
    code, out, _ = cli("check", *options)
    assert code == 1 and json.loads(out)["held_back"] == 2 * report["held_back"]
    arm(collision=report["suggested"]["collision"])
    code, out, _ = cli("replay", *options)
    assert code == 0 and json.loads(out)["changed"] == 0 and not json.loads(out)["suggested"]


def test_it_names_the_limits_that_the_data_needs_and_those_that_never_act(cli, tmp_path, arm):
    zones = {"post": {"radius": 0.02, "at": [-0.8, 0, 0.5]}}
    fast = dataset(tmp_path / "d", there_and_back(READY, READY + np.eye(6)[3], seconds=1.2))
    options = "replay", fast, *arm(collision={"keep_out": zones}), "--units", "radians"
    code, out, _ = cli(*options, "--json")
    report = json.loads(out)
    needed = {(n["joint"], n["key"]): n["needed"] for n in report["needs"] if n["acts"]}
    rate = 2 * np.pi * 30 / 35
    rates = {("roll", "max_velocity"): rate / 2, ("roll", "max_acceleration"): rate**2 / 2}
    assert code == 0 and report["changed"] > 5 and needed == pytest.approx(rates, rel=0.01)
    assert {"collision.keep_out.post", "joints.pan.max_velocity"} < set(report["never_act"])
    assert "joints.roll.max_velocity" not in report["never_act"]
    lines = yaml.safe_load(cli(*options)[1].split("allows:")[1].split("In all")[0])
    assert lines == {"joints": {"roll": {"max_velocity": 3.0, "max_acceleration": 16.0}}}


def test_an_obstacle_is_never_excused_and_allow_sets_the_exit_code(cli, tmp_path, arm):
    wall = {"keep_out": {"wall": {"size": [2, 0.01, 2], "at": [0, 0.305, 1]}}}
    into = dataset(tmp_path / "d", there_and_back(READY, READY + np.eye(6)[0] * 0.7)[:39])
    options = "replay", into, *arm(collision=wall), "--units", "radians"
    code, out, _ = cli(*options, "--json")
    assert code == 1 and not json.loads(out)["suggested"]
    assert "collision.keep_out.wall" not in json.loads(out)["never_act"]
    assert cli(*options, "--allow", 10)[0] == 1 and cli(*options, "--allow", 70)[0] == 0


def test_check_follows_a_file_s_last_target_until_it_is_held_back(cli, tmp_path, arm):
    wall = {"keep_out": {"wall": {"size": [2, 0.01, 2], "at": [0, 0.305, 1]}}}
    (tmp_path / "at.yaml").write_text(json.dumps({"name": [*LINKS], "position": READY.tolist()}))
    (tmp_path / "go.yaml").write_text(json.dumps({"data": [0.7, *READY[1:]]}))
    options = "--state", tmp_path / "at.yaml", *arm(collision=wall)
    code, out, _ = cli("check", tmp_path / "go.yaml", *options)
    assert code == 1 and out.endswith("accepted 0 of 1, adapted 1, of which 1 held back\n")


def test_a_range_is_suggested_for_a_target_that_is_rejected_unless_it_is_wild(cli, tmp_path, arm):
    rows = np.tile([3.2, *READY[1:]], (4, 1))
    rows[2, 1] = 90
    file = tmp_path / "rows.yaml"
    file.write_text("\n---\n".join(json.dumps({"data": row}) for row in rows.tolist()))
    report = json.loads(cli("replay", file, *arm(), "--json")[1])
    assert report["rejected"] == 4
    assert report["suggested"] == {"joints": {"pan": {"max_position": 3.21}}}


def test_an_action_that_is_no_number_is_rejected_and_suggests_nothing(cli, tmp_path, arm):
    rows = there_and_back(READY, READY + 0.01, 0.5)
    rows[7, 2] = np.nan
    data = dataset(tmp_path / "d", rows)
    code, out, _ = cli("replay", data, *arm(), "--units", "radians", "--json")
    assert code == 1 and json.loads(out)["rejected"] == 1 and not json.loads(out)["suggested"]


def test_a_gap_in_the_first_state_costs_no_episode(cli, tmp_path, arm):
    rows = there_and_back(READY, READY + 0.01, 0.5)
    file = next(dataset(tmp_path / "d", rows).rglob("*.parquet"))
    rows[0, 2] = np.nan
    pq.write_table(pq.read_table(file).set_column(1, "observation.state", [rows.tolist()]), file)
    code, out, _ = cli("replay", tmp_path / "d", *arm(), "--units", "radians", "--json")
    assert code == 0 and json.loads(out)["rejected"] == 0


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("data/chunk-000/episode_000000.parquet", "version https://git-lfs", "Git LFS"),
        ("meta/info.json", '{"fps": 30,', "not valid JSON"),
        ("meta/info.json", '{"fps": 0, "features": {}}', "info.json:1: fps"),
        ("meta/info.json", '{"fps": 30, "features": {}}', "features.action"),
        ("meta/info.json", '{"fps": 30, "features": {"action": {"names": ["a"]}}}', "1 numbers"),
    ],
)
def test_a_damaged_dataset_is_refused(cli, tmp_path, arm, file, content, said):
    (dataset(tmp_path / "d", np.array([READY])) / file).write_text(content)
    code, _, error = cli("replay", tmp_path / "d", *arm(), "--units", "radians")
    assert code == 2 and said in error


def profile_of(names=tuple(LINKS), **ranges):
    joints = {
        name: dict(zip(["min_position", "max_position"], ranges.get(name, (-3, 3)), strict=True))
        for name in names
    }
    arm = {"kind": "position", "topic": "arm/commands", "joints": names[::-1]}
    return HardwareProfile(name="arm", joints=joints, controllers={"arm": arm})


def calibration(folder, **changes):
    motors = {
        n: {"range_min": 50, "range_max": 50 + int(s)} for n, s in zip(LINKS, SPANS, strict=True)
    }
    motors["pan"] |= changes
    (folder / "arm.json").write_text(json.dumps(motors))
    return folder / "arm.json"


TRUE = there_and_back(FOLDED, READY + 0.2)
READINGS = {
    "normalized": normalized(TRUE).astype(np.float32).astype(float),
    "degrees": np.round(TRUE / STEP) * 360 / 4095,
    "radians": TRUE,
}


@pytest.mark.parametrize("units", READINGS)
@pytest.mark.parametrize("stated", READINGS)
def test_units_are_converted_and_wrong_ones_are_refused(units, stated):
    arguments = profile_of(), NAMES, MappingOptions(stated), READINGS[units]
    if units != stated:
        with pytest.raises(InputError, match=f"seem to be {units}, not {stated}"):
            map_joints(*arguments)
        return
    mapping = map_joints(*arguments)
    assert mapping.features == tuple(NAMES[::-1])
    assert np.abs(mapping.positions(READINGS[units][:, ::-1]) - TRUE[:, ::-1]).max() < STEP


def test_a_calibration_file_gives_the_scale_and_a_gripper_spans_its_range(tmp_path):
    profile = profile_of((*(f"so_{name}" for name in LINKS), "gripper"), gripper=(-0.2, 1.8))
    options = MappingOptions("normalised", calibration(tmp_path), {"lift": "-so_lift+0.5"})
    mapping = map_joints(profile, [*NAMES, "gripper.pos"], options)
    positions = dict(zip(mapping.joints, mapping.positions(np.full(7, 50.0)), strict=True))
    assert positions["gripper"] == pytest.approx(0.8)
    assert positions["so_pan"] == pytest.approx(SPANS[0] / 4 * STEP)
    assert positions["so_lift"] == pytest.approx(0.5 - SPANS[1] / 4 * STEP)


@pytest.mark.parametrize(
    ("profile", "options", "said"),
    [
        (profile_of(), {"units": ""}, "does not state them"),
        (profile_of(), {"units": "normalized"}, "need the arm's calibration file"),
        (profile_of(), {"units": "normalized", "calibration": {"drive_mode": 1}}, "in doubt"),
        (profile_of(), {"units": "normalized", "calibration": {"range_max": 9}}, "range_min"),
        (profile_of(), {"joints": {"pan": "lift"}}, "no position controller has exactly"),
        (profile_of(), {"joints": {"pam": "pan"}}, "pam is mapped"),
        (profile_of(("a_pan", "b_pan")), {}, "pan could be a_pan or b_pan"),
        (profile_of(elbow=(0, 3)), {}, r"elbow=elbow\+1.5"),
    ],
)
def test_a_mapping_in_doubt_is_refused(tmp_path, profile, options, said):
    if "calibration" in options:
        options = options | {"calibration": calibration(tmp_path, **options["calibration"])}
    with pytest.raises(InputError, match=said):
        map_joints(profile, NAMES, MappingOptions(**{"units": "degrees"} | options))


def test_another_arm_s_calibration_is_refused(tmp_path):
    own = MappingOptions("normalized", calibration(tmp_path))
    assert map_joints(profile_of(), NAMES, own, READINGS["normalized"]).controller == "arm"
    calibration(tmp_path, range_min=87)
    with pytest.raises(InputError, match=r"arm.json.*pan.*another arm's"):
        map_joints(profile_of(), NAMES, own, READINGS["normalized"])


def test_a_bag_s_targets_are_replayed_at_their_own_times(cli, tmp_path, arm):
    store, kind = get_typestore(Stores.ROS2_JAZZY), "std_msgs/msg/Float64MultiArray"
    layout = store.types["std_msgs/msg/MultiArrayLayout"]([], 0)
    with Writer(tmp_path / "bag", version=9) as bag:
        topic = bag.add_connection("/arm/commands", kind, typestore=store)
        for index, row in enumerate(there_and_back(READY, READY + np.eye(6)[3], seconds=1.2)):
            content = store.serialize_cdr(store.types[kind](layout, row), kind)
            bag.write(topic, 1_790_000_000 * 10**9 + index * 10**9 // 30, content)
    report = json.loads(cli("replay", tmp_path / "bag", *arm(), "--json")[1])
    checked = json.loads(cli("check", tmp_path / "bag", *arm(), "--json")[1])
    assert report["commands"] == 36 and report["changed"] == checked["changed"] > 5
    assert report["suggested"]["joints"]["roll"]["max_velocity"] == 3.0
    assert 0 < report["episodes"][0]["stretches"][0]["begin"] < 0.6
