"""What the terminal and the report both say of a design from a log."""

from collections.abc import Iterator

from meta_agent_ros.tuning.design.feedforward import sysid_terms
from meta_agent_ros.tuning.estimates import of_model
from meta_agent_ros.tuning.logs.tuning import LogTuning


def describe_design(tuning: LogTuning, filter_kind: str = "") -> Iterator[str]:
    period = tuning.loop.law.period
    yield f"For a controller that {f'runs at {1 / period:.4g} Hz' if period else 'is continuous'}"
    if tuning.gains == tuning.experiments[0].gains:
        yield "No robust gains beat those that the log ran under, so keep them"
    if cascade := tuning.cascade:
        yield (
            f"Cascade: first set the velocity loop's kp {cascade.velocity_kp:.4g} and ki"
            f" {cascade.velocity_ki:.4g}, then the position loop's kp {cascade.position_kp:.4g}."
            " The PID above is the two as the plant sees them"
        )
    if tuning.filter:
        yield f"These gains hold only with a {tuning.filter.describe()}"
    elif filter_kind:
        yield f"A {filter_kind} would gain too little, so leave it off"
    if terms := sysid_terms(of_model(tuning.identified)):
        yield f"Feed-forward: {terms}"
