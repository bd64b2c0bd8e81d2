"""Judged by the simulator's settings, which the measurements never see."""

import json
from dataclasses import replace

import pytest
import yaml

from meta_agent_ros.commissioning.baseline import check_baseline, record_baseline
from meta_agent_ros.commissioning.limits import measure_limits
from meta_agent_ros.commissioning.payload import measure_payload
from meta_agent_ros.commissioning.sim_settings import write_sim_settings
from meta_agent_ros.errors import InputError, RobotError
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.sim.settings import load_sim_settings
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.run import TuneRequest, tune

from support.control_arm import GOOD, HOME, JOINTS, described, simulated


@pytest.mark.parametrize("mass", [0.0, 1.2])
def test_payload_is_weighed_and_what_no_joint_feels_is_left_open(mass):
    profile, settings = described()
    settings["payload"] = {"link": "tool", "mass": mass, "offset": [0.06, 0, 0.03]}
    found = measure_payload(robot := simulated(profile, settings))
    weight, x, y, z = (figure.value for figure in found.figures)
    assert (
        weight == pytest.approx(mass, abs=0.02, rel=0.02)
        and y != y
        and not robot.simulator.violations()
    )
    assert (x, z) == pytest.approx((0.06, 0.03), abs=0.01) if mass else x != x
    assert yaml.safe_load(found.lines_to_paste().split("# Or")[0])["workspace"]["tool"] == "tool"


def test_efforts_that_leave_out_the_arm_s_weight_give_no_payload():
    profile, settings = described()
    with pytest.raises(RobotError, match="own weight"):
        measure_payload(simulated(profile, settings | {"gravity_compensation": True}))


def test_soft_joint_gets_a_lower_limit_than_a_stiff_one():
    soft = {"effort": [(120, 300, 14), *GOOD["effort"][1:]]}
    robots = simulated(*described(gains=soft)), simulated(*described())
    lower, higher = (measure_limits(robot, ["waist"])[0] for robot in robots)
    assert "behind" in lower.cause and lower.limit < lower.followed < higher.followed <= 8
    assert not any(robot.simulator.violations() for robot in robots)


def test_joint_that_overshoots_is_not_taken_past_the_profile_s_limit():
    profile, settings = described()
    settings["payload"]["mass"] = 1.2
    (elbow,) = measure_limits(robot := simulated(profile, settings), ["elbow"])
    assert elbow.followed > 4 and not robot.simulator.violations()


def test_baseline_names_more_friction_and_nothing_else(tmp_path):
    def robot(seed, friction=0.4, start=HOME[1]):
        profile, settings = described()
        settings["joints"]["elbow"]["friction"] = friction
        settings["joints"]["shoulder"]["position"] = start
        return simulated(profile, settings | {"seed": seed})

    with Database(tmp_path) as database:
        store = ExperienceStore(database)
        with pytest.raises(InputError, match="no baseline"):
            check_baseline(robot(0), store)
        record_baseline(robot(0), store, ["elbow"])
        assert not any(each.has_changed for each in check_baseline(robot(1, start=0.0), store))
        (worn,) = (each for each in check_baseline(robot(2, 0.52), store) if each.has_changed)
        assert worn.now.name == "friction" and len(worn.history) == 2
        assert worn.now.value - worn.history[0][1] == pytest.approx(0.12, abs=0.03)
        assert "friction" in store.recent(outcome="failure")[0].failure_reason


def test_baseline_names_new_backlash_and_blames_no_friction_for_it(tmp_path):
    profile, settings = described(bits=15)
    settings["joints"]["waist"] |= {"friction": 1.4, "position_noise": 1.5e-5}
    with Database(tmp_path) as database:
        record_baseline(simulated(profile, settings), store := ExperienceStore(database), ["waist"])
        settings["joints"]["waist"]["backlash"] = 0.005
        found = check_baseline(simulated(profile, settings), store)
    changed = {each.now.name: each.now.value for each in found if each.has_changed}
    assert changed["backlash"] == pytest.approx(0.005, rel=0.25) and "friction" not in changed


def test_baseline_names_the_margin_that_a_longer_delay_has_taken(tmp_path):
    profile, settings = described()
    with Database(tmp_path) as database:
        record_baseline(simulated(profile, settings), store := ExperienceStore(database), ["elbow"])
        found = check_baseline(simulated(profile, settings | {"delay": 0.008}), store)
    changed = {each.now.name: each for each in found if each.has_changed}
    assert changed.keys() == {"ms", "phase_margin"}
    assert changed["phase_margin"].now.value < 0.7 * changed["phase_margin"].history[0][1]


def test_identified_joint_is_written_as_the_simulator_s_settings(tmp_path):
    profile, settings = described()
    settings["joints"]["waist"]["backlash"], settings["payload"] = 0.015, None
    robot, request = simulated(profile, settings), TuneRequest(("waist",), identify_only=True)
    with Database(tmp_path) as database:
        quiet = replace(request, write_report=False)
        result = tune(robot, quiet, experience=ExperienceStore(database))
    figures = {figure.name: figure.value for figure in result.joints[0].figures}
    assert figures["pose_elbow"] == pytest.approx(HOME[2], abs=0.05)
    (file := tmp_path / "arm.sim.yaml").write_text("seed: 3  # mine\n")
    write_sim_settings(file, robot.profile, result)
    waist = load_sim_settings(tmp_path / "arm.yaml").joints["waist"]
    measured = waist.backlash, waist.friction, waist.rotor_inertia
    assert measured == pytest.approx((0.015, 0.4, 0.15), rel=0.25) and "# mine" in file.read_text()


def test_commands_work_on_a_simulated_robot(cli, tmp_path):
    options = "--simulate", "bench_arm", "--joint", "waist", "--data-dir", tmp_path
    assert cli("baseline", "record", *options)[0] == 0
    assert cli("baseline", "check", *options)[1].endswith("Nothing has changed.\n")
    with Database(tmp_path) as database:
        assert not ExperienceStore(database).recent()
    figures = json.loads(cli("calibrate", "payload", *options[:2], "--json")[1])["figures"]
    assert figures["mass"]["value"] == pytest.approx(0.3, rel=0.05)


def test_tuned_gains_go_into_the_user_s_file_in_its_own_form(cli, tmp_path):
    lines = [f"      {joint}: {{p: 6.0, i: 3.0, d: 1.2}}  # from the maker\n" for joint in JOINTS]
    text = "/**/arm_controller:\n  ros__parameters:\n    gains:\n" + "".join(lines)
    (file := tmp_path / "controllers.yaml").write_text(text)
    options = "--simulate", "bench_arm", "--data-dir", tmp_path, "--apply", file, "--json"
    code, out, diff = cli("tune", "--joint", "elbow", *options)
    assert code == 0 and f"-{lines[2]}" in diff
    assert file.read_text().startswith(text.removesuffix(lines[2]))
    gains = yaml.safe_load(file.read_text())["/**/arm_controller"]["ros__parameters"]["gains"]
    assert gains["elbow"]["p"] == json.loads(out)["kp"] and file.read_text().count("# from") == 3
