"""Reads quantities as engineers type them. Past this edge, every value is an SI float."""

import math
import re
from functools import cache
from typing import TYPE_CHECKING, Any

from meta_agent_ros.errors import InputError

if TYPE_CHECKING:
    import pint

MAX_LENGTH = 80

# pint's own registry reads Nm as a yarn count and C as coulomb, and takes an angle for a plain
# number, so that 1 Hz passes for 1 rad/s. Hence a small one, where angle is a dimension.
_DEFINITIONS = f"""
nano- = 1e-9 = n-
micro- = 1e-6 = u- = µ- = μ-
milli- = 1e-3 = m-
centi- = 1e-2 = c-
hecto- = 1e2 = h-
kilo- = 1e3 = k-
mega- = 1e6 = M-
meter = [length] = m = metre
second = [time] = s = sec
gram = [mass] = g
radian = [angle] = rad
ampere = [current] = A = amp
kelvin = [temperature]; offset: 0 = K
degC = kelvin; offset: 273.15 = _ = celsius
degF = 5 / 9 * kelvin; offset: 233.15 + 200 / 9 = _ = fahrenheit
percent = 0.01
minute = 60 * second = min
hour = 3600 * second = h = hr
hertz = 1 / second = Hz
degree = {math.pi / 180!r} * radian = deg
arcminute = degree / 60 = arcmin
arcsecond = degree / 3600 = arcsec
revolution = 360 * degree = rev = turn
rpm = revolution / minute
inch = 0.0254 * meter = in = inches
foot = 12 * inch = ft = feet
mph = 5280 * foot / hour
pound = 453.59237 * gram = lb
ounce = pound / 16 = oz
gravity = 9.80665 * meter / second ** 2 = g0
newton = kilogram * meter / second ** 2 = N
kgf = kilogram * gravity
lbf = pound * gravity
ozf = ounce * gravity
newton_meter = newton * meter = Nm
joule = newton * meter = J
watt = joule / second = W
volt = watt / ampere = V
ohm = volt / ampere = Ω
amp_hour = ampere * hour = Ah
watt_hour = watt * hour = Wh
pascal = newton / meter ** 2 = Pa
bar = 1e5 * pascal
psi = lbf / inch ** 2
tesla = volt * second / meter ** 2 = T
lux = [illuminance] = lx
"""
_SPELLINGS = (
    (r"(?i)(?:°|\bdeg(?:rees?)?)\s*_?(c|f)\b", lambda match: f"deg{match[1].upper()}"),
    (r"℃", "degC"),
    (r"°", "deg"),
    (r"%", "percent"),
    (r"(?i)\b(?:rpm|r/min)\b", "rpm"),
    (r"(?i)\bhz\b", "Hz"),
    (
        r"(?i)\b(?:deg|rad|sec|rev|min|celsius|fahrenheit)[a-z]*\b(?<!degc)(?<!degf)",
        lambda match: match[0].lower(),
    ),
    (r"\bNcm\b", "N*cm"),
    (r"\bNmm\b", "N*mm"),
    (r"\s+per\s+", "/"),
    (r"(?<=[A-Za-z])\s*[-.·⋅×]\s*(?=[A-Za-z])", "*"),
    (r"\*\*", "^"),
    (r"(?<=[A-Za-z])([23])\b", r"^\1"),
    (r"\s*([*/^])\s*", r"\1"),
    (r"\s+", "*"),
)
_AMBIGUOUS = {
    "rps": "rev/s or rad/s",
    "C": "degC (or A*s for coulomb)",
    "F": "degF",
    "NM": "N*m or nm",
}
_HINTS = {
    "Hz": "rev/s or rad/s",
    "nm": "N*m",
    "g": "g0 for gravity",
    "kg": "kgf for a force",
    "lb": "lbf for a force",
    "oz": "ozf for a force",
    "ms": "m/s for a speed",
}
_LOOKALIKES = str.maketrans({"º": "°", "˚": "°", "−": "-", "²": "^2", "³": "^3", "π": "pi"})
_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_QUANTITY = re.compile(
    rf"(?P<sign>[-+]?)\s*(?P<number>{_DECIMAL})?(?:\s*\*?\s*(?P<pi>pi)\b)?"
    rf"(?:\s*/\s*(?P<divisor>{_DECIMAL}))?\s*(?P<unit>.*)",
    re.DOTALL,
)
_UNIT = re.compile(r"(?:1?/)?[^\W\d]+0?(?:\^-?\d)?(?:[*/][^\W\d]+0?(?:\^-?\d)?)*")


def parse_quantity(value: object, unit: str) -> float:
    """The size of `value` in `unit`. A bare number is taken to be in `unit` already."""
    number, written = split_quantity(value)
    if not written:
        return number
    try:
        return _finite(float(_registry().Quantity(number, _unit(written)).to(_unit(unit)).m), value)
    except TypeError as error:  # pint's errors of dimension and offset are TypeErrors
        hints = [
            f"; write {_HINTS[word]}" for word in re.findall(r"\w+", written) if word in _HINTS
        ]
        raise InputError(
            f"{value!r} has the wrong dimension: expected {unit or 'a plain number'}"
            f" or the like{''.join(hints)}"
        ) from error


def split_quantity(value: object) -> tuple[float, str]:
    """The number and the unit as written, which is empty for a bare number."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise InputError(f"expected a number with an optional unit, got {str(value)[:40]!r}")
    if isinstance(value, float):
        return _finite(value, value), ""
    text = str(value).translate(_LOOKALIKES).strip()
    if len(text) > MAX_LENGTH:
        raise InputError(f"a quantity has at most {MAX_LENGTH} characters, this has {len(text)}")
    if re.search(r"\d[,'\s](?!1/)\d", text):
        raise InputError(f"{value!r} is ambiguous: write a decimal point and no thousands mark")
    match = _QUANTITY.fullmatch(text)
    if not match or not (match["number"] or match["pi"]) or float(match["divisor"] or 1) == 0:
        raise InputError(f"{value!r} is not a finite number with an optional unit")
    number = float(match["sign"] + (match["number"] or "1")) / float(match["divisor"] or 1)
    return _finite(number * (math.pi if match["pi"] else 1), value), match["unit"]


def ros_unit(unit: str) -> str:
    """The unit in which ROS messages carry this dimension: SI, but Celsius (REP 103)."""
    base = _registry().Quantity(1.0, _unit(unit)).to_base_units()
    if base.check("[temperature]"):
        return "degC"
    named = ("m", "s", "kg", "rad", "A", "V", "W", "N", "N*m", "Pa", "T", "Hz", "ohm", "A*s", "lx")
    for name in (*named, "m/s", "m/s^2", "m/s^3", "rad/s", "rad/s^2", "rad/s^3", ""):
        if base.is_compatible_with(_unit(name)):
            return name
    return "*".join(
        f"{'kg' if name == 'gram' else name}^{power:g}" for name, power in base.unit_items()
    )


def _finite(number: float, value: object) -> float:
    if not math.isfinite(number):
        raise InputError(f"{value!r} is not a finite number")
    return number


def _unit(written: str) -> Any:
    text = written.translate(_LOOKALIKES).strip()
    for pattern, replacement in _SPELLINGS:
        text = re.sub(pattern, replacement, text)
    for word in re.findall(r"\w+", text):
        if meanings := _AMBIGUOUS.get(word) or _AMBIGUOUS.get(word.lower()):
            raise InputError(f"{written!r} could mean two things: write {meanings}")
    if re.search(r"/.*\*", text):
        raise InputError(f"{written!r} could mean two things: put each divisor after its own /")
    if text and (len(text) > MAX_LENGTH or not _UNIT.fullmatch(text)):
        raise InputError(f"{written[:MAX_LENGTH]!r} is not a unit")
    try:
        return _registry().parse_units(f"1{text}" if text.startswith("/") else text)
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{written!r} is not a known unit (letter case matters)") from error


@cache
def _registry() -> "pint.UnitRegistry[Any]":
    import pint

    registry: pint.UnitRegistry[Any] = pint.UnitRegistry(None)
    registry.load_definitions(_DEFINITIONS.strip().splitlines())
    return registry
