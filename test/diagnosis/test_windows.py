"""The rules on a window of messages, and the first cause that is chosen from their findings."""

import numpy as np
import pytest

from meta_agent_ros.diagnosis.alarms import DIAGNOSTICS, Alarms
from meta_agent_ros.diagnosis.causes import first_cause
from meta_agent_ros.diagnosis.rules import Examination
from meta_agent_ros.guard.checks.body import Body

from support.recorded import (
    HOME,
    JOINTS,
    PROFILE,
    START,
    command,
    every,
    heard,
    incident,
    logged,
    make,
    note,
    odometry,
    report,
    state,
    status,
    temperature,
    window,
)

STILL = [state(t) for t in every(0.01)]
TOO_HOT = "elbow_motor: sensor 71 degC exceeds 70 degC"
STALE = "waist: state age 0.51 s exceeds 0.5 s (stale state)"
TOO_FAR = "waist: tracking error 0.2 rad exceeds 0.15 rad"


def found(messages, profile=PROFILE):
    return {each.kind: each for each in Examination(window(messages, profile)).findings}


def cause(messages, reason, trigger="stop"):
    return first_cause(incident(reason, trigger=trigger), Examination(window(messages)))


def noise(seed, size=0.2):
    chance = np.random.default_rng(seed)
    return lambda: chance.normal(0, size)


def swinging(outside=lambda time: 0.0, signs=1):
    """The waist swings slowly, with the efforts that the URDF, friction and a rotor take."""
    body, messages = Body(PROFILE, PROFILE.urdf), []
    for time in every(0.01):
        wave = np.outer([np.sin(time), np.cos(time), -np.sin(time)], [1, 0, 0])
        effort = body.efforts(dict(zip(JOINTS, HOME + wave[0], strict=True)), JOINTS, *wave[1:])
        effort += 0.8 * np.sign(wave[1]) + 0.2 * wave[2] - [outside(time), 0, 0]
        messages += [
            state(time, HOME + wave[0], wave[1], effort * signs),
            report(time, HOME + wave[0]),
        ]
    return messages


def test_healthy_robot_has_no_findings():
    jitter = noise(0)
    others = [temperature(t, 45 + jitter()) for t in every(0.1)]
    others += [command(t, 0.2 * (t < 3)) for t in every(0.05)]
    others += [odometry(t, 0.5 * (2 < t < 4), age=0.02) for t in every(0.02)]
    others += [logged(1, "driver", "one warning"), note("stall", "guard", 2, 0.08)]
    assert found(swinging() + others) == {}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "reading, kind",
    [
        (lambda t: 850 if abs(t - 4) < 0.05 else 45, "sensor_glitch"),
        (lambda t: 850 if t > 3.95 else 45, "sensor_jump"),
        (lambda t: 50 + 5 * t, "sensor_trend"),
        (lambda t: 69.85, "sensor_at_limit"),
        (lambda t: np.nan if t > 3.95 else 45, "sensor_invalid"),
    ],
)
def test_sensor_out_of_range_is_told_by_its_course(reading, kind, seed):
    jitter = noise(seed)
    named, certainty = cause(
        STILL + [temperature(t, reading(t) + jitter()) for t in every(0.1)], TOO_HOT
    )
    assert (named.kind, named.subject, certainty) == (kind, "elbow_motor", "sure")


def test_second_publisher_of_states_is_dated_by_its_own_first_message():
    own = [state(t, HOME + np.array([0.5 * (t > 1), 0, 0])) for t in every(0.01)]
    other = [state(t + 0.005, [0, 0, 0])._replace(sender="/sliders") for t in every(0.1) if t > 4]
    named = found(own + other)["rival_publishers"]
    assert named.since - START > 4 and "from /sliders" in named.cause


def test_second_publisher_of_a_sensor_is_not_taken_for_noise():
    own = [temperature(t, 34.5)._replace(sender="/driver") for t in every(0.1)]
    other = [temperature(t + 0.05, 95.0)._replace(sender="/probe") for t in every(0.1)]
    named, _ = cause(STILL + own + other, TOO_HOT)
    assert named.kind == "sensor_rivals" and "/probe" in named.cause


def test_what_happened_in_the_middle_of_a_window_is_reported():
    away = [state(t, [3.2 * np.sin(t * np.pi / 6) ** 2, *HOME[1:]]) for t in every(0.01)]
    out = found(away)["joint_out_of_range"]
    assert "was at 3.2" in out.cause and out.since - START == pytest.approx(2.5, abs=0.1)


@pytest.mark.parametrize("profile", [PROFILE, None])
def test_leap_is_told_from_a_rival_publisher_and_from_a_wheel_that_wraps(profile):
    glitch = [state(t, HOME * (abs(t - 4) > 0.005)) for t in every(0.01)]
    assert "came straight back, once" in found(glitch, profile)["state_leap"].cause
    rival = found([*STILL, state(4.005, 0 * HOME, sender="/sliders")], profile)
    assert (
        list(rival) == ["rival_publishers"] and "from /sliders" in rival["rival_publishers"].cause
    )
    wraps = [state(t, [(30 * t + np.pi) % (2 * np.pi) - np.pi, 0, 0]) for t in every(0.01)]
    assert found(wraps, None) == {}


def test_stale_state_is_traced_to_a_stall_a_queue_or_the_machine():
    gap = [each for each in STILL if not 3.5 < each.time - START < 4.5]
    assert cause(gap, STALE)[0].kind == "topic_stalled"
    frozen = [note("stall", who, 3.5, 1.0) for who in ("guard", "recorder")]
    assert cause(gap + frozen, STALE)[0].kind == "machine_stalled"
    for is_inside, place in (True, "inside /driver"), (False, "on the way"):
        delays = ((t, max(t - 3, 0) / 2) for t in every(0.01))
        late = [state(t, age=age, sent=t if is_inside else t - age) for t, age in delays]
        named = cause(late, STALE)[0]
        assert named.kind == "late_messages" and place in named.cause


def test_fast_topic_that_is_always_late_is_named():
    assert "late_messages" in found([state(t, age=0.18) for t in every(0.01)], None)
    assert not found([state(t, age=0.18) for t in every(0.1)], None)


def test_cause_is_unknown_if_only_something_unrelated_or_long_past_is_seen():
    silent = [temperature(t, 45) for t in every(0.1, end=2)]
    early_gap = [each for each in STILL if not 0.5 < each.time - START < 1.5]
    assert {"topic_stalled"} == set(found(early_gap + silent))
    for reason in STALE, "a hook of yours said no":
        named, certainty = cause(early_gap + silent, reason)
        assert (named.kind, certainty) == ("unknown", "unknown")


def test_force_from_outside_is_found_beside_friction_that_the_urdf_lacks():
    named, certainty = cause(swinging(lambda t: -6.0 * (3.7 < t < 4.2)), TOO_FAR)
    assert (named.kind, named.subject, certainty) == ("external_force", "waist", "sure")
    assert named.since - START == pytest.approx(3.7, abs=0.05) and "-5.9" in named.cause


def test_effort_with_the_wrong_sign_is_found_until_the_profile_scales_it():
    messages = swinging(signs=np.array([1, -1, 1]))
    (wrong,) = found(messages).values()
    assert (wrong.kind, wrong.subject) == ("joint_reversed", "shoulder")
    shoulder = PROFILE.joints["shoulder"].model_copy(update={"effort_scale": -1.0})
    scaled = PROFILE.model_copy(update={"joints": PROFILE.joints | {"shoulder": shoulder}})
    assert found(messages, scaled) == {}


def test_motor_that_drives_the_wrong_way_is_not_taken_for_a_force():
    body, messages = Body(PROFILE, PROFILE.urdf), []
    for time in every(0.01):
        since = max(time - 3.8, 0)
        way = np.outer([-20 * since**2, -40 * since, -40 * (since > 0)], [1, 0, 0])
        effort = body.efforts(dict(zip(JOINTS, HOME + way[0], strict=True)), JOINTS, *way[1:])
        messages.append(state(time, HOME + way[0], way[1], effort * [-1.4, 1, 1]))
    named = cause(messages, TOO_FAR)[0]
    assert (named.kind, named.subject) == ("joint_reversed", "waist")


def test_swing_before_the_button_is_the_likely_cause_and_a_calm_press_is_its_own():
    pressed = "the emergency stop was pressed"
    assert cause(STILL, pressed)[0].kind == "estop_pressed"
    shaking = [state(t, [0.02 * np.sin(30 * t), *HOME[1:]]) for t in every(0.01)]
    named, certainty = cause(shaking + [report(t, HOME) for t in every(0.01)], pressed)
    assert (named.kind, named.subject, certainty) == ("loop_oscillates", "waist", "likely")


@pytest.mark.parametrize("is_ours", [True, False])
def test_reference_that_moves_while_the_guard_is_idle_is_another_nodes(is_ours):
    reports = [report(t, HOME, [0.5 * (3 < t < 4), 0, 0]) for t in every(0.01)]
    statuses = [status(t, ["arm"] * (is_ours and 2.85 < t < 4.1)) for t in every(0.1)]
    named = found([*STILL, *reports, *statuses, note("outsider", "arm /move_group", 1)])
    assert is_ours == (not named) and (is_ours or "/move_group" in named["around_the_guard"].cause)


def test_guards_own_command_is_known_by_its_repeat_when_the_sender_is_in_doubt():
    message, topic = make("std_msgs/String", ""), "/arm_controller/joint_trajectory"
    calm = [*STILL, status(0), heard(topic, 2, message, "/guard_sender or /script")]
    assert "/script sent 1 command" in found(calm)["around_the_guard"].cause
    assert found([*calm, heard("/guard/sent/arm", 2.001, message)]) == {}


@pytest.mark.parametrize(
    "stamp, words",
    [(lambda t: -100, "same stamp"), (int, "same stamp"), (lambda t: t - 2, "2 s old")],
)
def test_old_or_repeated_stamps_name_their_sender(stamp, words):
    said = found([command(t, 0.2, stamp(t)) for t in every(0.05)], None)["stale_commands"].cause
    assert words in said and "/planner" in said


def test_rival_commanders_are_found_with_or_without_names_but_a_handover_is_none():
    both = [command(t, 0.2) for t in every(0.05)]
    both += [command(t, 0.0, sender="/gamepad") for t in every(0.1, 0.02)]
    assert "/gamepad, /planner" in found(both, None)["rival_commanders"].cause
    assert "rival_commanders" in found([each._replace(sender="") for each in both], None)
    handover = [command(t, t // 3, sender=f"/node{t // 3}") for t in every(0.05)]
    assert found(handover, None) == {}


def test_weaving_base_and_repeated_warning_are_named():
    messages = [odometry(t, 0.6 * np.sin(5 * t)) for t in every(0.02)]
    messages += [logged(t, "ekf", f"update took {t} s") for t in range(6)]
    named = found(messages, None)
    assert "0.8 Hz" in named["base_weaves"].cause and "6 times" in named["repeated_warning"].cause


def test_diagnostic_is_an_alarm_once_as_it_turns_bad_and_never_for_jitter():
    def alarms(text, levels):
        watch, statuses = (
            Alarms("/"),
            (make("diagnostic_msgs/DiagnosticStatus", n, "drive", text, "", []) for n in levels),
        )
        arrays = (make("diagnostic_msgs/DiagnosticArray", None, [each]) for each in statuses)
        return [len(list(watch.take(DIAGNOSTICS, each))) for each in arrays]

    assert alarms("overcurrent", [2, 0, 2, 2]) == [0, 0, 1, 0]
    assert alarms("High execution jitter", [0, 2]) == [0, 0]
