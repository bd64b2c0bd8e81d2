"""The latch, its holds and its brakes, on a clock and joint states that the test sets."""

import numpy as np
import pytest

from meta_agent_ros.guard.checks.limits import Limits
from meta_agent_ros.guard.stop import brakes
from meta_agent_ros.guard.stop.hold import Hold
from meta_agent_ros.guard.trajectory.active import straight_on
from meta_agent_ros.hardware.control.report import ControllerReport
from meta_agent_ros.hardware.motion.outcome import Ending
from meta_agent_ros.hardware.profile import HardwareProfile

from support.guard_bench import Bench, move, profile_with

LIMITS = Limits.of(profile_with(), ["a", "b"])
YES, NO = np.ones(2, bool), np.zeros(2, bool)


def test_stop_is_reported_once():
    bench = Bench()
    bench.supervisor.stop("first")
    bench.supervisor.stop("second")
    assert bench.reports == ["stopped: first"]


def test_fault_in_the_guard_s_own_watch_is_a_stop():
    bench = Bench()
    bench.supervisor.breaches = None
    bench.wait(0.01)
    assert "AttributeError" in bench.supervisor.stop_reason


def test_leap_of_a_resting_joint_is_a_stop():
    bench = Bench()
    bench.position[0] = 0.9
    bench.wait(0.02)
    assert bench.supervisor.stop_reason and "a" in bench.guard.robot_state.joints.faults


def test_reset_ends_the_watch_on_the_motion_that_was_stopped():
    bench = Bench(profile_with("velocity"))
    assert bench.guard.stream("arm", [0.05, 0]).accepted
    bench.supervisor.stop("test")
    bench.wait(0.4)
    assert bench.supervisor.reset() == ""
    bench.states_arrive = False
    bench.wait(0.3)
    assert not bench.supervisor.stop_reason


def test_controllers_of_one_joint_are_braked_in_turn_while_it_moves_on():
    soft = {"min_position": -9, "max_position": 9, "max_acceleration": 1}
    data = profile_with("velocity", soft).model_dump()
    data["controllers"]["other"] = data["controllers"]["arm"] | {"topic": "other/in"}
    bench, turns = Bench(HardwareProfile.model_validate(data)), []

    def note(controller, _):
        if not turns or turns[-1][0] != controller:
            turns.append((controller, bench.time))

    bench.send_values = note
    bench.supervisor.stop("test")
    for step in range(400):
        bench.place(0.005 * step, 0.5)
    names, times = zip(*turns, strict=True)
    assert (
        names[:3] == ("arm", "other", "arm") and np.diff(times)[1:].min() > 0.7 + 0.5
    )  # ramp, wait


@pytest.mark.parametrize("side", [-1, 1])
def test_hold_follows_a_hand_either_way_and_only_within_the_range(side):
    hold, held = Hold(LIMITS, 0.2), np.zeros(2)
    hold.give_way(held, held, NO, YES, 0.0)
    pushed = side * np.array([0.3, 1.5])
    assert hold.give_way(held, pushed, YES, NO, 0.01) == pytest.approx([side * 0.29, side])


def test_hold_allows_for_a_wound_up_integrator_only_until_it_has_unwound():
    hold, held, ticks = Hold(LIMITS, 0.2), np.zeros(2), iter(np.arange(99) / 100)
    hold.give_way(held, held, NO, YES, next(ticks))
    held = hold.give_way(held, held + 0.1, YES, NO, next(ticks))
    # An error of 0.1 for 10 ms, and half as much again, unwinds after 75 ms at 0.02.
    next_held = [hold.give_way(held, held - 0.02, YES, NO, next(ticks))[0] for _ in range(20)]
    assert np.flatnonzero(np.array(next_held) != held[0])[0] == 8


def test_stop_along_a_path_keeps_to_the_braking_and_wastes_no_room():
    report = ControllerReport(0.0, 0.0, np.array([[0.0, 0.0], [2.0, 0.0]]), 0.0)
    stop = brakes.slow_along(straight_on(("a", "b"), report), 0.0, np.ones(2))
    assert (np.diff(stop.values[1, 0]) / np.diff(stop.times)).min() == pytest.approx(-1)
    assert stop.values[0, 0, -1] == pytest.approx(2 + 0.08, abs=0.03) and len(stop.times) > 20


def test_blocked_joint_s_reference_goes_back_while_the_others_rest():
    stop = brakes.straight_stop(LIMITS, np.array([[0.5, 0.0], [0.0, 0.0], [0.0, 0.0]]), 9.0)
    eased = brakes.letting_up(stop, np.array([True, False]), np.array([0.2, 0.0]), LIMITS)
    assert eased.values[:2, :, -1].tolist() == [[pytest.approx(0.2), 0], [0, 0]]
    assert eased.duration > 0.3 / 2 and np.isfinite(eased.values).all()


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(("at", "rest"), [(0, 2 / 7), (0.75, 1), (0.9, 1), (1, 1.1)])
def test_straight_stop_brakes_harder_to_keep_the_range(at, rest, side):
    stop = brakes.straight_stop(LIMITS, side * np.array([[at, 0], [2, 0], [0, 0]], float), 9.0)
    assert stop.values[:2, 0, -1] == pytest.approx([side * rest, 0], abs=1e-3)


def test_joint_that_must_stop_sooner_leaves_the_others_their_time():
    stop = brakes.straight_stop(LIMITS, np.array([[0.9, 0], [2, 2], [0, 0]], float), 9.0)
    assert stop.times == pytest.approx([0.1, 2 / 7], abs=1e-3)
    assert stop.values[1, :, 0] == pytest.approx([0, 1.3], abs=0.01)


def test_stop_under_speed_scaling_coasts_first_and_brakes_by_the_true_speed():
    report = ControllerReport(0.0, 0.0, np.array([[0.0, 0.0], [2.0, 0.0]]), 0.0, 0.5)
    stop = brakes.slow_along(straight_on(("a", "b"), report), 0.0, np.ones(2), coast=0.1)
    slowing = -np.diff(stop.values[1, 0]) / np.diff(stop.times)
    assert slowing[stop.times[1:] < 0.1].max() < 0.01 and slowing.max() == pytest.approx(4)
    assert stop.values[0, 0, -1] == pytest.approx(0.5 + 0.2 + 0.04, abs=0.01)


def test_hold_keeps_the_error_that_carries_the_load():
    hold, held, sagged = Hold(LIMITS, 0.2, integrates=False), np.zeros(2), np.array([-0.05, 0.05])
    assert hold.give_way(held, sagged, NO, YES, 0.0) == pytest.approx(held)
    held = hold.give_way(held, sagged * 5, YES, NO, 0.01)
    assert held == pytest.approx([-0.19, 0.19])
    assert hold.give_way(held, sagged * 5, NO, YES, 0.02) == pytest.approx([-0.2, 0.2])


def test_fault_in_one_port_s_tick_is_a_stop():
    bench = Bench()
    bench.guard.ports["arm"].tick = None
    bench.wait(0.01)
    assert bench.supervisor.stop_reason.startswith("arm: ")


def test_halt_ends_only_its_own_commander_s_motion_and_drops_what_waits():
    bench, dropped = Bench(), []
    bench.supervisor.on_halt = lambda *halt: dropped.append(halt)
    run = bench.guard.submit(move(0.5), commander="one")
    bench.supervisor.halt("enough", "other")
    assert run.outcome is None
    bench.supervisor.halt("enough", "one")
    assert run.ending is Ending.INTERRUPTED and dropped[-1] == ("enough", "one", ())


def test_silent_commander_s_motion_is_braked_and_reported_with_no_latch():
    bench = Bench()
    run = bench.guard.submit(move(0.001, 5), commander="one")
    bench.wait(1.2)
    assert run.ending is Ending.INTERRUPTED and run.reason in bench.reports
    assert not bench.supervisor.stop_reason


def test_joint_whose_position_ignores_its_velocity_commands_is_taken_for_frozen():
    bench = Bench(profile_with("velocity", controller={"ramp": True}))
    states, bench.states_arrive = bench.guard.robot_state.joints, False
    for _ in range(60):
        states.update(["a", "b"], [0.0, 0.0], [0.0, 0.0], [0.0, 0.0], bench.time)
        bench.guard.stream("arm", [0.5, 0])
        bench.wait(0.01)
    assert list(states.faults) == ["a"] and bench.supervisor.stop_reason
