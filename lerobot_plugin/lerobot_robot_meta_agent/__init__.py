"""`--robot.type=meta_agent`: a LeRobot robot whose actions go through the guard."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lerobot.cameras import CameraConfig, make_cameras_from_configs
from lerobot.robots import Robot, RobotConfig
from lerobot.utils.decorators import check_if_already_connected, check_if_not_connected

from meta_agent_ros.hardware.motion.lerobot_mapping import MappingOptions
from meta_agent_ros.ros.interfaces import require_interfaces

if TYPE_CHECKING:
    from meta_agent_ros.ros.client.policy_robot import PolicyRobot

SO_ARM = "shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"


@RobotConfig.register_subclass("meta_agent")
@dataclass
class GuardedRobotConfig(RobotConfig):
    units: str  # of the policy or the dataset: normalized, degrees or radians
    calibration: Path | None = None  # by default, that of `id` in `calibration_dir`
    motors: list[str] = field(default_factory=lambda: list(SO_ARM))
    joints: dict[str, str] = field(default_factory=dict)  # by motor: JOINT, or as in -JOINT+1.57
    controller: str = ""
    namespace: str = ""
    cameras: dict[str, CameraConfig] = field(default_factory=dict)


class GuardedRobot(Robot):
    config_class = GuardedRobotConfig
    name = "meta_agent"

    def __init__(self, config: GuardedRobotConfig) -> None:
        super().__init__(config)
        self.config, self.cameras = config, make_cameras_from_configs(config.cameras)
        self._guarded: PolicyRobot | None = None

    @property
    def action_features(self) -> dict[str, type]:
        return {f"{motor}.pos": float for motor in self.config.motors}

    @property
    def observation_features(self) -> dict[str, Any]:
        images = {name: (each.height, each.width, 3) for name, each in self.config.cameras.items()}
        return self.action_features | images

    @property
    def is_connected(self) -> bool:
        return self._guarded is not None

    @property
    def is_calibrated(self) -> bool:
        return True

    def calibrate(self) -> None:
        """The motors are the ros2_control driver's."""

    def configure(self) -> None:
        """The motors are the ros2_control driver's."""

    @check_if_already_connected
    def connect(self, calibrate: bool = True) -> None:
        require_interfaces()
        from meta_agent_ros.ros.client.policy_robot import PolicyRobot

        config = self.config
        calibration = config.calibration or (self.calibration_fpath if self.calibration else None)
        options = MappingOptions(config.units, calibration, config.joints, config.controller)
        self._guarded = PolicyRobot(list(self.action_features), options, config.namespace)
        for camera in self.cameras.values():
            camera.connect()

    @check_if_not_connected
    def get_observation(self) -> dict[str, Any]:
        assert self._guarded
        images = {name: camera.async_read() for name, camera in self.cameras.items()}
        return self._guarded.observation() | images

    @check_if_not_connected
    def send_action(self, action: dict[str, Any]) -> dict[str, float]:
        """Returns it as it was asked. What the guard changes is known later, and is logged."""
        assert self._guarded
        return self._guarded.send(action)

    @check_if_not_connected
    def disconnect(self) -> None:
        assert self._guarded
        self._guarded.close()
        self._guarded = None
        for camera in self.cameras.values():
            if camera.is_connected:
                camera.disconnect()
