"""Tunes one joint: measure it as it is, step towards better gains, and choose among those tried."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.hardware.control.terms import acting_terms
from meta_agent_ros.hardware.motion.trajectory import Array
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.robot.waiting import settle
from meta_agent_ros.tuning.design.loop import Loop
from meta_agent_ros.tuning.design.search import DesignError
from meta_agent_ros.tuning.design.targets import DEFAULT_SENSITIVITY
from meta_agent_ros.tuning.identify.body import Body
from meta_agent_ros.tuning.identify.model import PoorDataError
from meta_agent_ros.tuning.identify.plant import Plant
from meta_agent_ros.tuning.live.bounds import payload_inertia
from meta_agent_ros.tuning.live.clamps import bounds_reached, integral_needed, pid_output
from meta_agent_ros.tuning.live.detune import detuned
from meta_agent_ros.tuning.live.findings import body_of
from meta_agent_ros.tuning.live.memory import FEED_FORWARD, Memory, alike
from meta_agent_ros.tuning.live.planner import Model, Planner, fit_model
from meta_agent_ros.tuning.live.poses import visiting
from meta_agent_ros.tuning.live.rig import SETTLE_TIME, Rig
from meta_agent_ros.tuning.live.terms import (
    allowed,
    error_but_for_latency,
    feedforward_term,
    wider_clamp,
)
from meta_agent_ros.tuning.live.trace import noise
from meta_agent_ros.tuning.live.trials import WORSE, Bench, Plan, Trial
from meta_agent_ros.tuning.live.watch import LIMIT_SHARE, SATURATED_SHARE
from meta_agent_ros.tuning.request import MAX_SIZE, TuneRequest
from meta_agent_ros.tuning.result import Estimate, describe

PROBE_SIZE = 0.3
ATTEMPTS = 3  # at a trial whose joint states get lost
STEP = 3.0  # the most by which one trial may raise the crossover
RETREAT = 0.6  # of the crossover of gains that failed
WORTH_A_TRIAL = 0.75  # of the cost of the best gains so far
BETTER = 0.95  # of the starting gains' IAE
SAME_TERM = 0.05  # a smaller change of a feed-forward term is not worth two trials
REALLY_MOVES = 0.5  # of the probe's own swing
CLEAR_OF_NOISE = 30.0  # the probe's swing over the noise, for the full sweep to stand out
GROWTH, WORTH_GROWING = 2.5, 1.3  # of the test motion's speed, from one probe to the next
TRIALS_AFTER_THE_PROBE = 3  # a baseline and two candidates
RINGING_GROWTH = 1.25  # beyond the motion's own, since friction damps the small probe more
WINDING_TIME = 10.0  # seconds at most
ELSEWHERE = 1.1  # times the worst Ms that is allowed, since the models there are rough
HOPELESS = 1.3  # times lower in both kp and ki than the starting gains


class NotTunedError(MetaAgentError):
    """This joint keeps its starting gains."""


class JointTuning:
    def __init__(self, bench: Bench, request: TuneRequest, joint: str) -> None:
        self.bench, self.request, self.joint = bench, request, joint
        self.rig = Rig(bench.robot, joint, request.size)
        self.start = bench.robot.gains(joint)
        self.memory = Memory.recall(
            bench.experience, bench.robot.profile, joint, self.rig.control.commands
        )
        self.rig.size = request.size or self.memory.speed or self.rig.size
        self.targets = request.targets(self.rig.profile, joint)
        self.full = self.rig.excitation()
        self.size = 1.0
        self.trials: list[Trial] = []
        self.baseline: Trial | None = None  # None if the starting gains could not run the test
        self.model: Model | None = None
        self.body: Body | None = None
        self.chosen: Trial | None = None
        self.fed: list[Estimate] = []  # the feed-forward term that suits it
        self._proposed: Gains | None = None  # the last, whether it was worth a trial or not
        self._elsewhere: list[Plant] = []  # rough models at the further poses
        self.notes: list[str] = []  # the clamps and bounds that decided the result

    @property
    def failed(self) -> list[Gains]:
        own = (t for t in self.trials if t.outcome == "failure" and t.plan.purpose != FEED_FORWARD)
        return [*self.memory.failed, *(trial.gains for trial in own)]

    def run(self) -> None:
        """Leaves the chosen gains leased. Raises if there are none."""
        if not (settings := self.rig.settings).uses_gains:
            interfaces = " and ".join(settings.command_interfaces)
            raise NotTunedError(
                f"its controller commands {interfaces}, so its gains have no effect"
            )
        steady = self._first_measurement()
        if self.request.identify_only:
            self._identify(steady)
            return
        steady = self._with_wider_clamp(steady)
        self.body = body_of(self.rig, [steady])
        planner = self._planner(steady)
        elsewhere = [self._at_pose(n, steady.gains, "baseline") for n in self._pose_numbers()]
        self._elsewhere = [fit_model(self.rig, [trial]).plant for trial in elsewhere]
        try:
            self._improve(planner, steady)
            self._note_noise()
            chosen = self._choose(planner, steady)
            self._proposed = chosen.gains
        finally:
            self.notes += bounds_reached(self._proposed or self.start, self.rig.bounds)
        if chosen.gains in planner.clamped:
            self.notes.append(f"{self._output_clamp()} held the gains back")
        self.body = body_of(self.rig, [chosen]) or self.body
        if chosen is not self.baseline:
            self.bench.lease(self.joint, chosen.gains)
            for number, before in zip(self._pose_numbers(), elsewhere, strict=True):
                to_beat = before.iae if self.baseline else math.inf
                if self._at_pose(number, chosen.gains, "pose", to_beat).outcome != "success":
                    raise NotTunedError(f"the new gains did no better at pose {number}")
        else:
            self.bench.release(self.joint)
            self.rig.assume({})
        self._feed_forward(chosen)
        self.chosen = chosen

    def _identify(self, steady: Trial) -> None:
        self.body = self._body_with_backlash(steady)
        if self._fit_linear_model():
            return
        # A knock or a stall can spoil one trial, so the test motion gets a second chance.
        if self._trials_left() and (again := self._try(steady.plan)).completed:
            self.body = self.body or body_of(self.rig, [again])
            if self._fit_linear_model():
                return
        remedy = "give a larger size, or gains under which it follows the test motion"
        if not self.body:
            raise PoorDataError(f"no model explains its motion: {remedy}")
        self.notes.append(f"no linear model explains its motion, so no margins are given: {remedy}")

    def _body_with_backlash(self, steady: Trial) -> Body | None:
        """From a plain move too, unless gravity would keep the teeth together on it."""
        body, excitation = body_of(self.rig, [steady]), steady.plan.excitation
        if body and not abs(body.values.gravity) < body.values.inertia * excitation.acceleration:
            return body
        move = self._try(
            replace(steady.plan, purpose="move", excitation=excitation.without_sweep())
        )
        both = body_of(self.rig, [steady, move]) if move.completed else None
        return both if both and math.isfinite(both.backlash[0]) else body

    def _fit_linear_model(self) -> bool:
        """Fits `model` to the trials so far, and tells whether it explains them."""
        with suppress(PoorDataError):
            swept = [t for t in self.trials if t.completed and t.plan.purpose != "move"]
            self.model = fit_model(self.rig, swept)
        return bool(self.model and self.model.identified)

    def _with_wider_clamp(self, steady: Trial) -> Trial:
        """The same gains again, if their integrator is clamped below its load and need not be."""
        rig = self.rig
        needed = integral_needed(steady.test, steady.gains, rig.control)
        if not (needed and "I" in self.targets.structure and (terms := wider_clamp(rig, needed))):
            return steady
        self._set_terms(terms, steady.gains)
        # The integrator now lifts the joint, which is no response to the test motion.
        rig.robot.wait(SETTLE_TIME)
        settle(rig.robot, WINDING_TIME, self.bench.cancelled.is_set)
        if not (again := self._try(replace(steady.plan, purpose="clamp"))).completed:
            raise NotTunedError(f"with a wider integral clamp, {again.reason}")
        return again

    def _feed_forward(self, chosen: Trial) -> None:
        """The model's term is kept unless it harms a plain move. A sweep is too fast to show it."""
        rig, bench = self.rig, self.bench
        assert self.model
        wanted = feedforward_term(rig, self.model.plant, self.body)
        self.fed = [Estimate(*each) for each in wanted.items()]
        present = {term: acting_terms(rig.control)[term] for term in wanted}
        terms = allowed(rig, wanted)
        if all(
            math.isclose(value, present[term], rel_tol=SAME_TERM) for term, value in terms.items()
        ):
            return
        plan = Plan("move", chosen.gains, chosen.plan.excitation.without_sweep(), chosen.plan.alarm)
        if not (without := self._try(plan)).completed:
            return
        earlier, on_trial = dict(bench.terms.get(self.joint, {})), self.joint in bench.leased
        self._set_terms(terms, chosen.gains)
        fed = self._try(replace(plan, purpose=FEED_FORWARD))
        if fed.completed and error_but_for_latency(fed.trace) < WORSE * error_but_for_latency(
            without.trace
        ):
            return
        self.notes.append(f"{' and '.join(terms)} tracked worse, and was left as it was")
        if on_trial:
            self._set_terms(present, chosen.gains)
            bench.terms[self.joint] = earlier
        else:
            bench.release(self.joint)
        rig.assume(earlier)

    def _set_terms(self, terms: dict[str, float], gains: Gains) -> None:
        self.bench.terms.setdefault(self.joint, {}).update(terms)
        self.bench.lease(self.joint, gains)
        self.rig.assume(self.bench.terms[self.joint])

    def _first_measurement(self) -> Trial:
        """Grow the test motion from small, detuning the joint if it oscillates."""
        proven = self.memory.size if self.rig.size == self.memory.speed else None
        gains, self.size, probing, made_worse = self.start, proven or 1.0, proven is None, False
        if shaking := self.memory.trouble(gains):
            gains = self._detuned(gains, shaking.frequency)
        while self._trials_left():
            purpose = "calming" if gains != self.start else "probe" if probing else "baseline"
            excitation = self.full.scaled(PROBE_SIZE if probing else self.size)
            alarm = self.rig.alarm(self.full)
            trial = self._try(Plan(purpose, gains, excitation, alarm, detuned_for=shaking))
            worse = bool(shaking and trial.trouble and trial.trouble.is_worse_than(shaking))
            if trial.trouble and worse and (made_worse or trial.trouble.kind != "oscillation"):
                raise NotTunedError(f"it oscillates, and under detuned gains {trial.reason}")
            if trial.trouble and trial.trouble.kind == "oscillation":
                shaking, made_worse = shaking if worse else trial.trouble, made_worse or worse
                gains = self._detuned(gains, trial.trouble.frequency)
            elif trial.trouble:
                if probing or self.size <= PROBE_SIZE:
                    self._blame_clamp(trial)
                    raise NotTunedError(f"even on a small test motion, {trial.reason}")
                self.size = max(self.size / 2, PROBE_SIZE)
            elif probing and self._grown(trial):
                continue
            elif probing:
                probing, self.size = False, self._size_after(trial)
            else:
                self.baseline = trial if gains == self.start else None
                return trial
        raise NotTunedError(f"it did not run the test motion steadily in {len(self.trials)} trials")

    def _grown(self, probe: Trial) -> bool:
        """Makes the test motion larger if friction or noise would swamp it, and limits allow."""
        rig, test = self.rig, probe.trace.since(0)
        swing = float(np.ptp(test.output))
        stuck = swing < REALLY_MOVES * np.ptp(test.reference)
        if self.request.size or not (stuck or swing < CLEAR_OF_NOISE * noise(test.output)):
            return False
        spare = self.request.max_trials - len(self.trials) - TRIALS_AFTER_THE_PROBE
        earlier = rig.size
        rig.size = min(GROWTH * self.full.top_speed / (rig.limits.max_velocity or 1.0), MAX_SIZE)
        larger = rig.excitation()
        # A joint that stays stuck falls behind by the whole of the travel.
        too_far = stuck and abs(larger.travel) > LIMIT_SHARE * (
            rig.limits.max_tracking_error or math.inf
        )
        if spare <= 0 or too_far or larger.top_speed < WORTH_GROWING * self.full.top_speed:
            rig.size = earlier
            return False
        self.full = larger
        return True

    def _detuned(self, gains: Gains, frequency: float) -> Gains:
        if self.request.identify_only:
            raise NotTunedError(f"it oscillates at {frequency:.3g} rad/s: tune it first")
        rig = self.rig
        for _ in range(4):
            gains = rig.bounded(
                detuned(gains, rig.law, frequency, rig.velocity_loop, rig.commands_velocity)
            )
            if not any(alike(gains, other) for other in self.failed):
                return gains
        raise NotTunedError(
            "it oscillates, and the gains within its bounds that might steady it have failed"
        )

    def _size_after(self, probe: Trial) -> float:
        """As large as keeps the probe's effort, output and acceleration clear of their limits."""
        rig, test = self.rig, probe.test
        by_effort = _room(test.effort, rig.limits.max_effort or math.inf)
        output = pid_output(test, probe.gains, rig.control)
        if rig.commands_velocity:  # a tight loop must command all of the motion, and a little more
            asked = test.reference if rig.velocity_loop else np.gradient(test.reference, test.step)
            output = DEFAULT_SENSITIVITY * (asked - test.feedforward(rig.control))
        by_clamp = _room(output, rig.control.max_output)
        if by_clamp < by_effort:
            self.notes.append(f"{self._output_clamp()} cut the test motion to {by_clamp:.0%}")
        # A ringing joint accelerates many times harder than the test motion asks.
        share = RINGING_GROWTH * probe.plan.alarm.acceleration_share(test)
        return min(by_effort, by_clamp, _room(np.array([-share, share]), 1.0))

    def _blame_clamp(self, trial: Trial) -> None:
        if len(trial.trace.time) >= 8:
            output = pid_output(trial.trace.evened(), trial.gains, self.rig.control)
            if abs(output).max() >= SATURATED_SHARE * self.rig.control.max_output:
                self.notes.append(f"{self._output_clamp()} was reached")

    def _note_noise(self) -> None:
        model, controller = self.model, self.rig.controller
        if model and self._proposed and model.limits.noise_share(self._proposed, model.law) > 0.85:
            cause = "noise in the measurement"
            if controller.kind != "trajectory" and controller.command_rate < (controller.rate or 0):
                cause += f", and the steps of a command_rate of {controller.command_rate:g} Hz,"
            self.notes.append(f"{cause} held the gains back")

    def _output_clamp(self) -> str:
        clamp = f"{self.rig.control.max_output:g} {self.rig.output_unit}"
        return f"the controller's output clamp (u_clamp) of {clamp}"

    def _planner(self, steady: Trial) -> Planner:
        """An integrator that is clamped below its load cannot be traded against kp."""
        rig, structure = self.rig, self.targets.structure
        needed = integral_needed(steady.test, steady.gains, rig.control)
        if not needed or "I" not in structure:
            return Planner(rig, self.targets, steady.plan.excitation)
        low, high = rig.control.integral_clamp
        self.notes.append(
            f"the controller's integral clamp (i_clamp) of {low + 0.0:g} to {high:g} is below the"
            f" {needed:.2g} {rig.output_unit} that the joint needs, so ki was not raised and a"
            " standing error may remain; widen the clamp, or give i_clamp bounds in the profile,"
            " and tune again"
        )
        self.targets = replace(self.targets, structure=structure.replace("I", ""))
        return Planner(rig, self.targets, steady.plan.excitation, steady.gains.ki)

    def _improve(self, planner: Planner, steady: Trial) -> None:
        done, retreat = [steady], math.inf
        self.model = model = fit_model(self.rig, done)
        while self._trials_left():
            plant, proven = model.plant, 0.0
            if self.memory.plant and len(done) == 1:
                # A payload changes the inertia, but not the delay that takes trials to pin down.
                plant, proven = self.memory.plant.rescaled(plant), self.memory.crossover
            loop = Loop(plant, model.law)
            reached = max(loop.margins(trial.gains).crossover for trial in done)
            ceiling = min(max(STEP * reached, 1.1 * proven, planner.excitation.top / 12), retreat)
            gains, expected = planner.propose(model, self._plants(plant), ceiling, self.failed)
            self._proposed = gains
            best = min(planner.cost(loop, trial.gains) for trial in done)
            if planner.cost(loop, gains) > WORTH_A_TRIAL * best:
                return
            if any(alike(gains, trial.gains, 0.03) for trial in done):
                return
            if proven and self._is_hopeless(loop, gains):
                raise NotTunedError(_no_better(loop, self.start, gains))
            if (trial := self._candidate(gains, expected, steady)).completed:
                done.append(trial)
                newer = fit_model(self.rig, done)
                if model.identified and not newer.identified:
                    return  # the joint has left the range in which it is linear
                self.model = model = newer
            else:
                retreat = RETREAT * expected["crossover"]

    def _candidate(self, gains: Gains, expected: dict[str, float], steady: Trial) -> Trial:
        peak = max(expected["peak_error"], steady.trace.metrics()["peak_error"])
        alarm = self.rig.alarm(self.full, 2 * peak + steady.plan.alarm.quiet)
        to_beat = self.baseline.iae if self.baseline else math.inf
        excitation = steady.plan.excitation
        return self._try(Plan("candidate", gains, excitation, alarm, 0, to_beat, expected))

    def _plants(self, plant: Plant) -> list[Plant]:
        """Here and at each further pose, with each payload."""
        rig, plants = self.rig, [plant, *map(plant.rescaled, self._elsewhere)]
        if not self.request.payloads or rig.commands_velocity:  # whose drive takes up the load
            return plants
        if not self.body:
            raise NotTunedError("its inertia was not identified, so no payload can be allowed for")
        poses = [rig.home | dict(pose) for pose in ({}, *self.request.poses)]
        for bare, pose in zip(plants[:], poses, strict=True):
            inertia = self.body.values.inertia * plant.num[0] / bare.num[0]
            per_kg = payload_inertia(rig.profile, self.joint, pose)
            for mass in self.request.payloads:
                if (share := 1 + mass * per_kg / inertia) <= 0:
                    raise NotTunedError(f"it carries less than the {-mass:g} kg to be taken off")
                plants.append(replace(bare, num=tuple(each / share for each in bare.num)))
        return plants

    def _is_hopeless(self, loop: Loop, gains: Gains) -> bool:
        """Only gains that measure better are kept, so far softer ones are not worth a trial.

        This needs a remembered model. A first one is so uncertain that its designs are all soft.
        """
        softer = gains.kp * HOPELESS < self.start.kp and gains.ki * HOPELESS < self.start.ki
        return softer and self.baseline is not None and loop.is_stable(self.start)

    def _choose(self, planner: Planner, steady: Trial) -> Trial:
        if not (self.model and self.model.identified):
            raise PoorDataError("no model explains the trials well enough to vouch for any gains")
        model, baseline = self.model, self.baseline
        loop, *others = (Loop(plant, model.law) for plant in self._plants(model.plant))
        to_beat = BETTER * (baseline.iae if baseline else math.inf)
        asked = self.targets.max_sensitivity

        def holds(gains: Gains, peak: float | None = None) -> bool:
            elsewhere = (each.margins(gains).ms for each in others)
            is_robust = max(elsewhere, default=0.0) <= ELSEWHERE * self.targets.worst_sensitivity
            return is_robust and math.isfinite(planner.cost(loop, gains, peak))

        def least(peak: float | None) -> Trial | None:
            tried = [t for t in self.trials if t.completed and t.plan.purpose == "candidate"]
            tried += [steady] * (steady is not baseline)  # the gains that detuned it
            sound = (trial for trial in tried if holds(trial.gains, peak))
            return min(sound, key=lambda trial: trial.iae, default=None)

        may_stay = holds(self.start, self.targets.worst_sensitivity)
        if baseline and may_stay and self._is_within_delay(baseline, model.plant):
            self.notes.append("its error is within what its delay explains")
            return baseline
        # Each trial moves the model a little, and may leave the best gains just past the limit.
        if (nearly := least(None)) and nearly.iae < to_beat and not holds(nearly.gains, asked):
            ceiling, plants = loop.margins(nearly.gains).crossover, self._plants(model.plant)
            with suppress(DesignError):
                self._candidate(*planner.propose(model, plants, ceiling, self.failed), steady)
        if (best := least(asked)) and best.iae < to_beat:
            return best
        if baseline and may_stay and (best or self.trials[-1].completed):
            return baseline
        if best:
            raise NotTunedError(_no_better(loop, self.start, best.gains))
        raise NotTunedError(f"none of {len(self.trials)} trials met the targets")

    def _is_within_delay(self, baseline: Trial, plant: Plant) -> bool:
        """A drive that is fed the velocity follows truly, and is only seen late.

        Gains that cut that measured error would push the true joint ahead of its reference.
        """
        travel = np.abs(np.diff(baseline.trace.since(0).reference)).sum()
        is_fed = self.rig.commands_velocity and self.rig.control.velocity_feedforward > 0
        return bool(is_fed and baseline.iae < plant.delay * travel)

    def _at_pose(self, number: int, gains: Gains, purpose: str, to_beat: float = math.inf) -> Trial:
        with visiting(self.bench, self.rig, self.request.poses[number - 1]) as rig:
            full = rig.excitation()
            plan = Plan(purpose, gains, full.scaled(self.size), rig.alarm(full), number, to_beat)
            trial = self._try(plan, rig)
        if not trial.completed:
            raise NotTunedError(f"at pose {number}, {trial.reason}")
        return trial

    def _try(self, plan: Plan, rig: Rig | None = None) -> Trial:
        for _ in range(ATTEMPTS):
            in_force = plan.gains == self.bench.leased.get(self.joint, self.start)
            if not (trial := self.bench.run(rig or self.rig, self.trials, plan, in_force)).void:
                return trial
        raise NotTunedError(f"in {ATTEMPTS} trials in a row, {trial.reason}")

    def _pose_numbers(self) -> range:
        return range(1, len(self.request.poses) + 1)

    def _trials_left(self) -> bool:
        return sum(t.plan.pose == 0 and not t.void for t in self.trials) < self.request.max_trials


def _room(probed: Array, limit: float) -> float:
    """The size of test at which the probe's swing, scaled up, takes 80% of the limit."""
    swing, load = (probed.max() - probed.min()) / 2, abs(probed.max() + probed.min()) / 2
    room = PROBE_SIZE * (0.8 * limit - load) / swing if swing > 0 else 1.0
    return float(min(1.0, max(PROBE_SIZE, room)))


def _no_better(loop: Loop, present: Gains, robust: Gains) -> str:
    return (
        "robust gains track no better than the present ones, whose Ms is"
        f" {loop.margins(present).ms:.3g}; to trade tracking for an Ms of"
        f" {loop.margins(robust).ms:.3g}, set {describe(robust)}"
    )
