"""Parameter files in the forms that rcl reads, and the controllers that vendors ship in them."""

import json

import pytest
import yaml

from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import load_sim_settings

JTC = "joint_trajectory_controller/JointTrajectoryController"
LIMIT = '<axis xyz="0 1 0"/><limit lower="-0.5" upper="1" velocity="2" effort="30"/>'
INERTIA = '<inertia ixx="0.1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/>'
LINK = f'<inertial><mass value="1"/>{INERTIA}</inertial>'


def leg_urdf(prefix="", more=""):
    return f"""<robot name="leg" xmlns:xacro="http://www.ros.org/wiki/xacro">
      <link name="a"/><link name="b">{LINK}</link><link name="c">{LINK}</link>
      <joint name="{prefix}hip" type="revolute"><parent link="a"/><child link="b"/>{LIMIT}</joint>
      <joint name="{prefix}knee" type="revolute">
        <parent link="b"/><child link="c"/>{LIMIT}{more}</joint></robot>"""


def node(name, **parameters):
    return f"{name}: {json.dumps({'ros__parameters': parameters})}\n"


MANAGER, JOINTS = node("controller_manager", update_rate=200, leg={"type": JTC}), ["hip", "knee"]


@pytest.fixture
def imported(cli, tmp_path):
    def run(*files, options=(), urdf=None, name="leg.urdf"):
        (tmp_path / name).write_text(urdf or leg_urdf())
        for index, text in enumerate(files):
            (tmp_path / f"{index}.yaml").write_text(text)
            options = *options, "--controllers", tmp_path / f"{index}.yaml"
        output = tmp_path / "out.yaml"
        code, _, said = cli("profile", "import", "--urdf", tmp_path / name, "-o", output, *options)
        assert code == 0, said
        return load_profile(output), " ".join(said.split())

    return run


@pytest.mark.parametrize(
    "files",
    [
        [f"/**:\n  {MANAGER}/**:\n  {node('leg', joints=JOINTS)}"],
        [node("controller_manager", update_rate=200) + node("leg", type=JTC, joints=JOINTS)],
        [node("leg", type=JTC, joints=JOINTS, update_rate=200)],
        [node("/**", joints=JOINTS) + MANAGER],
        [MANAGER + node("/*/leg", joints=JOINTS)],
        [MANAGER + node("leg", joints=["hip"]) + node("/leg", joints=JOINTS)],
        [
            MANAGER.replace("200", "50"),
            node("leg", joints=JOINTS),
            node("/**/controller_manager", update_rate=200),
        ],
        [
            node("controller_manager", update_rate=200, **{"leg.type": JTC})
            + node("leg", joints=JOINTS)
        ],
        [MANAGER + node("leg", joints=["inner/hip", "inner/knee"])],
    ],
)
def test_every_form_gives_the_same_controller(imported, files):
    ((name, leg),) = imported(*files)[0].controllers.items()
    assert (name, leg.topic, leg.rate, leg.adapt) == ("leg", "leg/joint_trajectory", 200, True)
    assert list(leg.joints) == JOINTS


@pytest.mark.parametrize("managers", [f"/left/{MANAGER}/right/{MANAGER}", f"/**/{MANAGER}"])
def test_namespaces_are_kept_apart(imported, managers):
    legs = node("/left/leg", joints=["hip"]) + f"right:\n  {node('leg', joints=['knee'])}"
    profile, said = imported(managers + legs)
    assert {name: (c.topic, c.joints) for name, c in profile.controllers.items()} == {
        "left/leg": ("/left/leg/joint_trajectory", ("hip",)),
        "right/leg": ("/right/leg/joint_trajectory", ("knee",)),
    }
    assert "leg" not in said
    assert profile.controllers["left/leg"].manager_name == "/left/controller_manager"


@pytest.mark.parametrize("variable", ["$(var prefix)", "${prefix}"])
def test_a_variable_is_named_and_can_be_given(imported, variable):
    file, urdf = MANAGER + node("leg", joints=[f"{variable}hip"]), leg_urdf("l_")
    assert "hip is not in the URDF; give --var prefix=VALUE" in imported(file, urdf=urdf)[1]
    profile, _ = imported(file, urdf=urdf, options=("--var", "prefix=l_"))
    assert profile.controllers["leg"].joints == ("l_hip",)
    assert "prefix was taken to be empty" in imported(file)[1]


@pytest.mark.parametrize(
    ("parameters", "said"),
    [
        ({"type": JTC}, "give the file that names its joints"),
        ({"type": JTC, "joints": JOINTS, "interpolation_method": "none"}, "to splines"),
        ({"type": "my/OwnController"}, "no checks for my/OwnController"),
        (
            {"type": "f/ForwardCommandController", "interface_name": "acceleration"},
            "is acceleration",
        ),
        ({"type": "d/DiffDriveController"}, "no max_linear_velocity, "),
        ({"joints": JOINTS}, "no controller has a type"),
    ],
)
def test_nothing_is_dropped_in_silence(imported, parameters, said):
    profile, warnings = imported(node("leg", **parameters))
    assert not profile.controllers and said in warnings


@pytest.mark.parametrize("blank", [None, ""])
def test_a_type_left_blank_is_called_empty(imported, blank):
    profile, warnings = imported(node("controller_manager", leg={"type": blank}))
    assert not profile.controllers and "leg: its type is empty" in warnings


@pytest.mark.parametrize(
    ("package", "action"),
    [("position_controllers", "GripperCommand"), ("parallel_gripper", "ParallelGripperCommand")],
)
def test_grippers(imported, package, action):
    file = node("hand", type=f"{package}/GripperActionController", joint="knee", max_effort=5.0)
    profile, _ = imported(file)
    hand = profile.controllers["hand"]
    assert (profile.limits["knee"].max_effort, profile.limits["knee"].max_velocity) == (5, 2)
    assert (hand.kind, hand.topic, hand.joints) == ("gripper", "hand/gripper_cmd", ("knee",))
    assert hand.message_type == f"control_msgs/action/{action}"


def test_a_mecanum_base_keeps_each_direction_s_limits(imported):
    limits = {"max_velocity": 1.0, "max_acceleration": 2.0}
    linear = {"x": limits | {"min_velocity": -0.3, "max_deceleration": -4.0}, "y": limits}
    file = node("drive", type="m/MecanumDriveController", linear=linear, angular={"z": limits})
    profile, _ = imported(file)
    base = profile.base
    assert base.velocity_limits(1) == [1, 1, 1] and base.velocity_limits(-1)[0] == 0.3
    assert base.acceleration_limits(0, 1)[0] == 2 and base.acceleration_limits(1, 0)[0] == 4
    assert (profile.controllers["drive"].topic, base.odometry) == (
        "drive/reference",
        "drive/odometry",
    )


def test_a_car_s_missing_limits_are_left_to_fill_in(imported, tmp_path):
    own = {"wheelbase": 0.3, "steering_joints_names": ["hip"]}
    imported(node("car", type="b/BicycleSteeringController", **own))
    comment = (tmp_path / "out.yaml").read_text().partition("sections above:\n")[2]
    filled = yaml.safe_load(comment.replace("# ", "").replace("null", "1"))
    (tmp_path / "car.yaml").write_text(json.dumps(filled | {"name": "car"}))
    assert load_profile(tmp_path / "car.yaml").base.max_steering_angle == 0.5


def test_a_mimic_joint_that_contradicts_its_leader_gets_a_warning(imported):
    profile, said = imported(urdf=leg_urdf(more='<mimic joint="hip" offset="5"/>'))
    assert "knee: its range contradicts that of hip" in said
    assert (profile.limits["hip"].min_position, profile.limits["hip"].max_position) == (-0.5, 1)


def test_xacro_arguments_and_packages_keep_the_urdf_and_the_draft_simulates(imported, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/leg.xacro").write_text(leg_urdf("$(arg side)"))
    top = """<robot name="leg" xmlns:xacro="http://www.ros.org/wiki/xacro">
      <xacro:include filename="$(find legs)/leg.xacro"/></robot>"""
    options = "--xacro-arg", "side:=l_", "--package", f"legs={tmp_path / 'parts'}"
    file = MANAGER + node("leg", joints=["l_hip", "l_knee"])
    profile, _ = imported(file, urdf=top, name="top.xacro", options=options)
    assert 'name="l_hip"' in profile.urdf.read_text() and (tmp_path / "out.sim.yaml").exists()
    assert SimulatedRobot.load(tmp_path / "out.yaml").move({"l_knee": 0.5}).completed


def loop(interface="effort", **gains):
    own = {"command_interfaces": [interface], "gains": dict.fromkeys(JOINTS, gains)}
    return MANAGER + node("leg", joints=JOINTS, state_publish_rate=50, **own)


def pid_loop(interface):
    own = {"command_interface": interface, "reference_and_state_interfaces": ["position"]}
    gains = {joint: {"p": 40, "i": 9, "d": 2} for joint in JOINTS}
    return node("leg", type="p/PidController", dof_names=JOINTS, gains=gains, **own)


@pytest.mark.parametrize(
    ("file", "gains", "compensated"),
    [
        (loop(p=40, i=9, d=2, i_clamp=3, not_modelled=1), (40, 9, 2), False),
        (loop(p=40, d=2), (40, 0, 2), True),
        (loop("velocity", p=8), (8, 0, 0), False),
        (pid_loop("effort"), (40, 9, 2), False),
        (pid_loop("position"), None, False),
        (loop("position", p=40), None, False),
        (loop("acceleration", p=40), None, False),
        (loop(p="stiff"), None, False),
        (loop(), None, False),
    ],
)
def test_the_draft_simulates_the_maker_s_own_loops(imported, tmp_path, file, gains, compensated):
    imported(file)
    simulator = SimulatedRobot.load(tmp_path / "out.yaml").simulator
    pid = simulator.joints.controllers.loaded["leg"].pids.get("knee")
    assert (pid and (pid.gains.kp, pid.gains.ki, pid.gains.kd)) == gains
    assert load_sim_settings(tmp_path / "out.yaml").gravity_compensation == compensated


def test_an_arm_with_no_integral_action_is_drafted_not_to_sag(imported, tmp_path):
    heavy = leg_urdf().replace("<inertial>", '<inertial><origin xyz="0.2 0 0"/>')
    imported(loop(p=40, d=2), urdf=heavy)
    assert SimulatedRobot.load(tmp_path / "out.yaml").move({"hip": 0.5}).completed
    settings = tmp_path / "out.sim.yaml"
    settings.write_text(settings.read_text().replace("compensation: true", "compensation: false"))
    assert "did not arrive" in SimulatedRobot.load(tmp_path / "out.yaml").move({"hip": 0.5}).reason


def test_wiring_names_the_guard_s_topics_and_actions(imported, cli, tmp_path):
    hand = node("hand", type="position_controllers/GripperActionController", joint="knee")
    imported(MANAGER + node("leg", joints=["hip"]) + hand)
    options = "--profile", tmp_path / "out.yaml", "--namespace", "r1"
    moveit = yaml.safe_load(cli("wiring", "moveit", *options)[1])[
        "moveit_simple_controller_manager"
    ]
    actions = {
        f"{n}/{moveit[n]['action_ns']}": moveit[n]["type"] for n in moveit["controller_names"]
    }
    assert actions == {
        "/r1/guard/leg/follow_joint_trajectory": "FollowJointTrajectory",
        "/r1/guard/hand/gripper_cmd": "GripperCommand",
    }
    assert "command_out_topic: /r1/guard/leg/command" in cli("wiring", "Servo", *options)[1]
    assert "it has some for moveit, servo" in cli("wiring", "nav2", *options)[2]
    assert "cmd_vel:=/guard/" in cli("wiring", "teleop", "--profile", "turtlebot3_burger")[1]
