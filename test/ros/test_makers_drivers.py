"""Nodes that behave as makers' drivers, MoveIt and later ROS releases do."""

import json
from functools import partial

import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import TwistStamped
from rclpy.node import Node
from rclpy.parameter import Parameter
from sensor_msgs.msg import JointState
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.hardware.profile.controller import Controller
from meta_agent_ros.ros.client.session import ros_session
from meta_agent_ros.ros.convert import trajectory_message
from meta_agent_ros.ros.message_types import command_builder
from meta_agent_ros.ros.runtime import LATCHED

from support import control_arm
from support.planning_scenes import HAS_MOVEIT, MoveGroup, scene
from support.ros_graph import eventually, running_graph

LIMITS = "robot_description_planning.joint_limits"


def test_live_import_asks_the_graph_and_loses_nothing_to_a_valueless_parameter(cli, tmp_path):
    with ros_session("/maker") as driver:

        def node(name, **parameters):
            made = Node(name, namespace="/maker", context=driver.context)
            for key, value in parameters.items():
                made.declare_parameter(key, value)
            driver.executor.add_node(made)
            return made

        ball = '"turret"><collision><geometry><sphere radius="0.01"/></geometry></collision>'
        urdf = String(data=load_profile("bench_arm").urdf.read_text().replace('"turret">', ball))
        driver.create_publisher(String, "robot_description", LATCHED).publish(urdf)
        types = {"base.type": "diff_drive_controller/DiffDriveController"}
        types["states.type"] = "joint_state_broadcaster/JointStateBroadcaster"
        node("controller_manager", update_rate=100, **types)
        rates = (
            f"{a}.max_{q}" for a in ("linear.x", "angular.z") for q in ("velocity", "acceleration")
        )
        node("base", **dict.fromkeys(rates, 1.0)).create_subscription(
            TwistStamped, "cmd_vel", print, 1
        )
        broadcast = node("states").create_publisher(JointState, "maker/joint_states", 1)
        relay = driver.create_publisher(JointState, "joint_states", 1)
        state = JointState(name=["elbow"], position=[0.0])
        driver.create_timer(0.01, lambda: (broadcast.publish(state), relay.publish(state)))
        moveit = {
            f"{LIMITS}.elbow.max_velocity": 0.3,
            f"{LIMITS}.elbow.min_position": Parameter.Type.DOUBLE,
        }
        park = '<group_state name="park"><joint name="elbow" value="1"/></group_state>'
        node("move_group", robot_description_semantic=f'<robot name="a">{park}</robot>', **moveit)
        if HAS_MOVEIT:
            MoveGroup(node("move_group_private"), scene())
        output = tmp_path / "live.yaml"
        code, _, said = cli("profile", "import", "--live", "--namespace", "maker", "-o", output)
    assert code == 0, said
    profile = load_profile(output)
    assert profile.joints["elbow"].max_velocity == 0.3 and profile.poses == {"park": {"elbow": 1}}
    assert bool(profile.collision.planning_scene) == HAS_MOVEIT != ("objects are NOT" in said)
    assert profile.controllers["base"].topic == "cmd_vel"
    assert profile.safety.joint_states == ("maker/joint_states",)


@pytest.mark.parametrize("setting", ["allow_trajectory_replacement", "positions_upsampling.enable"])
def test_controller_with_a_behaviour_that_we_cannot_check_gets_no_motion(setting, tmp_path):
    arm = control_arm.described("position", parameters={setting: True}, state_timeout=1.0)
    with control_arm.running(tmp_path, *arm, nodes=("sim",)) as graph:
        graph.restart("guard")
        eventually(lambda: graph.link.connected and setting in " ".join(graph.link.status.unready))
        assert f"set its {setting} to false" in graph.robot.move({"waist": 0.2}).reason
        graph.robot.wait_until_ready(joints=())


def test_base_commands_are_stamped(tmp_path):
    with running_graph(tmp_path, "turtlebot3_burger", ("sim", "guard")) as graph:
        heard = graph.listen(TwistStamped, graph.robot.profile.controllers["base"].topic)
        graph.robot.stream("base", [[0.01, 0.0]])
        assert eventually(lambda: heard)[0].header.stamp.sec


def test_maker_s_message_is_filled_in_by_its_fields():
    own = {"kind": "position", "topic": "t", "joints": ["a", "b"], "unprotected": True}
    own |= {"type": "sensor_msgs/JointState", "fixed_fields": {"header.frame_id": "arm"}}
    message = command_builder(Controller.model_validate(own | {"field": "position"}))([1, 2])
    assert list(message.position) == [1, 2] and message.header.frame_id == "arm"
    with pytest.raises(InputError, match="as its positions"):
        command_builder(Controller.model_validate(own | {"field": "positions"}))


def test_a_driver_is_heard_and_commanded_by_its_own_joint_names(tmp_path):
    limits = {"min_position": -2, "max_position": 2, "max_velocity": 1}
    profile = {"name": "pair", "joints": {"left_waist": limits, "right_waist": limits}}
    prefixes = {f"{side}/joint_states": f"{side}_" for side in ("left", "right")}
    profile["safety"] = {
        "joint_states": [*prefixes],
        "joint_prefixes": prefixes,
        "state_timeout": 9,
    }
    right = {"kind": "trajectory", "topic": "right_arm", "joints": ["right_waist"]}
    profile["controllers"] = {"right": right | {"joint_prefix": "right_"}}
    (file := tmp_path / "pair.yaml").write_text(json.dumps(profile))
    with running_graph(tmp_path, file, ("guard",)) as graph:
        sent = graph.listen(JointTrajectory, "right_arm")
        for topic, position in zip(prefixes, (-1.0, 1.0), strict=True):
            publisher = graph.node.create_publisher(JointState, topic, 1)
            state = JointState(name=["waist"], position=[position])
            graph.node.create_timer(0.02, partial(publisher.publish, state))
        graph.robot.wait_until_ready(60)
        assert eventually(lambda: graph.robot.state().get("left_waist")).position == -1
        command = trajectory_message(Trajectory.from_arrays(["waist"], [60], [[1.05]], [[0]]))
        publisher = graph.publisher(JointTrajectory, "guard/right/command")
        eventually(lambda: publisher.publish(command) or sent)
        assert sent[0].joint_names == ["waist"] and sent[0].points[-1].positions[0] == 1.05
