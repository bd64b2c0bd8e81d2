import json

import pytest
import yaml

pytest.importorskip("rclpy")

from rclpy.qos import DurabilityPolicy, QoSProfile
from trajectory_msgs.msg import JointTrajectory

from meta_agent_ros.hardware.profile import load_profile


@pytest.fixture
def doctor(cli, arm_graph):
    def run(profile):
        options = "--namespace", arm_graph.namespace, "--profile", profile, "--json"
        code, out, _ = cli("doctor", *options)
        failed = [c for c in json.loads(out)["checks"] if not c["passed"] and c["essential"]]
        assert all(check["remedy"] for check in failed) and code == bool(failed)
        return "\n".join(f"{check['subject']}: {check['finding']}" for check in failed)

    return run


def test_profile_that_fits_the_robot_has_no_findings(doctor):
    assert doctor("bench_arm") == ""


def test_each_mismatch_is_named_with_a_remedy(doctor, arm_graph, tmp_path):
    data = load_profile("bench_arm").model_dump(
        mode="json", exclude_defaults=True, exclude={"urdf"}
    )
    arm = data["controllers"]["arm"]
    data["joints"] |= {"wrist": {"type": "continuous"}}
    data["joints"]["elbow"]["max_position"] = 0.5
    data["sensors"]["elbow_motor"]["type"] = "std_msgs/msg/Float64"
    data["safety"]["state_timeout"] = 0.001
    arm |= {"gain_parameters": {"kp": "{joint}.kp"}, "joints": [*arm["joints"], "wrist"]}
    (tmp_path / "wrong.yaml").write_text(yaml.safe_dump(data))
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    arm_graph.node.create_publisher(JointTrajectory, arm["topic"], 1)
    arm_graph.node.create_subscription(JointTrajectory, arm["topic"], lambda _: None, latched)
    found = doctor(tmp_path / "wrong.yaml")
    for finding in (
        "max_velocity",
        "wrist: not in the joint states",
        "elbow: at ",
        "carries sensor_msgs/msg/Temperature",
        "longest gap",
        "elbow.kp = None",
        "QoS does not match",
        "around the guard",
        "guard: running with",
    ):
        assert finding in found
