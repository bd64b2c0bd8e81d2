import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meta_agent_ros.errors import InputError
from meta_agent_ros.units import parse_quantity


@pytest.mark.parametrize(
    ("written", "unit", "value"),
    [
        ("90°", "rad", math.pi / 2),
        ("90 Degrees", "rad", math.pi / 2),
        ("−170 DEG", "rad", -math.radians(170)),
        ("-pi/2", "rad", -math.pi / 2),
        ("30 rpm", "rad/s", math.pi),
        ("30RPM", "rad/s", math.pi),
        ("180 °/s", "rad/s", math.pi),
        ("0.5 rev/sec", "rad/s", math.pi),
        ("8 rad/s²", "rad/s^2", 8),
        ("8 rad/s/s", "rad/s^2", 8),
        ("3 m/s2", "m/s^2", 3),
        *((f"40 {spelling}", "N*m", 40) for spelling in ("Nm", "N m", "N·m", "N.m", "N-m", "N*m")),
        ("5 mNm", "N*m", 0.005),
        ("10 kgf cm", "N*m", 0.980665),
        ("1e-3", "s", 0.001),
        ("100ms", "s", 0.1),
        ("2 min", "s", 120),
        ("1 kHz", "Hz", 1000),
        ("70 degC", "degC", 70),
        ("70 °C", "degC", 70),
        ("158 °F", "degC", 70),
        ("343.15 K", "degC", 70),
    ],
)
def test_units_as_engineers_type_them_are_read_right(written, unit, value):
    assert parse_quantity(written, unit) == pytest.approx(value)


@pytest.mark.parametrize(
    ("written", "unit", "cause"),
    [
        ("2 Hz", "rad/s", "rev/s or rad/s"),
        ("2 rps", "rad/s", "two things"),
        ("2 1/s", "rad/s", "wrong dimension"),
        ("70 C", "degC", "two things"),
        ("70°", "degC", "wrong dimension"),
        ("12 kg cm", "N*m", "kgf"),
        ("40 nm", "N*m", "write N\\*m"),
        ("1,5 rad", "rad", "ambiguous"),
        ("1 500", "rad", "ambiguous"),
        ("5 mm", "rad", "wrong dimension"),
        ("5 deg", "m", "wrong dimension"),
        ("5 furlong", "m", "not a known unit"),
        ("9 m**9**9**9", "m", "not a unit"),
        ("1e999", "m", "not a finite"),
        ("nan", "m", "not a finite"),
        (math.nan, "m", "not a finite"),
        (True, "m", "expected a number"),
    ],
)
def test_doubtful_spelling_is_refused(written, unit, cause):
    with pytest.raises(InputError, match=cause):
        parse_quantity(written, unit)


@given(st.lists(st.sampled_from([*"1 0-./*^e°%", "deg", "degC", "m", "s", "k", "pi", "9", "in"])))
def test_any_text_is_a_finite_number_or_an_input_error(parts):
    try:
        assert math.isfinite(parse_quantity("1" + "".join(parts), "m"))
    except InputError as error:
        assert str(error)
