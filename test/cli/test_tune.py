import json
from pathlib import Path

import pytest
from tuning_data import record, save, save_bag

from meta_agent_ros.cli.main import main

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
        (["--undo"], 2, "--undo goes only with a robot"),
        (["--max-settling-time", "100 ms"], 1, "out of reach"),
    ],
)
def test_a_refusal_has_its_exit_code_and_prints_no_gains(run, tmp_path, arguments, code, cause):
    ended, out, err = run("--from-log", save(tmp_path / "log.csv", ROWS), "--json", *arguments)
    assert (ended, out) == (code, "") and cause in err
