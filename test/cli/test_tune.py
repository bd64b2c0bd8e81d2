import json
from pathlib import Path

import pytest

from meta_agent_ros.cli.main import main
from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.identify.plant import Plant

from support.tuning_data import record, save, save_bag

ROWS = record((2,), (0.5, 1.5, 1), 0.3)


@pytest.fixture
def run(capsys, tmp_path):
    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(["tune", "--data-dir", str(tmp_path), *map(str, arguments)])
        return end.value.code, *capsys.readouterr()

    return run


def test_a_bag_and_a_csv_of_the_same_run_give_the_same_gains(run, tmp_path):
    fields = "--input", "/command/data", "--output", "/joint_states/position[elbow]"
    bag = run("--from-log", save_bag(tmp_path / "bag", ROWS), *fields, "--json", "--no-report")
    table = run("--from-log", save(tmp_path / "log.csv", ROWS), "--json", "--before", "0.2,0.1,0")
    from_bag, from_table = json.loads(bag[1]), json.loads(table[1])
    assert from_bag["kp"] == pytest.approx(from_table["kp"], rel=0.01)
    assert from_table["tf"] == pytest.approx(from_table["kd"] / from_table["kp"] / 10)
    assert from_table["load_iae"] < from_table["before"]["load_iae"] / 3
    assert "data:image/png" in Path(from_table["report_path"]).read_text()


def test_the_controller_runs_at_the_logs_rate_unless_told_otherwise(run, tmp_path):
    log = "--from-log", save(tmp_path / "log.csv", ROWS[:800]), "--json", "--no-report"
    sampled, continuous = (json.loads(run(*log, *more)[1]) for more in ([], ["--rate=continuous"]))
    assert (sampled["period"], continuous["period"]) == pytest.approx((0.02, 0))
    assert sampled["ki"] < continuous["ki"]


def test_identify_gives_a_logs_figures_and_the_present_margins(capsys, tmp_path):
    log = save(tmp_path / "log.csv", ROWS[:800])
    with pytest.raises(SystemExit):
        main(["identify", "--from-log", str(log), "--gains", "0.5,0.4,0", "--json"])
    figures = json.loads(capsys.readouterr().out)["figures"]
    for name, true in {"gain": 2, "lag_1": 1, "lag_2": 0.5, "delay": 0.3}.items():
        assert abs(figures[name]["value"] - true) < 2 * figures[name]["uncertainty"] < 0.1 * true
    true = Loop(Plant((2,), (0.5, 1.5, 1), 0.31), Law()).margins(Gains(0.5, 0.4, 0))
    assert figures["phase_margin"]["value"] == pytest.approx(true.phase_margin, abs=1)


def test_a_profile_supplies_the_law_and_the_parameter_names(run, tmp_path):
    log = save(tmp_path / "log.csv", ROWS)
    code, out, _ = run("--from-log", log, "--profile", "bench_arm", "--joint", "elbow")
    assert code == 0 and ["tf", "(s)", "0"] in [line.split() for line in out.splitlines()]
    assert "gains.elbow.p" in next(tmp_path.glob("tuning/*/gains.yaml")).read_text()


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--output", "angle"], 2, "no column named angle"),
        (["--max-overshoot", "10"], 2, "max_overshoot is 10"),
        (["--rate", "5 kg"], 2, "--rate"),
        (["--filter", "comb"], 2, "expected notch or low-pass"),
        (["--sample-time", "0"], 2, "--sample-time is 0"),
        (["--undo"], 2, "--undo goes only with a robot"),
        (["--max-settling-time", "100 ms"], 1, "out of reach"),
    ],
)
def test_a_refusal_has_its_exit_code_and_prints_no_gains(run, tmp_path, arguments, code, cause):
    ended, out, err = run("--from-log", save(tmp_path / "log.csv", ROWS), "--json", *arguments)
    assert (ended, out) == (code, "") and cause in err


def test_suggested_bounds_take_in_the_gains_that_the_robot_ships_with(run, tmp_path):
    def suggested():
        code, printed, errors = run("--suggest-bounds", "--profile", profile, "--json")
        assert code == 0, errors
        return json.loads(printed)["arm"]

    profile = tmp_path / "arm.yaml"
    profile.write_text(load_profile("bench_arm").model_dump_json(exclude_defaults=True))
    expected = suggested()
    expected["elbow"]["kd"] = shipped = expected["elbow"]["kd"] + 0.25
    parameters = {"command_interfaces": ["effort"], "gains.elbow.d": shipped, "gains.elbow.p": 1.0}
    settings = {"controllers": {"arm": {"parameters": parameters}}}
    profile.with_suffix(".sim.yaml").write_text(json.dumps(settings))
    assert suggested() == expected


def test_suggested_bounds_suit_the_command_interface(run, tmp_path):
    profile = tmp_path / "arm.yaml"
    profile.write_text(load_profile("bench_arm").model_dump_json(exclude_defaults=True))
    settings = {"controllers": {"arm": {"parameters": {"command_interfaces": ["velocity"]}}}}
    profile.with_suffix(".sim.yaml").write_text(json.dumps(settings))
    printed = run("--suggest-bounds", "--profile", profile)[1]
    assert "interface velocity" in printed and "effort" not in printed
    assert "elbow: {kp: [0, 100], ki: [0, 2500], kd: [0, 1]}" in printed
