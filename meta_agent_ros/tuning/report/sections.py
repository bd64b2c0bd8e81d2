"""The parts of a report that live tuning and tuning from a log share."""

from collections.abc import Iterable, Iterator, Mapping

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.report.page import Block, Code, Heading, Picture, Table, Text
from meta_agent_ros.tuning.design.loop import FINE_SAMPLES, Loop
from meta_agent_ros.tuning.identify.model import Identified
from meta_agent_ros.tuning.report import figures
from meta_agent_ros.tuning.result import Estimate


def robustness(loop: Loop, gains: Mapping[str, Gains], max_sensitivity: float) -> Iterator[Block]:
    """`gains` holds `before`, `after` or both."""
    yield Heading("Robustness, on the model", 3)
    rows: list[list[object]] = []
    for name, each in gains.items():
        step = loop.step(each, FINE_SAMPLES) if loop.is_stable(each) else None
        timing = [100 * step.overshoot, step.settling_time] if step else [None, None]
        rows.append([name, *loop.margins(each), *timing])
    header = ["", "Ms", "Mt", "Gain margin", "Phase margin (°)", "Crossover (rad/s)"]
    yield Table([*header, "Overshoot (%)", "Settling to 2% (s)"], rows)
    caption = "The open loop, and its sensitivity S and complement T against their limit."
    yield Picture(figures.bode(loop, gains, max_sensitivity), caption)


def model(identified: Identified) -> Iterator[Block]:
    plant = identified.plant
    yield Heading("Model", 3)
    yield Text(
        f"Found: {plant.describe()}. The delay is known to ± {identified.delay_error:.2g} s. The"
        f" model explains {identified.fit:.1%} of the data that was left out of its fit."
    )
    ratio = f"({_polynomial(plant.num)}) / ({_polynomial(plant.den)})"
    yield Code(f"P(s) = {ratio} · exp(-{plant.delay:.4g} s)")
    for suspect in identified.suspects:
        yield Text(
            "The data hints at a resonance that this model lacks, so the gains are also robust on:"
            f" {suspect.describe()}. A longer log, or a sweep across it, would settle that."
        )


def estimates(found: Iterable[Estimate]) -> Block:
    return Table(["Identified", "Value", "±", "Unit"], [each.row() for each in found])


def _polynomial(coefficients: tuple[float, ...]) -> str:
    powers = ["", " s", *(f" s^{n}" for n in range(2, len(coefficients)))][: len(coefficients)]
    terms = (f"{c:.4g}{power}" for c, power in zip(coefficients, powers[::-1], strict=True))
    return " + ".join(terms).replace("+ -", "- ")
