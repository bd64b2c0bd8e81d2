"""From a plain forward controller or pid_controller to GuardedController, as the manual says."""

import json

import yaml

from meta_agent_ros.hardware.control.guarded import PLUGIN
from meta_agent_ros.hardware.importing.controller_files import draft_controllers
from meta_agent_ros.hardware.importing.parameter_files import find_controllers, load_parameters

from support.control_arm import JOINTS, described, guarded, with_pid_controller

FORWARD = {
    "controller_manager": {
        "ros__parameters": {"arm": {"type": "velocity_controllers/JointGroupVelocityController"}}
    },
    "arm": {"ros__parameters": {"joints": list(JOINTS)}},
}


def imported(folder, *files):
    documents = []
    for index, data in enumerate(files):
        (path := folder / f"{index}.yaml").write_text(yaml.safe_dump(data))
        documents += load_parameters(path, {})[0]
    return draft_controllers(find_controllers(documents, []), JOINTS)


def printed(cli, folder, profile):
    (folder / "arm.yaml").write_text(json.dumps(profile))
    return yaml.safe_load(cli("wiring", "ros2_control", "--profile", folder / "arm.yaml")[1])


def test_import_gives_both_ways_out_until_the_printed_file_is_merged(cli, tmp_path):
    before = imported(tmp_path, FORWARD)
    (warning,) = before.warnings
    assert PLUGIN in warning and "controllers.arm.unprotected: true" in warning
    after = imported(tmp_path, FORWARD, printed(cli, tmp_path, guarded("velocity")[0]))
    assert not after.warnings and after.sections == before.sections


def test_pid_controller_gets_a_guarded_one_before_it_and_keeps_its_gains(cli, tmp_path):
    own = {"dof_names": list(JOINTS), "reference_and_state_interfaces": ["position"]}
    pid = {
        "controller_manager": {
            "ros__parameters": {"arm": {"type": "pid_controller/PidController"}}
        },
        "arm": {"ros__parameters": own},
    }
    changes = printed(cli, tmp_path, with_pid_controller(*described())[0])
    (controller,) = imported(tmp_path, pid, changes).sections["controllers"].values()
    assert (controller["topic"], controller["node"]) == ("arm_guarded/commands", "arm")


def test_guarded_controller_behind_a_trajectory_controller_is_not_imported_as_its_own(tmp_path):
    kinds = {"arm": "joint_trajectory_controller/JointTrajectoryController", "last": PLUGIN}
    ahead = {"joints": list(JOINTS), "command_joints": [f"last/{joint}" for joint in JOINTS]}
    file = {
        "controller_manager": {"ros__parameters": {n: {"type": t} for n, t in kinds.items()}},
        "arm": {"ros__parameters": ahead},
        "last": {"ros__parameters": {"joints": list(JOINTS), "interface_name": "position"}},
    }
    assert list(imported(tmp_path, file).sections["controllers"]) == ["arm"]
