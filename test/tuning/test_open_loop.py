import math
from dataclasses import replace

import pytest

from meta_agent_ros import Database, ExperienceStore, InputError, OpenLoopRequest, record_open_loop
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.tuning.design.constraints import Limits
from meta_agent_ros.tuning.design.loop import Law
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.logs.experiments import read_experiments
from meta_agent_ros.tuning.logs.tuning import tune_from_log

from support.simulated_arm import arm

STREAM = {"topic": "drive/commands", "joints": ["elbow"], "gains": {}}
EFFORT = STREAM | {"kind": "effort", "hold": {"elbow": {"kp": 10, "kd": 1.5}}}
EFFORT |= {"gravity_compensated": False}
PAYLOAD = {"workspace": {"tool": "tool", "payload": 0.3}}
REQUEST = OpenLoopRequest("elbow", "arm")


@pytest.fixture
def store(tmp_path):
    with Database(tmp_path) as database:
        yield ExperienceStore(database)


def plant_of(log):
    experiments = read_experiments([log], ("input", "output"), "", print)
    return tune_from_log(experiments, Law(), Targets(), Limits()).identified.plant


def heated_by_the_elbow(gain, lag):
    """bench_arm, whose sensor follows the elbow's position as a process follows a valve."""
    robot = arm(STREAM | {"kind": "position"}, gains={"kp": 300, "ki": 3000, "kd": 10})
    simulator, cycle = robot.simulator, robot.simulator.cycle
    start, rest = robot.state()["elbow"].position, simulator.sensors["elbow_motor"]

    def with_process():
        cycle()
        aim = rest + gain * (robot.state()["elbow"].position - start)
        reading = simulator.sensors["elbow_motor"]
        simulator.sensors["elbow_motor"] += (aim - reading) * simulator.period / lag
        robot.hottest = max(robot.hottest, reading)

    simulator.cycle, robot.hottest = with_process, rest
    return robot


@pytest.mark.parametrize("unprotected", [True, False])
def test_an_effort_grown_from_small_shows_the_joints_inertia_and_delay(store, unprotected):
    robot = arm(EFFORT | {"unprotected": unprotected}, PAYLOAD)
    plant = plant_of(record_open_loop(robot, REQUEST, experience=store))
    efforts = [values[0] for _, values in robot.sent]
    assert abs(efforts[10] - efforts[0]) < 0.1 < max(efforts) - min(efforts)
    assert plant.den[0] / plant.num[-1] == pytest.approx(0.13, rel=0.15)
    assert plant.delay == pytest.approx(0.004, abs=0.003)
    assert not robot.simulator.violations() and not robot.stop_reason()
    assert [record.outcome for record in store.recent()] == ["neutral", "neutral"]


def test_a_process_is_identified_through_a_sensor_and_kept_inside_its_range(store):
    robot = heated_by_the_elbow(gain=-200, lag=1.5)
    request = replace(REQUEST, output="elbow_motor", duration=12)
    plant = plant_of(record_open_loop(robot, request, experience=store))
    assert plant.response(1.0) == pytest.approx(-200 / (1 + 1.5j), rel=0.1)
    assert 45 < robot.hottest < 60, "the full motion would pass the limit of 70"


def test_a_sensor_that_nears_its_limit_ends_the_probe_before_the_guard_must(store):
    robot = heated_by_the_elbow(gain=-1000, lag=1.5)
    with pytest.raises(MetaAgentError, match=r"elbow_motor reached .* near its limit"):
        record_open_loop(
            robot, replace(REQUEST, output="elbow_motor", duration=12), experience=store
        )
    assert store.recent()[0].outcome == "failure" and robot.hottest < 70


@pytest.mark.parametrize(
    ("sections", "change", "cause"),
    [
        ({"workspace": {"tool": "tool", "payload": 2}}, {}, "would sag"),
        (PAYLOAD, {"require_approval": True}, "not approved"),
        (PAYLOAD, {"joint": "waist"}, "has no joint waist"),
        (PAYLOAD, {"output": "flow"}, "expected position, velocity, elbow_motor"),
        (PAYLOAD, {"duration": math.nan}, "duration is nan"),
    ],
)
def test_nothing_moves_on_a_doubtful_request(store, sections, change, cause):
    robot = arm(EFFORT, sections)
    with pytest.raises(MetaAgentError, match=cause):
        record_open_loop(robot, replace(REQUEST, **change), experience=store)
    assert not robot.sent


def test_an_effort_controller_of_several_joints_is_refused(store):
    with pytest.raises(InputError, match="nothing would hold"):
        record_open_loop(arm(EFFORT | {"joints": ["elbow", "waist"]}), REQUEST, experience=store)
