"""The bench's controllers.yaml suits every release of ros2_controllers."""

import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.bench.description import chain
from meta_agent_ros.sim.settings import SimSettings

from support.control_arm import described, with_gripper, with_pid_controller

STRATEGY, REPLACEMENT = "gains.waist.antiwindup_strategy", "allow_trajectory_replacement"


def parameters(profile, settings, name="arm"):
    controller = HardwareProfile.model_validate(profile).controllers[name]
    (loaded,) = chain(name, controller, SimSettings.model_validate(settings))
    return loaded.parameters


def test_anti_windup_is_the_release_s_own_unless_it_is_stated():
    assert STRATEGY not in parameters(*described())
    assert STRATEGY not in parameters(*with_pid_controller(*described()))
    assert parameters(*described(parameters={STRATEGY: "legacy"}))[STRATEGY] == "legacy"


def test_trajectory_replacement_is_off_unless_it_is_stated():
    assert parameters(*described())[REPLACEMENT] is False
    assert parameters(*described(parameters={REPLACEMENT: True}))[REPLACEMENT] is True


def test_gripper_whose_controller_is_missing_is_told_the_other_type(monkeypatch):
    monkeypatch.setenv("AMENT_PREFIX_PATH", "")
    with pytest.raises(InputError, match="set type: control_msgs/action/ParallelGripperCommand"):
        parameters(*with_gripper(*described("position")), "hand")
