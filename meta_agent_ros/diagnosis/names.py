"""Tells a name that was meant to be another from one that only belongs to the same family."""

import re
from difflib import SequenceMatcher

_ALIKE = 0.75  # of the one word that differs: scan and scna are, left and right are not
_LEAST_LETTERS = 3


def is_misspelling(one: str, other: str) -> bool:
    """`/joint_state` is one of `/joint_states`, but `/camera1/image` not of `/camera2/image`."""
    words, other_words = (re.findall(r"[a-z]+|\d+", name.lower()) for name in (one, other))
    if "".join(words) == "".join(other_words):
        return one != other
    if len(words) != len(other_words):
        return False
    differing = [pair for pair in zip(words, other_words, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    first, second = differing[0]
    if first.isdigit() or second.isdigit() or min(len(first), len(second)) < _LEAST_LETTERS:
        return False
    swapped = sorted(first) == sorted(second) and first[0] == second[0]
    return swapped or SequenceMatcher(None, first, second).ratio() >= _ALIKE


def differs_by_namespace(one: str, other: str) -> bool:
    """`/scan` and `/robot/scan` do, but two robots' scans do not."""
    one, other = (f"/{name.lstrip('/')}" for name in (one, other))
    return one != other and (one.endswith(other) or other.endswith(one))


def resembles(one: str, other: str) -> bool:
    return is_misspelling(one, other) or differs_by_namespace(one, other)
