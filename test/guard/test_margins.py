"""The margins and the clearance that `status` shows."""

import math

import pytest

from meta_agent_ros.guard.checks.body import Body
from meta_agent_ros.guard.margins import least_clearance, margins
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.joint import Joint

from support.shaped_arm import LINKS, shaped


def test_margin_is_to_the_nearer_end_negative_past_a_limit_and_unknown_without_one():
    left = margins(Joint(min_position=-1, max_position=2, max_velocity=3), -0.75, -3.5, 1.0)
    assert left[:2] == (0.25, -0.5) and math.isnan(left.effort)


def test_least_clearance_names_the_pair_that_closes_in(tmp_path):
    profile = HardwareProfile.model_validate(shaped(tmp_path, ("trajectory",) * 2)[0])
    body, upright = Body(profile, profile.urdf), dict.fromkeys(profile.joints, 0.0)
    # The first arm leans towards the other, which stands upright 0.7 m away.
    lean = math.asin(0.63 / 0.93)
    metres, pair = least_clearance(body, upright | {"pan": math.pi / 2, "lift": lean})
    assert metres == pytest.approx(0.7 - 0.63 - 0.03 - 0.03 * math.cos(lean), abs=0.002)
    assert list(LINKS)[-1] in pair[0] and "far_" in pair[1]
    assert least_clearance(body, upright)[0] > metres
