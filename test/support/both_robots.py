"""One test, before the real ros2_control on the bench and before our model of it."""

from contextlib import contextmanager

import pytest

from meta_agent_ros.ros.bench.plugin import bench_obstacle, require_controller, require_plugin

from support import control_arm
from support.ros_graph import eventually

# These outlast the stalls of a loaded machine.
PATIENT = {"state_timeout": 1.0, "command_timeout": 2, "commander_timeout": 4, "latency": 0.15}
needs_bench = pytest.mark.skipif(bool(bench_obstacle()), reason=bench_obstacle())
on_both = pytest.mark.parametrize("robot", ["sim", pytest.param("bench", marks=needs_bench)])


@contextmanager
def running(folder, robot, arm, *more):
    if robot == "bench":
        require_plugin()
        require_controller()
    arm[0]["safety"] |= PATIENT
    with control_arm.running(folder, *arm, (robot, "guard", *more)) as graph:
        yield graph
        eventually(lambda: not graph.link.status.moving)


def waist(graph):
    return graph.true_motion()["joints"]["waist"]
