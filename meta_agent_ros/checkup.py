"""One line of a doctor's report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Check:
    subject: str
    passed: bool
    finding: str
    remedy: str = ""  # for when it has not passed
    essential: bool = True  # otherwise only a part of the product depends on it
