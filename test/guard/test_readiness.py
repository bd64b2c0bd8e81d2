"""What the guard waits for before it calls itself ready."""

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile


def test_base_waits_for_a_scan_only_if_it_has_a_scanner():
    data = load_profile("turtlebot3_burger").model_dump(mode="json", exclude_defaults=True)
    assert "no scan has arrived" in Guard(HardwareProfile.model_validate(data), float).unready()
    del data["base"]["scanner"]
    assert "no scan has arrived" not in Guard(HardwareProfile.model_validate(data), float).unready()
