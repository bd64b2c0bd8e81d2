import threading
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import pytest
import yaml

from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.motion.curve import Curve
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.live.memory import alike
from meta_agent_ros.tuning.live.rig import Rig
from meta_agent_ros.tuning.run import TuneRequest, tune
from meta_agent_ros.validation.hooks import Hook, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding

from support.simulated_arm import arm

ELBOW = TuneRequest(("elbow",), write_report=False)
SLUGGISH = Gains(6, 3, 1.2)


@pytest.fixture
def store(tmp_path):
    with Database(tmp_path) as database:
        yield ExperienceStore(database)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    with Database(tmp_path_factory.mktemp("tuned")) as database:
        robot, store = arm(), ExperienceStore(database)
        yield robot, store, tune(robot, TuneRequest(("elbow",)), experience=store)


def test_a_sluggish_joint_tracks_far_better_with_no_limit_passed(tuned):
    robot, _, result = tuned
    (elbow,) = result.joints
    assert result.success and elbow.after.iae < 0.05 * elbow.before.iae and elbow.after.ms < 1.5
    assert robot.gains("elbow") == elbow.after.gains and not robot.guard.leases.held
    assert not robot.simulator.violations() and robot.now() < 30


def test_each_trial_is_on_disk_with_its_evidence(tuned):
    robot, store, result = tuned
    records = store.recent(kind="trial", task_id=result.task_id)
    assert len(records) == result.joints[0].trials
    last = records[0]
    assert (last.robot, last.profile_hash, last.outcome) == (
        "bench_arm",
        robot.profile.hash,
        "success",
    )
    assert last.metrics["peak_error"] == pytest.approx(last.data["expected"]["peak_error"], rel=0.6)
    assert all(verdict["accepted"] for verdict in last.data["verdicts"])
    assert len(store.trace(last.id)["position"]) > 500


def test_the_files_hold_the_gains_a_plot_and_each_trial(tuned):
    robot, _, result = tuned
    parameters = yaml.safe_load(Path(result.gains_path).read_text())["/**/arm_controller"]
    assert parameters["ros__parameters"]["gains.elbow.d"] == robot.gains("elbow").kd
    assert Path(result.plot_path).read_bytes().startswith(b"\x89PNG")
    page = Path(result.report_path).read_text()
    assert page.count("data:image/png") == 4 and "<td>probe</td>" in page


def test_a_second_run_needs_fewer_trials_and_can_be_undone(tuned):
    _, store, first = tuned
    robot = arm()
    second = tune(robot, ELBOW, experience=store).joints[0]
    assert second.trials == 2 < first.joints[0].trials
    assert second.after.iae < 1.3 * first.joints[0].after.iae
    assert tune(robot, TuneRequest((), undo=True), experience=store).success
    assert robot.gains("elbow") == SLUGGISH
    assert "nothing to undo" in tune(robot, replace(ELBOW, undo=True), experience=store).message


def test_good_gains_are_left_alone(tuned, store):
    good = tuned[2].joints[0].after.gains
    robot = arm(gains=vars(good))
    result = tune(robot, ELBOW, experience=store)
    assert result.success and not result.joints[0].changed and robot.gains("elbow") == good


@pytest.mark.parametrize("reports_effort", [True, False])
def test_a_controller_that_starts_each_trajectory_late_is_still_tuned(tuned, store, reports_effort):
    robot, latencies = arm(), cycle([0.09, 0.03, 0.13, 0.055])
    execute = robot.execute

    def late(trajectory, settle, watch, exact):
        latency = next(latencies)

        def as_seen(seen):
            ahead = Curve.through(trajectory, trajectory.values[:, :, 0]).sample(
                seen.time + latency
            )
            effort = seen.effort * (1 if reports_effort else float("nan"))
            return replace(seen, time=seen.time + latency, reference=ahead, effort=effort)

        motion = execute(trajectory, settle=settle, watch=lambda seen: watch(as_seen(seen)))
        return replace(motion, recording=as_seen(motion.recording))

    robot.execute = late
    found, best = tune(robot, ELBOW, experience=store).joints[0], tuned[2].joints[0]
    assert found.after.iae < (1.5 * best.after.iae if reports_effort else found.before.iae / 10)
    assert found.after.gains.kp < 1.2 * best.after.gains.kp


def test_a_trial_whose_states_are_lost_is_repeated_and_never_held_against_its_gains(store):
    robot = arm()
    execute = robot.execute

    def lossy(trajectory, settle, watch, exact):
        motion = execute(trajectory, settle=settle, watch=watch)
        seen = motion.recording
        later = seen.time + 0.5 * (seen.time > 2)
        return replace(motion, recording=replace(seen, time=later))

    robot.execute = lossy
    assert (
        "in 3 trials in a row, joint states were lost"
        in tune(robot, ELBOW, experience=store).message
    )
    assert {record.outcome for record in store.recent(kind="trial")} == {"neutral"}


def test_an_oscillating_joint_is_detuned_and_then_tuned(store):
    robot = arm(gains={"kp": 200, "ki": 200, "kd": 0.3})
    result = tune(robot, ELBOW, experience=store)
    first, second = store.recent(kind="trial")[::-1][:2]
    assert "oscillates" in first.failure_reason and second.data["purpose"] == "calming"
    assert result.success and result.joints[0].after.ms < 1.5 and not robot.simulator.violations()
    again = tune(arm(gains=first.config), ELBOW, experience=store)
    assert again.success and not store.recent(task_id=again.task_id, outcome="failure")


@pytest.mark.parametrize("friction", [0.3, 0.45])
def test_a_joint_that_rings_on_the_probe_is_not_driven_to_its_acceleration_limit(store, friction):
    joints = arm().profile.model_dump()["joints"]
    joints["elbow"] |= {"max_velocity": 3, "max_acceleration": 10, "max_jerk": None}
    body = {"friction": friction, "rotor_inertia": 0.2, "damping": 0.5}
    robot = arm(sections={"joints": joints}, gains={"kp": 160, "ki": 160, "kd": 0.1}, **body)
    result = tune(robot, ELBOW, experience=store)
    failures = [trial.failure_reason for trial in store.recent(kind="trial", outcome="failure")]
    assert failures and all("oscillates" in reason for reason in failures)
    assert result.success and not robot.simulator.violations()


def test_gains_that_failed_are_never_tried_again(store):
    def blame(action):
        return [Finding("too loud")] if action.inputs["purpose"] == "candidate" else []

    robot, hooks = arm(), HookChain([Hook("ears", blame, Stage.AFTER, ("trial",))])
    assert "too loud" in tune(robot, ELBOW, experience=store, hooks=hooks).message
    assert robot.gains("elbow") == SLUGGISH
    (failed,) = store.recent(kind="trial", outcome="failure")
    second = tune(arm(), ELBOW, experience=store)
    tried = [Gains(**r.config) for r in store.recent(kind="trial", task_id=second.task_id)]
    assert second.success and not any(alike(gains, Gains(**failed.config)) for gains in tried)


@pytest.mark.parametrize("ending", ["cancelled", "stopped"])
def test_ending_in_mid_trial_restores_the_starting_gains(store, ending):
    robot, cancelled = arm(), threading.Event()
    execute = robot.execute

    def interrupted(trajectory, settle, watch, exact):
        def meddle(recording):
            if robot.gains("elbow") != SLUGGISH and len(recording.time) > 200:
                cancelled.set() if ending == "cancelled" else robot.stop("stopped by a person")
            return watch(recording)

        return execute(trajectory, settle=settle, watch=meddle)

    robot.execute = interrupted
    result = tune(robot, ELBOW, experience=store, cancelled=cancelled)
    assert not result.success and ending in result.message and robot.gains("elbow") == SLUGGISH
    assert store.recent(kind="trial")[0].data["purpose"] == "candidate"


def test_a_trial_whose_way_home_is_too_fast_gets_a_longer_one():
    robot = arm()
    rig, execute = Rig(robot, "elbow"), robot.execute
    rig.home["elbow"] += 0.1
    rig._lead_time = lambda: 0.2

    def noted(trajectory, settle, watch, exact):
        starts.append(trajectory.times[0])
        return execute(trajectory, settle=settle, watch=lambda _: "far enough", exact=exact)

    robot.execute, starts, small = noted, [], rig.excitation().scaled(0.3)
    motion, _, _ = rig.run(SLUGGISH, small, rig.alarm(small), bool)
    assert motion.verdict.accepted and len(starts) == 2 and starts[1] > starts[0]


@pytest.mark.parametrize("approve", [None, lambda question: False])
def test_nothing_moves_without_a_required_approval(store, approve):
    robot = arm()
    result = tune(robot, replace(ELBOW, require_approval=True), experience=store, approve=approve)
    assert "not approved" in result.message and not robot.sent


def test_a_joint_that_is_done_keeps_its_gains_and_a_resumed_session_passes_over_it(store):
    robot, cancelled = arm(), threading.Event()
    request, waist = replace(ELBOW, joints=("elbow", "waist")), robot.gains("waist")

    def emit(event):
        if event.data.get("joint") == "waist":
            cancelled.set()

    cut = tune(robot, request, experience=store, emit=emit, cancelled=cancelled)
    assert not cut.success and robot.gains("waist") == waist
    assert robot.gains("elbow") == cut.joints[0].after.gains != SLUGGISH
    assert round(cut.joints[0].after.ms, 2) <= request.max_sensitivity
    resumed = tune(robot, replace(ELBOW, resume=True, write_report=True), experience=store)
    assert resumed.success and resumed.joints[0].trials == 0
    assert str(robot.gains("elbow").kp) in Path(resumed.gains_path).read_text()


def test_gains_hold_with_a_payload_that_the_joint_does_not_carry_yet(store):
    (elbow,) = tune(arm(), replace(ELBOW, payloads=(3.0,)), experience=store).joints
    loaded = Plant((1,), (0.13 + 3.0 * 0.3**2, 0.4, 0), 0.005)  # 0.3 m from the axis
    assert elbow.changed and Loop(loaded, Law(0.0)).margins(elbow.after.gains).mt < 1.6


def test_a_target_out_of_reach_changes_nothing(store):
    robot = arm()
    result = tune(robot, replace(ELBOW, max_settling_time=0.005), experience=store)
    assert not result.success and "out of reach" in result.message
    assert robot.gains("elbow") == SLUGGISH


def test_a_joint_that_friction_holds_still_is_left_alone(store):
    robot = arm(friction=8.0)
    result = tune(robot, ELBOW, experience=store)
    assert "hardly moved" in result.message and robot.gains("elbow") == SLUGGISH


def test_new_gains_are_checked_at_each_pose(store):
    robot = arm(gains={"kp": 60, "ki": 300, "kd": 4})
    result = tune(
        robot, replace(ELBOW, poses=({"shoulder": 0.3, "elbow": -1.0},)), experience=store
    )
    there = [r for r in store.recent(kind="trial") if r.data["pose"] == 1]
    assert result.success and [r.data["purpose"] for r in there] == ["pose", "baseline"]
    assert max(store.trace(there[0].id)["position"]) < 0
    assert robot.state()["shoulder"].position == pytest.approx(-0.5, abs=0.02)


@pytest.mark.parametrize(
    ("kind", "gains", "bounds"),
    [
        (
            "position",
            {"kp": 6, "ki": 3, "kd": 1.2},
            {"kp": [0, 600], "ki": [0, 5000], "kd": [0, 20]},
        ),
        ("velocity", {"kp": 1, "ki": 2}, {"kp": [0, 20], "ki": [0, 600], "kd": [0, 0]}),
    ],
)
def test_a_streamed_loop_is_tuned(store, kind, gains, bounds):
    streamed = {
        "kind": kind,
        "topic": "pid/reference",
        "joints": ["elbow"],
        "gains": {"elbow": bounds},
    }
    robot = arm(streamed, gains=gains)
    result = tune(robot, ELBOW, experience=store)
    assert result.success, result.message
    assert result.joints[0].after.iae < 0.5 * result.joints[0].before.iae
    assert not robot.simulator.violations()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"joints": ("elbo",)}, "elbo is not a joint"),
        ({"joints": ()}, "at least one joint"),
        ({"structure": "PIDF"}, "structure"),
        ({"max_sensitivity": float("nan")}, "max_sensitivity"),
        ({"poses": ({"shoulder": 9.0},)}, "pose 1: shoulder at 9 is outside"),
    ],
)
def test_a_bad_request_is_refused(store, change, cause):
    with pytest.raises(InputError, match=cause):
        tune(arm(), replace(ELBOW, **change), experience=store)
