import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import rclpy


def test_rclpy_with_no_events_executor_is_named_with_the_version_needed(tmp_path):
    older = tmp_path / "rclpy"
    shutil.copytree(Path(rclpy.__file__).parent, older, ignore=lambda *_: ["experimental"])
    done = subprocess.run(
        [sys.executable, "-m", "meta_agent_ros", "build-interfaces"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    said = " ".join(done.stderr.split())
    assert done.returncode and "needs rclpy 7.1.6 or later" in said and "Traceback" not in said


@pytest.mark.skipif("ROS_DISTRO" in os.environ, reason="it is about the ROS wheels")
def test_definitions_are_found_in_a_shell_that_has_sourced_nothing():
    code = "import meta_agent_ros.ros.introspection.definitions as d; print(d.definition(KIND))"
    bare = {name: value for name, value in os.environ.items() if name != "AMENT_PREFIX_PATH"}
    line = [sys.executable, "-c", code.replace("KIND", "'std_msgs/Bool'")]
    assert "bool data" in subprocess.check_output(line, env=bare, text=True)
