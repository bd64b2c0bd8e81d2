"""The real guard over DDS, before GuardedController: the real one, and our model of it."""

import json

import numpy as np
import pytest

pytest.importorskip("rclpy")

from meta_agent_ros.hardware.control.guarded import PLUGIN
from meta_agent_ros.ros.bench.plugin import require_controller, require_plugin

from support.both_robots import PATIENT, needs_bench
from support.control_arm import guarded, running
from support.stream_fault_rig import FAULTS, KINDS, running_rig


@pytest.mark.parametrize(
    ("robot", "kind"),
    [("sim", "velocity"), *(pytest.param("bench", kind, marks=needs_bench) for kind in KINDS)],
)
def test_faults_of_a_stream_end_at_rest_within_the_limits(robot, kind, tmp_path):
    if robot == "bench":
        require_plugin()
        require_controller()
    chance, faults = np.random.default_rng(0), FAULTS if robot == "bench" else ["all killed"]
    with running_rig(tmp_path, kind, robot, PATIENT) as rig:
        speeds, violations = zip(*(rig.run(fault, 0.15, chance) for fault in faults), strict=True)
    assert max(speeds) > 0.1 and not any(violations)


def test_doctor_gives_both_ways_out_for_a_plain_controller(tmp_path, cli):
    profile, settings = guarded("position", safety=PATIENT)
    settings["controllers"]["arm"] = {"guarded": False}
    with running(tmp_path, profile, settings, nodes=("sim",)) as graph:
        options = "--namespace", graph.namespace, "--profile", tmp_path / "arm.yaml"
        report = cli("doctor", *options, "--use-sim-time", "--seconds", 0.5, "--json")[1]
    (check,) = [c for c in json.loads(report)["checks"] if "no GuardedController" in c["finding"]]
    assert PLUGIN in check["remedy"] and "controllers.arm.unprotected: true" in check["remedy"]
    assert check["essential"] and not check["passed"]
