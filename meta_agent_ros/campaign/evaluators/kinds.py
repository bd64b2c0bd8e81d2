"""Chooses an evaluator's class by its `kind`."""

from typing import Annotated, Any

from pydantic import PlainValidator

from meta_agent_ros.campaign.evaluators.base import Evaluator
from meta_agent_ros.campaign.evaluators.command import Command
from meta_agent_ros.campaign.evaluators.formula import Formula
from meta_agent_ros.campaign.evaluators.function import Function
from meta_agent_ros.campaign.evaluators.joint import OnRobot, Simulation
from meta_agent_ros.campaign.evaluators.pid_loop import PidLoop
from meta_agent_ros.documents import FieldError, lower_keys

KINDS: dict[str, type[Evaluator]] = {
    "python": Function,
    "command": Command,
    "formula": Formula,
    "pid_loop": PidLoop,
    "simulation": Simulation,
    "robot": OnRobot,
}


def _choose(data: Any) -> Evaluator:
    if isinstance(data, Evaluator):
        return data
    if (kind := KINDS.get(str(lower_keys(data).get("kind")).strip().lower())) is None:
        raise FieldError(("kind",), f"expected {', '.join(KINDS)}")
    return kind.model_validate(data)


AnyEvaluator = Annotated[Evaluator, PlainValidator(_choose)]
