import importlib.util
import os
import re
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from meta_agent_ros.cli.main import main
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=100
)
settings.load_profile("seeded")

# In a skip's reason. Without ROS, there is no ros2_control either.
NEEDS_ROS2_CONTROL = re.compile(r"ros2_control|control(ler_manager)?_msgs|rclpy|needs ROS 2")
SHARED_ROBOTS = {"arm_graph", "graph", "rig", "shared"}  # fixtures that last for a whole module


def pytest_addoption(parser):
    text = "Fail, and do not skip, a test that lacks ros2_control."
    parser.addoption("--require-ros2-control", action="store_true", help=text)


def _fail_for_ros2_control(config, report):
    is_required = report.skipped and config.getoption("--require-ros2-control")
    if is_required and NEEDS_ROS2_CONTROL.search(reason := str(report.longrepr[-1])):
        report.outcome, report.longrepr = "failed", f"--require-ros2-control: {reason}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_for_ros2_control(collector.config, (yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if hasattr(report, "wasxfail") else _fail_for_ros2_control(item.config, report)


def pytest_sessionstart():
    """Test modules import our messages, so they must exist before collection."""
    if importlib.util.find_spec("rclpy"):
        require_interfaces()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two robots at once would starve each other.

    So one worker runs all that keeps real time, and a test that starts its own robot comes before
    those that share their module's.
    """
    modules = {path: place for place, path in enumerate(dict.fromkeys(i.path for i in items))}
    items.sort(key=lambda i: (modules[i.path], not SHARED_ROBOTS.isdisjoint(i.fixturenames)))
    for item in items:
        live = "ros" in item.fixturenames or item.nodeid.startswith(("test/ros/", "test/launch/"))
        item.add_marker(pytest.mark.xdist_group("ros" if live else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def _interruptible():
    """A shell's background job ignores Ctrl-C, and the processes that we interrupt would too."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """No test may find a real robot, a real model or the user's records."""
    with pytest.MonkeyPatch.context() as patch, private_domain():
        # The rules for keys take seconds to compile, which a test with its own HOME would repeat.
        patch.setenv("KF_RULE_CACHE_DIR", str(Path(sys.prefix, "kingfisher")))
        patch.setenv("ROS_HOME", str(tmp_path_factory.mktemp("ros_home")))
        for name in [name for name in os.environ if name.endswith("_API_KEY")]:
            patch.delenv(name)
        yield


@pytest.fixture
def cli(capfd):
    """Runs `meta-agent` in this process. It returns the exit code, stdout and stderr."""

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        return end.value.code, *capfd.readouterr()

    return run


@pytest.fixture(scope="session")
def ros():
    if importlib.util.find_spec("rclpy") is None:
        pytest.skip("needs ROS 2")


@pytest.fixture(scope="module")
def arm_graph(ros, tmp_path_factory):
    """bench_arm with its guard and the agent, shared by a module's tests."""
    from support.ros_graph import running_graph

    with running_graph(tmp_path_factory.mktemp("graph")) as graph:
        yield graph
