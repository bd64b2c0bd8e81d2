"""Callbacks for callers that have none to give."""


def never() -> bool:
    """For `cancelled` and the like."""
    return False


def ignore(*_: object) -> None:
    """For `on_feedback` and the like."""
