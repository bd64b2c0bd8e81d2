"""Nothing that the guard sends, its own stops included, steps a controller's reference."""

import math
import re

import numpy as np
import pytest

from meta_agent_ros.guard.gate import Gate
from meta_agent_ros.guard.outputs import WayToRest
from meta_agent_ros.guard.stop.machine import TRANSITIONS, Event
from meta_agent_ros.guard.trajectory.start import OutgoingTrajectory
from meta_agent_ros.hardware.motion.curve import Curve

from support.guard_bench import Bench, move
from support.manual_pages import page


def gate_of(bench):
    return Gate(bench, lambda _, verdict: bench.reports.append(verdict.message))


@pytest.mark.parametrize(
    ("start", "stop", "cause"),
    [
        (0.0, move(0.1), ""),
        (0.3, move(0.3), "does not begin on the controller's reference"),
        (0.0, move(0.9, 0.1), "velocity"),
        (0.0, move(1.5, 5), "position"),
    ],
)
def test_stop_is_checked_like_a_command(start, stop, cause):
    bench = Bench()
    outgoing = OutgoingTrajectory(stop, Curve.through(stop, np.array([[start, 0], [0, 0], [0, 0]])))
    limits = bench.guard.ports["arm"].limits
    assert gate_of(bench).send_stop("arm", outgoing, np.zeros((2, 2)), limits) == (not cause)
    assert bool(bench.sent) == (not cause) and cause in "".join(bench.reports)


@pytest.mark.parametrize(
    ("wanted", "sent"),
    [(0.5005, 0.5005), (0.51, 0.501), (0.0, 0.499), (-0.5, 0.499), (math.nan, 0.5)],
)
def test_streamed_step_is_cut_back_to_what_the_joint_can_follow(wanted, sent):
    bench = Bench()
    gate = gate_of(bench).for_steps("arm", [[-1, 1, 2, 10]])
    gate.start_from([0.5])
    gate.send([wanted], 0.01, WayToRest([0.0], 0.0))
    assert bench.sent == [[pytest.approx(sent)]] and bool(bench.reports) == (wanted != sent)


def test_manual_has_the_state_machine_s_table():
    text = page("design").read_text()
    assert "| State | " + " | ".join(f"`{event}`" for event in Event) in text
    for state, row in TRANSITIONS.items():
        (line,) = re.findall(rf"^\| `{state}`.*", text, re.MULTILINE)
        cells = [cell.strip() for cell in line.split("|")[2:-1]]
        assert cells == [row.get(event, "") for event in Event]
