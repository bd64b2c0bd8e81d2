"""What a joint's trials tell of it, beside its gains."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning import estimates
from meta_agent_ros.tuning.design.loop import Loop
from meta_agent_ros.tuning.identify.backlash import fit_backlash
from meta_agent_ros.tuning.identify.body import Body
from meta_agent_ros.tuning.identify.sliding import fit_body
from meta_agent_ros.tuning.identify.spectra import Experiment
from meta_agent_ros.tuning.live.bounds import urdf_inertia
from meta_agent_ros.tuning.live.clamps import pid_output
from meta_agent_ros.tuning.live.planner import TRIALS_FITTED, Model
from meta_agent_ros.tuning.live.rig import Rig
from meta_agent_ros.tuning.live.trials import Trial
from meta_agent_ros.tuning.result import Estimate

POSE = "pose_"  # before a joint's name, in the figure that says where it was


def body_of(rig: Rig, trials: Sequence[Trial]) -> Body | None:
    """From the reported effort, or else from the one that the controller must have commanded."""
    experiments, smooth, measured = [], [], True
    for trial in trials[-TRIALS_FITTED:]:
        test, effort = trial.test, trial.test.effort
        if not (np.isfinite(effort).all() and np.ptp(effort)):
            if rig.commands_velocity:
                return None
            effort = pid_output(test, trial.gains, rig.control) + test.feedforward(rig.control)
            effort, measured = effort - effort.mean(), False
        experiments.append(Experiment(test.step, effort, test.position))
        smooth.append(Experiment(test.step, effort, test.travelled()))
    # Play spoils a rigid fit. Only a plain move is sure to cross it, so only that can rule it out.
    loose = fit_backlash(smooth) if measured else None
    body = loose if loose and loose.backlash[0] > 0 else fit_body(experiments)
    if body and loose and trials[-1].plan.purpose == "move":
        body = body._replace(backlash=loose.backlash)
    if body and not measured:  # the integrator's share of the load is not known
        return body._replace(values=body.values._replace(gravity=math.nan))
    return body


def figures_of(rig: Rig, model: Model | None, body: Body | None, gains: Gains) -> list[Estimate]:
    units = estimates.Units(rig.limits.unit("effort").replace("*", "·"), rig.limits.unit())
    found = list(estimates.of_body(body, units)) if body else []
    if body and math.isfinite(body.values.gravity):
        pose = rig.home | {rig.joint: body.position}
        found += [
            Estimate(POSE + j, at, unit=rig.profile.limits[j].unit()) for j, at in pose.items()
        ]
    if model and model.identified:
        # What answers a velocity command is the drive, whose lag is no inertia.
        kept = ("delay", "resonance") if body or rig.commands_velocity else ""
        linear = (e for e in estimates.of_model(model.identified, units) if e.name.startswith(kept))
        # A linear fit's friction takes up whatever else is not linear, and can be far off.
        found += [each for each in linear if each.name != "friction"]
        found += estimates.of_loop(Loop(model.plant, model.law), gains)
    return found


def feedforward_advice(
    rig: Rig, body: Body | None, gains: Gains, trials: Sequence[Trial]
) -> Iterator[str]:
    """The terms that the controller has no parameter for."""
    if not body or rig.commands_velocity:
        return
    yield f"feed-forward: {estimates.sysid_terms(estimates.of_body(body, estimates.Units()))}"
    if rig.controller.kind == "trajectory" and rig.joint not in rig.controller.feedforward:
        inertia, damping, friction, *_ = body.values
        added = inertia - urdf_inertia(rig.profile, rig.joint, rig.home)
        # What the controller itself feeds forward must not be given twice. Its derivative does so
        # too: a filtered velocity trails the true one by the acceleration times the filter's lag.
        added -= gains.kd * trials[-1].test.velocity_lag()
        damping = max(damping - rig.control.velocity_feedforward, 0.0)
        yield (
            f"for the guard to apply it, add under controllers.{rig.controller_name}.feedforward"
            f" `{rig.joint}: {{added_inertia: {added:.3g}, damping: {damping:.3g}, friction:"
            f" {max(friction, 0.0):.3g}}}`"
        )
