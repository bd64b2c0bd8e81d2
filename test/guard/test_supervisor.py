import math

import numpy as np
import pytest

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.motion.readings import SensorReading
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.validation.hooks import Hook, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding, Severity

from support.guard_bench import OLD_GAINS, START, Bench, move, profile_with, quantities

NEW_GAINS = Gains(50.0, 5.0, 1.0)
SENSORS = {
    "motor": {
        "topic": "t",
        "type": "sensor_msgs/Temperature",
        "field": "temperature",
        "max": "70 degC",
    }
}


def moving_bench(profile=None, **options):
    bench = Bench(profile)
    bench.guard.robot_state.sensors["motor"] = SensorReading(25.0, bench.time)
    run = bench.guard.submit(move(0.5, 5), **options)
    assert run.verdict.accepted
    return bench, run


def test_undisturbed_trajectory_runs_to_its_end():
    bench, run = moving_bench()
    bench.wait(4.5)
    bench.place(0.5)
    bench.wait(START + 0.6)
    assert (run.reason, bench.supervisor.stop_reason, len(bench.sent)) == ("", "", 1)


def test_joint_that_never_moves_has_not_arrived_though_the_time_is_up():
    bench, run = moving_bench()
    bench.wait(START + 8.1)
    assert run.reason.startswith("did not arrive: a is 0.5 rad from its goal")


def test_joint_that_swings_through_its_goal_has_not_arrived():
    bench, run = moving_bench()
    bench.wait(START + 5.1)
    for position in 0.48, 0.495, 0.505, 0.52:
        bench.place(position)
    assert run.outcome is None


def test_stale_state_rejects_at_rest_and_stops_in_motion():
    bench, run = moving_bench()
    bench.states_arrive = False
    bench.wait(0.12)
    assert "stale state" in run.reason
    assert len(bench.sent) == 2
    bench.wait(1)
    assert bench.supervisor.reset() == ""
    assert quantities(bench.guard.submit(move(0.1)).verdict) == {"state_age"}


@pytest.mark.parametrize(
    ("table", "value", "cause"),
    [
        ("position", math.nan, "no valid joint state"),
        ("position", 1.03, "position 1.03 rad exceeds 1 rad"),
        ("velocity", -2.5, "velocity 2.5 rad/s exceeds 2 rad/s"),
        ("effort", 25.0, "effort 25 N*m exceeds 20 N*m"),
    ],
)
def test_measured_limit_passed_latches_a_stop(table, value, cause):
    bench = Bench(at=0.99)
    assert bench.guard.submit(move(0.5, 5)).verdict.accepted
    bench.wait(0.1)
    getattr(bench, table)[0] = value
    bench.wait(0.03 if table == "velocity" else 0.01)
    assert cause in bench.supervisor.stop_reason


def test_lone_velocity_readings_past_the_limit_are_no_motion():
    bench = Bench()
    assert bench.guard.submit(move(0.5, 5)).verdict.accepted
    for velocity in [2.5, 0.1] * 10:
        bench.velocity[0] = velocity
        bench.wait(0.01)
    assert not bench.supervisor.stop_reason and not bench.supervisor.breaches.present


def test_joint_on_its_way_back_in_is_not_stopped_until_it_turns_outward():
    bench = Bench(at=1.2)
    assert bench.guard.submit(move(0.5, 5)).verdict.accepted
    for position in 1.2, 1.15, 1.1:
        bench.place(position)
    assert not bench.supervisor.stop_reason
    bench.place(1.15)
    assert "position" in bench.supervisor.stop_reason


def test_tracking_error_stops_a_blocked_joint():
    bench, run = moving_bench(profile_with(joint={"max_tracking_error": 0.1}))
    bench.wait(3)
    assert "a: tracking error" in run.reason


@pytest.mark.parametrize(
    ("value", "cause"), [(71.0, "71 degC exceeds 70"), (math.nan, "NaN"), (25.0, "silent")]
)
def test_sensor_out_of_range_or_silent_stops_the_motion(value, cause):
    bench, run = moving_bench(profile_with(sensors=SENSORS))
    bench.guard.robot_state.sensors["motor"] = SensorReading(value, bench.time)
    bench.wait(1.1)
    assert cause in run.reason


def test_sensor_never_heard_rejects_a_command():
    assert "silent" in Bench(profile_with(sensors=SENSORS)).guard.submit(move(0.1)).reason


def test_stop_latches_and_cannot_be_reset_under_a_pressed_estop():
    bench, _ = moving_bench()
    bench.supervisor.set_estop(True)
    bench.wait(1)
    assert "still pressed" in bench.supervisor.reset()
    bench.supervisor.set_estop(False)
    assert quantities(bench.guard.submit(move(0.1)).verdict) == {"stop"}
    assert not bench.lease(NEW_GAINS)[0].accepted
    assert bench.supervisor.reset() == ""
    assert bench.guard.submit(move(0.1)).verdict.accepted


@pytest.mark.parametrize("jump", [-50.0, 3.0])
def test_clock_jump_stops_a_motion_but_not_an_idle_robot(jump):
    idle, (busy, run) = Bench(), moving_bench()
    for bench in idle, busy:
        bench.time += jump
        bench.wait(2)
    assert "clock jumped" in run.reason
    assert len(busy.sent) == 2
    assert busy.supervisor.reset() == ""
    assert all(bench.guard.submit(move(0.1)).verdict.accepted for bench in (idle, busy))


@pytest.mark.parametrize("halted_at_once", [False, True])
def test_stop_after_a_leap_of_the_clock_waits_to_see_where_the_joint_is(halted_at_once):
    bench, run = moving_bench()
    bench.time, bench.states_arrive = bench.time + 30, False
    if halted_at_once:
        bench.supervisor.halt("cancelled", controllers=("arm",))
    bench.wait(1)
    assert "clock jumped" in run.reason and len(bench.sent) == 1
    assert "still braking" in bench.supervisor.reset()
    bench.states_arrive = True
    bench.place(0.1, 0.5)
    assert bench.sent[1].values[0, 0, -1] == pytest.approx(0.12, abs=0.03)


def test_blind_stop_suits_a_joint_that_stalled_before_it_gained_speed():
    bench = Bench(profile_with(joint={"max_position": 3}, safety={"state_timeout": 0.4}))
    bench.guard.submit(move(1.0, 1.0))
    bench.states_arrive = False
    bench.wait(0.45)
    curve = Curve.through(bench.sent[1], np.zeros((3, 2)))
    assert np.abs(curve.sample(np.linspace(0, curve.duration, 500), 2)).max() <= 0.71 * 10


def test_stop_cannot_be_reset_while_the_joint_is_seen_to_move():
    bench, _ = moving_bench()
    bench.supervisor.stop("test")
    bench.wait(2)
    bench.place(0.2, 0.5)
    assert "still braking" in bench.supervisor.reset()
    bench.place(0.3, 0.0)
    bench.wait(2)
    assert bench.supervisor.reset() == ""


def test_silent_commander_is_braked_without_a_latch():
    bench, run = moving_bench(commander="me")
    bench.wait(2, heartbeat="me")
    assert run.outcome is None
    bench.wait(1.1)
    assert "fell silent" in run.reason
    assert not bench.supervisor.stop_reason


@pytest.mark.parametrize("gains", [Gains(101, 0, 0), Gains(1, -1, 0), Gains(1, 1, math.nan)])
def test_gains_out_of_bounds_are_never_written(gains):
    bench = Bench()
    assert not bench.lease(gains)[0].accepted
    assert bench.gains == OLD_GAINS


def test_committed_gains_stay():
    bench = Bench()
    assert bench.lease(NEW_GAINS)[0].accepted
    assert not bench.guard.leases.commit("a", "another").accepted
    assert bench.guard.leases.commit("a", "me").accepted
    bench.wait(3)
    assert bench.gains == NEW_GAINS


@pytest.mark.parametrize("ending", ["silence", "expiry", "stop", "release"])
def test_lease_that_ends_puts_back_the_gains_from_before_its_first_trial(ending):
    bench = Bench(profile_with(safety={"max_lease": 2}))
    bench.lease(Gains(9, 9, 9))
    bench.lease(NEW_GAINS)
    assert bench.gains == NEW_GAINS
    {
        "silence": lambda: bench.wait(1.1),
        "expiry": lambda: bench.wait(2.1, heartbeat="me"),
        "stop": lambda: bench.supervisor.stop("test"),
        "release": lambda: bench.guard.release_gains("a", "me", bool),
    }[ending]()
    assert bench.gains == OLD_GAINS
    assert not bench.guard.leases.commit("a", "me").accepted


def test_gains_are_put_back_once_a_dead_controller_answers_and_nothing_moves_until_then():
    bench = Bench()
    bench.lease(NEW_GAINS)
    bench.controller_answers = False
    bench.wait(3)
    assert "still being put back" in bench.guard.submit(move(0.1), commander="me").reason
    bench.controller_answers = True
    bench.wait(1.1)
    assert bench.gains == OLD_GAINS


def test_lease_is_refused_when_the_controller_never_answers():
    bench = Bench()
    bench.controller_answers = False
    answers = bench.lease(NEW_GAINS)
    bench.wait(3.2, heartbeat="me")
    assert [answer.accepted for answer in answers] == [False]
    assert not bench.guard.leases.held


def test_others_cannot_move_or_retune_a_joint_whose_gains_are_on_trial():
    bench = Bench()
    bench.lease(NEW_GAINS)
    assert "on trial by me" in bench.guard.submit(move(0.1)).reason
    assert not bench.lease(OLD_GAINS, "another")[0].accepted
    assert bench.guard.submit(move(0.1), commander="me").verdict.accepted


@pytest.mark.parametrize(
    ("check", "accepted"),
    [
        (lambda action: [Finding("odd", Severity.WARNING)], True),
        (lambda action: [Finding("ask first", Severity.ERROR)], False),
        (lambda action: 1 / 0, False),
        (lambda action: action.inputs["trajectory"].values.fill(9), False),
    ],
)
def test_hook_that_objects_raises_or_tampers_means_no_motion(check, accepted):
    bench = Bench(hooks=HookChain([Hook("mine", check)]))
    assert bench.guard.submit(move(0.1)).verdict.accepted == accepted
    assert bool(bench.sent) == accepted


def test_hook_after_a_trajectory_sees_the_state_and_can_stop_the_robot():
    def arrived(action):
        return [Finding("short of its goal")] * (action.outputs["state"]["a"].position < 0.09)

    bench = Bench(hooks=HookChain([Hook("arrived", arrived, Stage.AFTER)]))
    bench.guard.submit(move(0.1))
    bench.wait(START + 1.1)
    assert bench.supervisor.stop_reason == "short of its goal"


def test_shadow_mode_judges_but_starts_nothing():
    guard = Guard(profile_with(), lambda: 0.0)
    guard.robot_state.joints.update(["a", "b"], [0, 0], [0, 0], [], 0.0)
    run = guard.submit(move(0.1))
    assert run.verdict.accepted
    assert "shadow" in run.reason
    assert not guard.submit(move(5)).verdict.accepted
    assert not guard.supervisor.moving()


@pytest.mark.parametrize("late", [0.0, 0.05, 0.1])
@pytest.mark.parametrize("velocity", [0.3, -1.5])
def test_stop_is_gentle_however_late_within_the_latency_it_arrives(late, velocity):
    bench = Bench(profile_with(safety={"latency": 0.1}))
    bench.guard.submit(move(0.5, 3))
    bench.place(0.0, velocity)
    bench.supervisor.stop("test")
    curve = Curve.through(bench.sent[-1], np.array([[velocity * late, 0], [velocity, 0], [0, 0]]))
    times = np.linspace(0, curve.duration, 500)
    share = curve.sample(times, 1)[:, 0] / velocity
    assert np.abs(curve.sample(times, 2)).max() <= 0.71 * 10
    assert share.min() >= -1e-6 and share.max() <= 1 + 1e-6


@pytest.mark.parametrize("latency", [0.03, 0.2])
@pytest.mark.parametrize(("velocity", "target"), [(0.2, 0.01), (-0.3, 0.5), (0.8, 0.4)])
def test_move_planned_while_the_joint_still_moves_passes_its_check(latency, velocity, target):
    bench = Bench(profile_with(joint={"max_jerk": 400}, safety={"latency": latency}))
    bench.place(0.0, velocity)
    run = bench.guard.move({"a": target}, 0.25)
    assert run.verdict.accepted and run.curve.duration < 3


def test_blind_stop_is_gentle_whether_the_joint_went_on_or_stalled():
    bench = Bench(profile_with(safety={"state_timeout": 0.3}))
    curve = bench.guard.submit(move(0.9, 2.0)).curve
    for step in range(1, 71):
        bench.place(*curve.state(step / 100)[:2, 0])
    bench.states_arrive = False
    bench.wait(0.31)
    assert "stale" in bench.supervisor.stop_reason
    for start in curve.state(0.7), curve.state(1.0):
        stop = Curve.through(bench.sent[-1], start)
        assert np.abs(stop.sample(np.linspace(0, stop.duration), 2)).max() < 10
