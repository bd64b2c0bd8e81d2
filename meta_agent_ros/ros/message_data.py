"""ROS messages as plain data, and plain data as ROS messages."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from rosidl_parser import definition as idl

from meta_agent_ros.errors import InputError
from meta_agent_ros.ros.message_types import message_class

MAX_ITEMS = 32


def plain(value: Any) -> Any:
    """A message as data. A long array, such as an image or a scan, becomes its size and range."""
    if hasattr(value, "get_fields_and_field_types"):
        return {name: plain(getattr(value, name)) for name in value.get_fields_and_field_types()}
    if isinstance(value, bytes) and len(value) == 1:
        return value[0]
    if isinstance(value, str | bytes) or not hasattr(value, "__len__"):
        value = value.item() if isinstance(value, np.generic) else value
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value
    if len(value) <= MAX_ITEMS:
        return [plain(item) for item in value]
    summary = {"length": len(value), "first": [plain(item) for item in value[:4]]}
    if isinstance(value[0], int | float | np.number):
        numbers = np.asarray(value)
        if len(finite := numbers[np.isfinite(numbers)]):
            summary |= {"min": finite.min().item(), "max": finite.max().item()}
    return summary


def filled(kind: Any, fields: Any, path: str = "") -> Any:
    """A message of this class. rclpy checks nothing by default, and a wrong value can crash it."""
    slots = dict(zip(kind.get_fields_and_field_types(), kind.SLOT_TYPES, strict=True))
    known = ", ".join(slots) or "none"
    if not isinstance(fields, Mapping):
        raise InputError(f"{path.rstrip('.')}: expected an object; its fields: {known}")
    if unknown := fields.keys() - slots.keys():
        raise InputError(f"there is no field {path}{min(unknown)[:60]}; fields: {known}")
    message = kind(check_fields=True)
    for name, given in fields.items():
        try:
            setattr(message, name, _value(slots[name], given, f"{path}{name}"))
        except (AssertionError, OverflowError, ValueError) as error:
            raise InputError(f"{path}{name}: {error}") from None
    return message


def is_secret(name: str) -> bool:
    """Whatever a tool returns goes to the model's vendor, and into the store."""
    words = ("password", "passwd", "secret", "token", "api_key", "apikey", "credential")
    return any(word in name.lower() for word in words)


def _value(slot: Any, given: Any, path: str) -> Any:
    if isinstance(slot, idl.AbstractNestedType):
        if not isinstance(given, list):
            raise InputError(f"{path}: expected a list")
        return [_value(slot.value_type, each, f"{path}[{n}]") for n, each in enumerate(given)]
    if isinstance(slot, idl.NamespacedType):
        return filled(message_class("/".join(slot.namespaced_name())), given, f"{path}.")
    name = getattr(slot, "typename", "string")
    if name in idl.FLOATING_POINT_TYPES and type(given) in (int, float) and math.isfinite(given):
        return float(given)
    if name in (*idl.INTEGER_TYPES, "octet") and type(given) is int:
        return bytes([given]) if name == "octet" else given
    if name == "boolean" and isinstance(given, bool):
        return given
    if name == "string" and isinstance(given, str):
        return given.encode().decode()  # which refuses half of a surrogate pair
    raise InputError(f"{path}: expected a {name}, not {str(given)[:40]!r}")
