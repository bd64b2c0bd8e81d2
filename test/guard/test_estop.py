"""The e-stop fails closed, and a latch outlives its process."""

import pytest

from meta_agent_ros.guard.state.estop import GRACE
from meta_agent_ros.guard.stop.latch_file import LatchFile

from support.guard_bench import Bench, move, profile_with


def bench_with(**safety):
    bench = Bench(profile_with(safety={"estop_topic": "estop"} | safety))
    return bench, bench.supervisor.estop


def refusal(bench):
    verdict = bench.guard.submit(move(0.1), dry_run=True).verdict
    return "" if verdict.accepted else verdict.message


def test_nothing_moves_until_the_publisher_is_there_and_could_be_heard():
    bench, estop = bench_with()
    estop.look(0, 50.0)
    assert "safety.estop_optional" in refusal(bench) and bench.guard.unready()
    estop.look(1, 60.0)
    assert "latched message" in refusal(bench)
    assert not estop.look(1, 60.0 + GRACE) and not refusal(bench)


def test_publisher_that_goes_is_a_stop_which_cannot_be_reset_without_it():
    bench, estop = bench_with()
    estop.look(1, 0.0)
    bench.supervisor.stop(estop.look(0, 5.0))
    bench.wait(1)
    assert "has gone" in bench.supervisor.stop_reason
    assert "nothing publishes" in bench.supervisor.reset()


def test_optional_publisher_may_come_and_go():
    bench, estop = bench_with(estop_optional=True)
    assert not any(estop.look(count, 2.0 * at) for at, count in enumerate([0, 0, 1, 0]))
    assert not refusal(bench)


def test_heartbeat_that_falls_silent_is_a_stop():
    bench, estop = bench_with(estop_timeout=0.5)
    for at in range(10):
        estop.hear(False)
        assert not estop.look(1, at * 0.4)
    assert not refusal(bench)
    assert "safety.estop_timeout" in estop.look(1, 4.2) and "silent" in refusal(bench)


@pytest.mark.parametrize("reasons", [["pressed"], ["pressed", ""], ["a", "", "b\nc"]])
def test_latch_file_holds_the_last_reason(tmp_path, reasons):
    file = LatchFile(tmp_path / "new" / "latch")
    for reason in reasons:
        file.keep(reason)
    file.close()
    assert LatchFile(file.path).read() == reasons[-1]


def test_latch_file_that_is_empty_or_unreadable_is_a_stop(tmp_path):
    (tmp_path / "empty").touch()
    assert LatchFile(tmp_path / "empty").read() and "cannot be read" in LatchFile(tmp_path).read()


def test_latch_file_that_cannot_be_written_says_so(tmp_path):
    (tmp_path / "file").touch()
    file = LatchFile(tmp_path / "file" / "latch")
    file.keep("pressed")
    file.close()
    assert "a restart would not find the latch" in file.trouble


@pytest.mark.parametrize(("repeats", "stops"), [(30, True), (1, False)])
def test_silence_is_a_stop_by_default_only_if_the_button_used_to_repeat(repeats, stops):
    _, estop = bench_with()
    causes = []
    for tick in range(45):
        if tick < repeats:
            estop.hear(False)
        causes.append(estop.look(1, tick * 0.1))
    assert not any(causes[:33]) and any("used to repeat" in cause for cause in causes) == stops
