"""Joins two versions of a record, field by field. The order in which they meet does not matter."""

from meta_agent_ros.experience.record import REVISABLE, Record


def edit_times(record: Record) -> dict[str, float]:
    """An edit by an earlier release does not say what it changed, so it counts for every field."""
    return record.edited or dict.fromkeys(REVISABLE if record.revised else (), record.revised)


def merged(ours: Record, theirs: Record) -> Record:
    """Each field has the value that it was given last. It is `ours` itself if nothing is new."""
    our_times, their_times = edit_times(ours), edit_times(theirs)
    newer = [name for name, time in their_times.items() if time > our_times.get(name, 0)]
    if not newer:
        return ours
    kept = [name for name, time in our_times.items() if time > their_times.get(name, 0)]
    if not kept:
        return theirs
    times = our_times | {name: their_times[name] for name in newer}
    values = {name: getattr(theirs, name) for name in newer if name in REVISABLE}
    return ours.model_copy(update=values | {"edited": times, "revised": max(times.values())})
