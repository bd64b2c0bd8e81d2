"""From a joint's trials to a model, and from the model to the next gains worth trying."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from functools import partial

import numpy as np

from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.design.constraints import Limits, scaled
from meta_agent_ros.tuning.design.loop import Law, Loop
from meta_agent_ros.tuning.design.search import DesignError, design
from meta_agent_ros.tuning.design.targets import Targets
from meta_agent_ros.tuning.identify.model import Identified, PoorDataError
from meta_agent_ros.tuning.identify.plant import Plant, Spectrum
from meta_agent_ros.tuning.identify.spectra import Experiment
from meta_agent_ros.tuning.identify.spectral import PENDULUM_UP_TO, identify
from meta_agent_ros.tuning.live.clamps import acting
from meta_agent_ros.tuning.live.excitation import Excitation
from meta_agent_ros.tuning.live.inertia import RigidBody
from meta_agent_ros.tuning.live.memory import alike
from meta_agent_ros.tuning.live.predict import MARGIN, predict
from meta_agent_ros.tuning.live.rig import Rig
from meta_agent_ros.tuning.live.trace import Trace, noise
from meta_agent_ros.tuning.live.trials import Trial
from meta_agent_ros.validation.verdict import Finding

# An inertia, then with a lag, then with a gearbox's resonance.
POSITION_ORDERS = ((2, 0), (3, 0), (4, 2))
VELOCITY_ORDERS = ((1, 0), (2, 0), (3, 2))
# A drive that is told a velocity: an integrator, behind the lag of its own loop, which may ring.
DRIVE_ORDERS = ((1, 0), (2, 0), (3, 0), (3, 1))
# Friction and backlash leave errors that are not noise, which a richer model would chase.
PARAMETER_COST = 20.0
TRIALS_FITTED = 2
GOOD_FIT = 0.7
BACK_OFF = 0.75
# A notch is stable only if it sits on a slow pole, and no trial sweeps slowly enough to place one.
MIN_ZERO_DAMPING = 0.35


@dataclass(frozen=True, eq=False)
class Model:
    plant: Plant
    identified: Identified | None  # None for a rough model, which only guides a step
    law: Law
    limits: Limits
    experiments: Sequence[Experiment]  # that it was fitted to
    load: float  # the effort that holds the joint still


def fit_model(rig: Rig, trials: Sequence[Trial]) -> Model:
    """From the latest trials, which are nearest to the gains sought."""
    trials = trials[-TRIALS_FITTED:]
    last, law, rate_noise = trials[-1].test, rig.law, None
    if rig.controller.kind == "trajectory":  # its derivative term uses the reported velocity
        law, rate_noise = Law((law.tf or 0.0) + last.velocity_lag()), noise(last.velocity)
    limits = replace(
        rig.bounds,
        noise=max(noise(last.error), _stepping(rig, last)),
        rate_noise=rate_noise,
        sample_time=law.tf or 0.0,
        min_zero_damping=MIN_ZERO_DAMPING,
    )
    load = 0.0 if rig.commands_velocity else float(np.nan_to_num(np.median(last.effort)))
    top, experiments = 1.2 * trials[-1].plan.excitation.top, []
    for trial in trials:
        gains = acting(test := trial.test, trial.gains, rig.control)
        body, control = RigidBody.of(test, gains, rig.control), partial(law.response, gains)
        forward = partial(_forward, rig, gains)
        experiments.append(
            Experiment(
                test.step, test.reference, test.output, body.direction, control, top, forward
            )
        )
    position_orders = DRIVE_ORDERS if rig.commands_velocity else POSITION_ORDERS
    orders = VELOCITY_ORDERS if rig.velocity_loop else position_orders
    for first in range(len(experiments)):
        with suppress(PoorDataError):
            found = identify(experiments[first:], orders, PARAMETER_COST)
            # Play, or joints that give way, can hide the delay. No loop has less than its hold.
            delay = max(found.plant.delay, 0.5 / (rig.controller.rate or math.inf))
            found = replace(found, plant=replace(found.plant, delay=delay))
            loop = Loop(found.plant, law)
            # Friction can steady a loop a little past its margin. Beyond that, the model is wrong.
            steady = all(loop.is_stable(scaled(trial.gains, 0.7)) for trial in trials)
            if found.fit >= GOOD_FIT and steady:
                return Model(found.plant, found, law, limits, experiments[first:], load)
    rough = body.plant(rig.velocity_loop, rig.commands_velocity, top)
    return Model(rough, None, law, limits, experiments, load)


def _stepping(rig: Rig, test: Trace) -> float:
    """A stream slower than its controller is a staircase, which states in step with it hide."""
    if rig.controller.kind == "trajectory" or not rig.controller.rate:
        return 0.0
    skipped = max(0.0, 1 / rig.controller.command_rate - 1 / rig.controller.rate)
    return float(np.std(np.gradient(test.reference, test.step))) * skipped / math.sqrt(12)


def _forward(rig: Rig, gains: Gains, w: Array) -> Spectrum:
    """The reference's own velocity does not pass the filter that the measured one does."""
    return rig.law.response(gains, w) + rig.feedforward(w)


@dataclass(frozen=True)
class Planner:
    rig: Rig
    targets: Targets
    excitation: Excitation
    kept_ki: float | None = None  # where a clamp leaves the integrator too weak to design with
    clamped: set[Gains] = field(default_factory=set)  # proposals that the output clamp held back

    def propose(
        self, model: Model, plants: Sequence[Plant], ceiling: float, failed: Sequence[Gains]
    ) -> tuple[Gains, dict[str, float]]:
        """The best gains that cross over below `ceiling`, and what is expected of them.

        They are backed off until they are unlike any that failed, and predicted to stay in limits.
        """
        rig, loop = self.rig, Loop(plants[0], model.law)
        # The sweep says little about what is slower than itself, so no gains may rest on that.
        others, held_back = [*plants[1:], plants[0].rigid_below(PENDULUM_UP_TO)], False
        for _ in range(6):
            limits = replace(model.limits, max_crossover=ceiling)
            gains = design(plants[0], model.law, self.targets, limits, others)
            if gains.kp < 0:
                raise DesignError("it moves against its command; check the sign of the drive")
            if self.kept_ki is not None:
                gains = replace(gains, ki=min(self.kept_ki, gains.kp * ceiling / 30))
            gains = rig.bounded(Gains(*(float(f"{gain:.4g}") for gain in astuple(gains))))
            margins = loop.margins(gains)
            prediction = predict(
                loop, gains, self.excitation, rig.velocity_loop, model.load, rig.feedforward
            )
            moving = prediction._replace(effort=math.nan) if rig.commands_velocity else prediction
            findings = moving.findings(rig.joint, rig.limits, rig.home[rig.joint])
            if prediction.effort > MARGIN * (clamp := rig.control.max_output):
                cause = f"its output clamp of {clamp:g} {rig.output_unit} would be reached"
                findings, held_back = [*findings, Finding(cause, joint=rig.joint)], True
            if not findings and not any(alike(gains, other) for other in failed):
                if held_back:
                    self.clamped.add(gains)
                expected = margins._asdict() | {
                    f"peak_{k}": getattr(moving, k) for k in ("error", "velocity", "effort")
                }
                return gains, {
                    name: value for name, value in expected.items() if math.isfinite(value)
                }
            ceiling = BACK_OFF * margins.crossover
        cause = findings[0].message if findings else "they have failed before"
        raise DesignError(f"no gains are safe to try: {cause}")

    def cost(self, loop: Loop, gains: Gains, peak: float | None = None) -> float:
        """What the design makes least, or infinity if the gains miss a target.

        With no `peak` for Ms, it is enough that they nearly meet them.
        """
        gains = gains if self.kept_ki is None else replace(gains, ki=0.0)
        if not self.targets.are_met(loop, gains, peak or self.targets.worst_sensitivity, not peak):
            return math.inf
        return loop.step(gains).load_iae if "I" in self.targets.structure else 1 / gains.kp
