"""The proof of distances, on a gauge whose distance is known in closed form."""

import numpy as np
import pytest

from meta_agent_ros.guard.checks.extrema import control_points, peaks_above, rate_bounds, rise_above
from meta_agent_ros.guard.checks.space.movements import Line, Remainder, braking_from
from meta_agent_ros.guard.checks.space.proof import Claim, TooNear, Tube

from support.boom import curve_through


class Notch:
    """One pair, which is `gap` apart where x is 0.37 and y is 0.61, and further elsewhere."""

    columns, levers = {"x": 0, "y": 1}, np.ones((2, 1))

    def __init__(self, gap):
        self.gap, self.poses = gap, 0

    def distances(self, positions, wanted, least):
        self.poses += len(positions)
        return self.gap + np.abs(positions - [0.37, 0.61]).sum(axis=1, keepdims=True)


def line(name, first=0.0, last=1.0):
    return Line((name,), np.array([first]), np.array([last]))


def claim(gauge, *movements):
    return Claim(gauge, np.array([0.0, 0.61]), movements, np.array([0.01]), 1e-4)


def never(poses):
    return False


@pytest.mark.parametrize("movements", [[line("x")], [line("x"), line("y")]])
def test_narrow_dip_is_found_whatever_the_timing_and_a_near_miss_is_cleared(movements):
    found = claim(Notch(0.009), *movements).prove(never)
    assert found.is_certain and found.time == pytest.approx(0.37, abs=0.001)
    assert 0.009 <= found.distance < 0.01
    (slack,) = claim(gauge := Notch(0.011), *movements).prove(never)
    assert 0 <= slack <= 0.001 and gauge.poses < 40 * len(movements) ** 3


def test_proof_that_is_given_up_or_too_thin_fails_but_is_not_certain():
    for gap, give_up in (0.011, lambda poses: poses > 2), (0.01 + 1e-9, never):
        found = claim(Notch(gap), line("x")).prove(give_up)
        assert isinstance(found, TooNear) and not found.is_certain


def test_tube_holds_only_as_far_as_its_slack_reaches():
    tube, proved = Tube(), claim(gauge := Notch(0.0), line("x", 0, 0.1))
    assert not tube.holds(gauge, proved.pose, proved.movements)
    tube.remember(proved, slack := proved.prove(never, spare=True))
    assert slack == pytest.approx([0.26])
    for last, holds in (0.35, True), (0.37, False):
        assert tube.holds(gauge, proved.pose, [line("x", 0, last)]) == holds
    assert not tube.holds(gauge, proved.pose, [line("y", 0.61, 0.61)])


@pytest.mark.parametrize("times", [[0.1, 0.2], [1, 3]])
def test_bounds_of_a_curve_are_close_above_its_dense_samples(times):
    curve = curve_through(times, {"pan": 1.0}, {"pan": -0.5})
    dense = np.linspace(0, curve.duration, 4001)[:-1]
    for order in 1, 2:
        sizes, (knots, bounds) = np.abs(curve.sample(dense, order)), rate_bounds(curve, order)
        assert (sizes <= bounds[np.searchsorted(knots, dense, "right") - 1] + 1e-9).all()
        assert bounds.max() < 1.7 * sizes.max()
    readings = Remainder(curve).odometer(dense)
    assert (np.diff(readings, axis=0) >= np.abs(np.diff(curve.sample(dense), axis=0)) - 1e-9).all()
    assert 2.5 <= readings[-1, 0] <= 2 * 2.5
    (peak,) = peaks_above(control_points(curve, 1), curve.knots, np.full(3, 0.1))
    assert peak[1:] == pytest.approx((times[0] / 2, 1.5 / times[0]), rel=1e-3)


def test_rise_is_found_only_above_the_limit():
    curve = curve_through([1, 2], {"pan": -0.5}, {"pan": -0.2})
    control = control_points(curve, 0)
    assert rise_above(control, curve.knots, 0, -0.1) is None
    assert rise_above(control, curve.knots, 0, -0.3)[1:] == pytest.approx((2, -0.2))


def test_states_of_what_is_left_begin_with_its_fastest_and_the_stop_from_there():
    curve, braking = curve_through([1, 3], {"pan": 1.0}, {"pan": 0.0}), np.full(3, 4.0)
    for begin, speed in (0.0, 1.5), (1.2, -0.75):
        fastest, stop, *_, last = Remainder(curve, begin).states(braking)
        assert [fastest[1, 0], last[0, 0]] == pytest.approx([speed, 0], abs=0.01)
        assert stop[2] == pytest.approx([-4 * np.sign(speed), 0, 0])
    state = np.array([[0.0, 0.0], [2.0, 1.0], [9.0, 9.0]])
    assert braking_from(state, np.array([4.0, 4.0]))[2] == pytest.approx([-4, -2])


def test_tube_holds_for_what_is_left_of_another_s_curve_but_not_for_more():
    curve, tube = curve_through([1], {"pan": 0.1}), Tube()
    curve = type(curve)(("y",), curve.knots, curve.coefficients[:, :1])
    proved = claim(gauge := Notch(0.0), line("x", 0, 0.1), Remainder(curve, 0.5))
    tube.remember(proved, proved.prove(never))
    for begin, holds in (0.6, True), (0.4, False):
        assert tube.holds(gauge, proved.pose, [line("x", 0, 0.1), Remainder(curve, begin)]) == holds
