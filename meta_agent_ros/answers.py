"""What counts as a person's approval, wherever it is asked for."""

_YES = frozenset({"y", "yes", "approve", "approved", "ok", "true", "是", "好", "同意", "批准"})


def is_yes(answer: str | None) -> bool:
    """Only a clear yes is a yes."""
    return (answer or "").strip().lower().rstrip(".!。") in _YES
