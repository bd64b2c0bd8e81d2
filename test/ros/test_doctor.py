import json
import threading

import pytest
import yaml

pytest.importorskip("rclpy")

from rclpy.action import ActionClient
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Temperature
from trajectory_msgs.msg import JointTrajectory

from meta_agent_ros.action import ExecuteTrajectory
from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.introspection.graph_view import GraphView

from support.devices import node_named


@pytest.fixture
def doctor(cli, arm_graph):
    def run(profile):
        options = "--namespace", arm_graph.namespace, "--profile", profile, "--json"
        code, out, _ = cli("doctor", *options)
        failed = [c for c in json.loads(out)["checks"] if not c["passed"] and c["essential"]]
        assert all(check["remedy"] for check in failed) and code == bool(failed)
        return "\n".join("{subject}: {finding}; {remedy}".format(**check) for check in failed)

    return run


def test_profile_that_fits_the_robot_has_no_findings(doctor):
    assert doctor("bench_arm") == ""


def test_listening_begins_once_the_robot_is_discovered(arm_graph):
    node, profile = arm_graph.node, load_profile("bench_arm")
    late = profile.sensors["elbow_motor"].model_copy(update={"topic": "late"})
    profile = profile.model_copy(update={"sensors": {"elbow_motor": late}})

    def appear():
        publisher = node.create_publisher(Temperature, "late", 1)
        node.create_timer(0.05, lambda: publisher.publish(Temperature(temperature=21.0)))

    threading.Timer(2, appear).start()
    assert "temperature reads 21" in str(GraphView(node).diagnose(profile, 0.5, bool).passed)


def test_empty_domain_is_not_ok(cli):
    with private_domain():
        code, out, _ = cli("doctor", "--graph", "--seconds", 0.5)
    assert code == 1 and "no other node was seen" in out and "ROS_DOMAIN_ID" in out


def test_client_of_a_controllers_own_action_is_warned_of(cli, arm_graph):
    with node_named(arm_graph.namespace, "move_group") as node:
        for name in "arm_controller", "guard/other":
            ActionClient(node, ExecuteTrajectory, f"{name}/follow_joint_trajectory")
        options = "--namespace", arm_graph.namespace, "--seconds", 0.5
        out = cli("doctor", "--profile", "bench_arm", *options)[1]
    assert out.count("is a client of") == 1
    assert "point it at guard/arm/follow_joint_trajectory" in out


def test_a_gain_outside_its_bounds_is_named_with_the_key_to_widen(doctor, tmp_path):
    data = load_profile("bench_arm").model_dump(mode="json", exclude_defaults=True)
    data["controllers"]["arm"]["gains"]["elbow"]["kd"] = [0, 0.5]
    (tmp_path / "narrow.yaml").write_text(yaml.safe_dump(data))
    found = doctor(tmp_path / "narrow.yaml")
    assert "its kd is outside the bounds of 0 to 0.5" in found
    assert "widen controllers.arm.gains.elbow.kd" in found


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
    with node_named(arm_graph.namespace, "other") as node:
        node.create_publisher(JointTrajectory, arm["topic"], 1)
        node.create_subscription(JointTrajectory, arm["topic"], lambda _: None, latched)
        found = doctor(tmp_path / "wrong.yaml")
    for finding in (
        "max_velocity",
        "wrist: not in the joint states",
        "elbow: it is at ",
        "carries sensor_msgs/msg/Temperature",
        "Its timeout is 0.001 s",
        "elbow.kp = None",
        "QoS does not match",
        "around the guard",
        "guard: running with",
    ):
        assert finding in found
