import pytest

from meta_agent_ros.hardware.motion.trajectory import Trajectory, Waypoint


@pytest.mark.parametrize("array", ["times", "values", "given", "efforts"])
def test_a_hook_can_change_no_part_of_a_trajectory_or_of_its_slowed_copy(array):
    trajectory = Trajectory.from_points(["elbow"], [Waypoint(1.0, [0.5], effort=[2.0])])
    for shown in trajectory, trajectory.slowed(2):
        with pytest.raises(ValueError, match="read-only"):
            getattr(shown, array)[...] = 9
