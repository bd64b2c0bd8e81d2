"""Says why a log supports no model, and what to record instead."""

from collections.abc import Sequence

import numpy as np

from meta_agent_ros.tuning.identify.model import MAX_ERROR, Identified
from meta_agent_ros.tuning.identify.spectra import Experiment
from meta_agent_ros.tuning.identify.transient import is_one_step

NOISY = 0.3  # of the output's standard deviation
SOME_FIT = 0.2  # more than a first state and an offset explain of noise alone
GOOD_FIT = 0.7


def why_no_model(experiments: Sequence[Experiment], best: Identified) -> str:
    """`best` is the closest that a linear model came."""
    explains = f"the best model explains only {max(best.fit, 0):.0%} of the output"
    noise = best.noise / np.concatenate([e.output - e.output.mean() for e in experiments]).std()
    if noise > NOISY and best.fit < SOME_FIT:
        return (
            f"{explains}, which is noise or does not follow this input: check that the input is"
            " the column that drives it, and record larger steps"
        )
    if noise > NOISY:
        return (
            f"the output's noise or its counts are {noise:.0%} of its movement, and hide how it"
            " responds: record larger steps, or more of them"
        )
    if best.fit < GOOD_FIT:
        return (
            f"{explains}, though its noise is only {noise:.1%}: the plant is not linear over this"
            " range (a wide swing under gravity, saturation, sticking), or something else moves"
            " it. Record small steps or a sweep about one operating point, with all else still"
        )
    doubt = min(best.plant.errors)
    known = (
        f"the response is known only to {doubt:.0%}"
        if doubt > MAX_ERROR
        else "no frequency stands out"
    )
    if is_one_step(experiments):
        return (
            f"{known}, since the one step cannot be told from drift: start from rest, record until"
            " the output has settled, and step back"
        )
    return (
        f"{known}, since the input has too little variety: record several steps, some short and"
        " some long enough for the output to settle"
    )
