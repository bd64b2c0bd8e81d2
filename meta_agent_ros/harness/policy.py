"""How packets are made. A policy has no field for a limit or a permission, and takes no other."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from meta_agent_ros.documents import Section, load_document
from meta_agent_ros.experience.query import Weights
from meta_agent_ros.hardware.profile.fields import AnyCase, as_list

Source = Annotated[Literal["prompt", "experience"], AnyCase]


class Verification(Section):
    """What goes on the checklist. The guard and the hooks run whatever it says."""

    of_route: bool = True
    of_experience: bool = True  # the checks that similar work rested on
    simulate_first: bool = False  # before any route that moves the robot


class Policy(Section):
    version: Literal[1] = 1
    name: Annotated[str, Field(pattern=r"^\w[\w+.-]{0,99}$", coerce_numbers_to_str=True)] = (
        "baseline"
    )
    weights: Weights = Weights()
    routing_order: Annotated[tuple[Source, ...], Field(max_length=2)] = ("prompt", "experience")
    prompt_mode: Annotated[Literal["brief", "full"], AnyCase] = "full"
    verification: Verification = Verification()
    # Routes, such as tune, or the task types of records. The earlier is preferred.
    task_type_order: Annotated[
        tuple[Annotated[str, AnyCase], ...], BeforeValidator(as_list), Field(max_length=32)
    ] = ()
    clarify_unclear: bool = False  # have the model ask, where no one route fits the prompt


def load_policy(path: Path | None) -> Policy:
    return load_document(path.expanduser()).validate(Policy) if path else Policy()
