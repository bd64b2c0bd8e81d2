import numpy as np
import pytest

from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.sim.robot import SimulatedRobot
from meta_agent_ros.sim.settings import SimSettings

from support.shaped_arm import LINKS, READY, arm_urdf

FACING = "--place", "0,0,0", "--place", "80cm,0,0,0,0,180deg"
SPACES = "--namespace", "left", "--namespace", "/right"


@pytest.fixture
def join(cli, tmp_path):
    urdf, controllers = tmp_path / "arm.urdf", tmp_path / "controllers.yaml"
    urdf.write_text(f'<robot name="arm"><link name="world"/>{arm_urdf("", 0)}</robot>')
    plugin = "joint_trajectory_controller/JointTrajectoryController"
    controllers.write_text(f"arm:\n  ros__parameters: {{type: {plugin}, joints: {list(LINKS)}}}")
    files = "--urdf", urdf, "--urdf", urdf, "--controllers", controllers
    return lambda *more: cli("profile", "import", *files, "-o", tmp_path / "pair.yaml", *more)


def test_two_arms_from_one_description_are_kept_apart(join, tmp_path):
    code, _, said = join(*SPACES, *FACING)
    assert code == 0, said
    profile = load_profile(tmp_path / "pair.yaml")
    right = profile.controllers["right/arm"]
    assert (right.topic, right.own_joints) == ("right/arm/joint_trajectory", list(LINKS))
    assert profile.safety.joint_prefixes == {
        f"{s}/joint_states": f"{s}_" for s in ("left", "right")
    }
    start = dict(zip(LINKS, np.add(READY, [1, 0, 0, 0, 0, 0]).tolist(), strict=True))
    joints = {f"{s}_{j}": {"position": at} for s in ("left", "right") for j, at in start.items()}
    robot = SimulatedRobot(profile, SimSettings(joints=joints))
    assert robot.move({"left_pan": 0.0}).completed
    refusal = robot.move({"right_pan": 0.0}).reason
    assert refusal.startswith("left_") and " right_" in refusal and "clearance" in refusal


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (FACING, "give --namespace once for each"),
        (SPACES, "give --place once for each"),
        ((*SPACES, *FACING, "--prefix", "a_", "--prefix", "a_"), "--prefix: each robot needs"),
        ((*SPACES, *FACING[:3], "1,2"), "--place 1,2: expected X,Y,Z"),
        ((*SPACES, *FACING[:3], "1,2,3kg"), "--place 1,2,3kg: "),
    ],
)
def test_each_robot_needs_its_own_names_and_place(join, options, cause):
    code, _, said = join(*options)
    assert code == 2 and cause in said
