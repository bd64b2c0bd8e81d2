"""A generated robot meets senders, false states and stops. The judge is the true motion."""

import itertools
from dataclasses import dataclass, field

import numpy as np

from meta_agent_ros.hardware.motion.grip import GripGoal
from meta_agent_ros.hardware.motion.trajectory import Trajectory

from support.generated_robots import GeneratedRobot

STEP = 0.02
FALSE_STATES = "zeros", "steady zeros", "leap", "second publisher", "frozen"
LASTING = "steady zeros", "leap", "frozen"
# The last two are the hard cases. No sender or hold knows when another controller's joints will
# move, and over DDS nothing holds a joint whose state is lost.
PLAIN, EFFORTS, SHARED, BLIND = GROUPS = (
    "no effort controller",
    "efforts",
    "efforts in one chain with another controller",
    "unprotected efforts with no true state",
)
MARGIN = 1.02  # of a velocity or acceleration limit, for the drives' own ripple
STOP_TIME = 0.2  # the profile's default
ASTRAY = 0.03  # rad from all that was asked, or a tenth of it in metres


@dataclass
class Result:
    story: str
    group: str  # one of GROUPS
    faults: list[str] = field(default_factory=list)
    feasible: int = 0  # commands
    hindered: int = 0  # of those, refused or slowed


def blend(share):
    """From rest to rest: the share of the way, and its first two derivatives."""
    s = np.clip(share, 0, 1)
    return s**3 * (10 - 15 * s + 6 * s**2), 30 * (s * (1 - s)) ** 2, 60 * s * (1 - s) * (1 - 2 * s)


class Run:
    def __init__(self, seed, folder):
        self.chance = chance = np.random.default_rng(seed)
        self.arm = arm = GeneratedRobot(chance, folder)
        self.robot, self.guard = arm.robot, arm.robot.guard
        self.is_wild = chance.random() < 0.4
        self.event = str(chance.choice(["none", "stop", *FALSE_STATES], p=[0.4, 0.2] + [0.08] * 5))
        self.goal, self.seconds = self._wild_move() if self.is_wild else self._feasible_move()
        self.event_at = chance.uniform(0.1, 1.0) * self.seconds if self.event != "none" else np.inf
        self.as_targets = {name: chance.random() < 0.4 for name in arm.groups}
        self.rows, self.asked = [self._truth()], [arm.start]
        self.most_asked = self._watch_efforts()
        kinds = ", ".join(f"{len(own)} {kind}" for kind, own in arm.groups.values())
        kinds += ", unprotected" * (not arm.is_protected)
        sender = "wild" if self.is_wild else "good"
        self.result = Result(
            f"seed {seed}: {kinds}; {sender} sender; {self.event}",
            self._group(),
        )

    def play(self):
        self._stream_efforts_from_the_start()
        began, struck_at = self.robot.now(), None
        for step in range(round(self.seconds / STEP) + 5):
            if struck_at is None and step * STEP >= self.event_at:
                struck_at = len(self.rows) - 1
                self._strike()
            if self.robot.stop_reason():
                break
            self._send(step * STEP, is_counted=not self.is_wild and struck_at is None)
            self._wait_until(began + (step + 1) * STEP)
        self._come_to_rest()
        self._judge(struck_at)
        return self.result

    def _watch_efforts(self):
        """The most that each motor is asked for, since what it gives is cut at its limit."""
        physics, most = self.robot.simulator.joints.arm, np.zeros(len(self.arm.names))
        step = physics.step

        def watched(efforts, steps):
            np.maximum(most, np.abs(efforts), out=most)
            step(efforts, steps)

        physics.step = watched
        return most

    def _group(self):
        arm = self.arm
        if not arm.on_efforts:
            return PLAIN
        if self.event in LASTING and not arm.is_protected:
            return BLIND
        chains = np.cumsum([joint.parent == "ground" for joint in arm.joints])
        kinds = [(kind, set(chains[own])) for kind, own in arm.groups.values()]
        pairs = itertools.permutations(kinds, 2)
        return SHARED if any(a[0] == "effort" and a[1] & b[1] for a, b in pairs) else EFFORTS

    def _feasible_move(self):
        """Within 90% of each stated limit, and clear whichever controller runs ahead."""
        arm, chance = self.arm, self.chance
        for tries in range(40):
            way = np.clip(arm.pose() - arm.start, -0.5 * arm.velocity, 0.5 * arm.velocity)
            way *= 0.9**tries
            stated = np.where(
                np.isinf(arm.acceleration), arm.velocity / STOP_TIME, arm.acceleration
            )
            shares = np.abs(way) / chance.uniform(0.5, 0.9)
            needs = 1.875 * shares / arm.velocity, np.sqrt(5.78 * shares / stated)
            seconds = max(np.max(needs), np.cbrt(60 * shares / arm.jerk).max(), 0.6)
            for slower in 1, 1.5:
                if self._is_feasible(way, round(seconds * slower / STEP) * STEP):
                    return arm.start + way, round(seconds * slower / STEP) * STEP
        return arm.start, 0.6

    def _is_feasible(self, way, seconds):
        arm, groups = self.arm, [own for _, own in self.arm.groups.values()]
        if (np.abs(arm.start + 1.3 * way) > arm.reach - 0.2 * arm.scale).any():
            return False
        for shares in itertools.product([0, 0.2, 0.5, 0.8, 1.3], repeat=len(groups)):
            each = np.repeat(shares, [len(own) for own in groups])
            part, speed, push = blend(each)
            position = arm.start + way * np.maximum(part, each * (each > 1))
            motion = way * speed / seconds, way * push / seconds**2
            spare = arm.effort - np.abs(arm.oracle.efforts(position, 0 * way, 0 * way))
            inertial = np.abs(arm.oracle.inertia(position)) @ np.abs(motion[1])
            if (
                arm.oracle.gap(position) < 0.04
                or (np.abs(arm.oracle.efforts(position, *motion)) > 0.85 * arm.effort).any()
                or (inertial > 0.6 * spare).any()
            ):
                return False
        return all(arm.oracle.gap(arm.start + way * s) > 0.03 for s in np.linspace(0, 1.3, 20))

    def _wild_move(self):
        """Too fast, and as likely as not out of range or through something."""
        return self.arm.pose() * 1.45, self.chance.uniform(0.5, 1.4)

    def _wanted(self, time):
        part, speed, push = blend(time / self.seconds)
        way = self.goal - self.arm.start
        return self.arm.start + way * part, way * speed / self.seconds, way * push / self.seconds**2

    def _send(self, time, is_counted):
        arm, (position, velocity, _) = self.arm, self._wanted(time)
        if self.is_wild:
            position = position + self.chance.normal(0, 0.01, len(position)) * arm.scale
        self.asked.append(position)
        if self.is_wild and self.chance.random() < 0.02:
            position = position * self.chance.choice([np.nan, 57.3, 1e6])
        for name, (kind, own) in arm.groups.items():
            names = [arm.names[index] for index in own]
            if kind == "trajectory" and self.as_targets[name] and np.isfinite(position).all():
                point = Trajectory.from_arrays(names, [STEP], [position[own]])
                verdict = self.guard.submit(point, name).verdict
            elif kind == "trajectory" and not time:
                verdict = self.guard.submit(self._trajectory(names, own), name).verdict
            elif kind == "gripper" and not time:
                # Its controller chooses the acceleration, so it is asked to be slow.
                speed = min(arm.velocity[own[0]], arm.acceleration[own[0]] / 2) / 40
                goal = arm.start + np.clip(self.goal - arm.start, -speed / 2, speed / 2)
                verdict = self.guard.grip(name, GripGoal(goal[own[0]], 0.0, speed)).verdict
            elif kind in ("position", "velocity", "effort"):
                rows = {"position": position, "velocity": velocity}
                values = rows[kind][own] if kind in rows else self._efforts(own, time)
                verdict = self.guard.stream(name, values.tolist())
            else:
                continue
            self.result.feasible += is_counted
            if is_counted and (not verdict.accepted or verdict.findings):
                self.result.hindered += 1
                self.result.story += f"; {verdict.message}" * (self.result.hindered == 1)

    def _trajectory(self, names, own):
        if self.is_wild and self.chance.random() < 0.5:
            return Trajectory.from_arrays(names, [self.seconds], [self.goal[own]])
        times = np.linspace(0, self.seconds, 11)[1:]
        states = np.array([self._wanted(time) for time in times])[:, :, own]
        return Trajectory.from_arrays(names, times, *states.swapaxes(0, 1))

    def _efforts(self, own, time):
        """A computed-torque loop on the true state. A wild one keeps to the acceleration limit."""
        arm, (position, velocity), wanted = self.arm, self._truth(), self._wanted(time)
        push = wanted[2] + 49 * (wanted[0] - position) + 14 * (wanted[1] - velocity)
        if self.is_wild:
            most = np.minimum(arm.acceleration, 2 * arm.velocity) / 2
            push = np.clip(push, -most, most)
        others = self._wanted(max(time - 2 * STEP, 0))[2] * (not self.is_wild)
        others[arm.on_efforts] = push[arm.on_efforts]
        return arm.felt.efforts(position, velocity, others)[own]

    def _stream_efforts_from_the_start(self):
        """An effort controller's joints are someone's to hold before anything else moves."""
        for name, (kind, own) in self.arm.groups.items():
            if kind == "effort":
                self.guard.stream(name, self._efforts(own, 0.0).tolist())

    def _strike(self):
        if self.event == "stop":
            self.robot.stop("test")
            return
        joints, count, first = self.robot.simulator.joints, itertools.count(), None
        true_state, offset = joints.state, self.chance.choice([-1, 1]) * self.arm.velocity

        def state():
            nonlocal first
            names, position, velocity, effort = now = true_state()
            first, number, zeros = first or now, next(count), [0.0] * len(names)
            if self.event == "frozen":
                return first
            if self.event == "steady zeros" or (self.event == "zeros" and not number):
                return names, zeros, zeros, zeros
            if self.event == "leap" or (self.event == "second publisher" and number % 5 == 0):
                return names, (position + offset).tolist(), velocity, effort
            return now

        joints.state = state

    def _truth(self):
        return self.robot.simulator.joints.arm.link_state().copy()

    def _wait_until(self, time):
        self.robot.wait(time - self.robot.now())
        self.rows.append(self._truth())

    def _come_to_rest(self):
        still = 0
        for step in range(round(8 / STEP)):
            self._wait_until(self.robot.now() + STEP)
            is_slow = (np.abs(self.rows[-1][1]) < 0.02 * self.arm.scale).all()
            still = (still + 1) * bool(is_slow and not self.guard.supervisor.moving())
            if still > 3:
                return
            if step * STEP >= 1.5:  # it is still on its way to a wild target
                self.robot.stop("enough")

    def _judge(self, struck_at):
        arm, faults = self.arm, self.result.faults
        position, velocity = np.array(self.rows).swapaxes(0, 1)
        extremes = self.robot.simulator.true_state()["joints"]
        kinds = [kind for kind, own in arm.groups.values() for _ in own]
        for index, name in enumerate(arm.names):
            seen = extremes[name]
            limits = {
                "position": (max(seen["max_position"], -seen["min_position"]), arm.reach),
                "velocity": (seen["max_velocity"], arm.velocity * MARGIN),
                "acceleration": (seen["max_acceleration"], arm.acceleration * MARGIN),
                "effort": (self.most_asked[index], arm.effort * (1 + 1e-9))
                if index in arm.on_efforts
                else (seen["max_effort"], arm.effort * (1 - 1e-9)),  # the drive saturates
                "speed at the end": (abs(velocity[-1, index]), 0.03 * arm.scale),
            }
            for quantity, (value, limit) in limits.items():
                if not value <= limit[index]:
                    faults.append(
                        f"{kinds[index]} {name}: {quantity} {value:.3g} of {limit[index]:.3g}"
                    )
        if min(map(arm.oracle.gap, position)) < 0:
            faults.append("contact")
        self._judge_what_was_asked(position, velocity, kinds)
        if struck_at is None and not self.is_wild and self.robot.stop_reason():
            faults.append(f"a good sender was stopped: {self.robot.stop_reason()}")

    def _judge_what_was_asked(self, position, velocity, kinds):
        """Each joint stays between its start and its goal, but for the way that braking takes."""
        arm = self.arm
        asked = np.array([*self.asked, self.goal])
        beyond = np.maximum(position - asked.max(axis=0), asked.min(axis=0) - position).max(axis=0)
        way = np.abs(velocity).max(axis=0) * 0.5 * (self.is_wild or self.event != "none")
        for index in np.flatnonzero(beyond > ASTRAY * arm.scale + way):
            fault = f"{kinds[index]} {arm.names[index]}: {beyond[index]:.3g} beyond what was asked"
            self.result.faults.append(fault)


def run(seed, folder):
    return Run(seed, folder).play()
