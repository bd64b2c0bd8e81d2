"""A PID controller on a linear plant with dead time, as papers on tuning state them."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

from pydantic import Field

from meta_agent_ros.campaign.evaluators.base import EvaluationError, Evaluator
from meta_agent_ros.campaign.expression import Expression, calculate, require_names
from meta_agent_ros.campaign.values import OneOrMore, Point

Polynomial = Annotated[tuple[Expression, ...], Field(min_length=1, max_length=21), OneOrMore]


class PidLoop(Evaluator):
    """num(s) / den(s) exp(-delay s), highest power first, under kp + ki / s + kd s / (tf s + 1)."""

    num: Polynomial
    den: Polynomial
    delay: Expression = "0"
    kp: Expression
    ki: Expression = "0"
    kd: Expression = "0"
    tf: Expression = "0"

    @property
    def runs_code(self) -> bool:
        return False

    def check(self, names: Collection[str]) -> None:
        for text in *self.num, *self.den, self.delay, self.kp, self.ki, self.kd, self.tf:
            require_names(text, names)

    def evaluate(self, point: Point, seed: int, folder: Path) -> object:
        from meta_agent_ros.hardware.profile.controller import Gains
        from meta_agent_ros.tuning.design.loop import Law, Loop
        from meta_agent_ros.tuning.identify.plant import Plant

        def values(*texts: str) -> tuple[float, ...]:
            return tuple(float(calculate(text, point)) for text in texts)

        delay, tf = values(self.delay, self.tf)
        if min(delay, tf) < 0:
            raise EvaluationError("the delay and tf must not be negative")
        loop = Loop(Plant(values(*self.num), values(*self.den), delay), Law(tf))
        gains = Gains(*values(self.kp, self.ki, self.kd))
        if not loop.is_stable(gains):
            raise EvaluationError("the loop is unstable")
        margins, step = loop.margins(gains), loop.step(gains, samples=8192)
        found = margins._asdict() | {"phase_margin": math.radians(margins.phase_margin)}
        found |= {"overshoot": step.overshoot, "settling_time": step.settling_time}
        if gains.ki:
            tracking = float(abs(1 - step.tracking).sum() * step.time[1])
            found |= {"load_iae": step.load_iae, "tracking_iae": tracking}
        return {name: value for name, value in found.items() if math.isfinite(value)}
