"""Random sequences of commands, stops, switches and gain changes, judged by the true motion."""

import numpy as np

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.guard.handover import memory_of, take_over
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.tuning.live.excitation import blend

from support.control_arm import GOOD, JOINTS, described, simulated

STREAMS = "position", "velocity", "effort"
HOLD = {"waist": (40, 5), "shoulder": (120, 14), "elbow": (30, 3)}
STEP = 0.01
TO_REST = 2.5  # seconds after a stop
AT_REST = 0.03


def with_streams(profile, settings, kinds=STREAMS):
    """Forwarding controllers for the same joints, switched off."""
    for kind in kinds:
        stream = {"kind": kind, "topic": f"{kind}/commands", "joints": JOINTS, "rate": 500}
        stream |= {"unprotected": True}
        stream |= {"command_rate": 100} | ({"ramp": True} if kind == "velocity" else {})
        if kind == "effort":
            stream["hold"] = {joint: {"kp": kp, "kd": kd} for joint, (kp, kd) in HOLD.items()}
            stream["gravity_compensated"] = False
        profile["controllers"][kind] = stream
        settings["controllers"][kind] = {"active": False}
    # As the joints' own, the gains would make pid_controllers of these.
    for joint, world in settings["joints"].items():
        for name, value in world.pop("gains", {}).items():
            settings["controllers"]["arm"]["parameters"][f"gains.{joint}.{name[1]}"] = float(value)
    # The guard knows the URDF's weights alone.
    settings.pop("payload")
    return profile, settings


def command_for(kind, body, wanted, measured):
    """What a sender streams for this (position, velocity), from the `measured` ones."""
    if kind != "effort":
        return wanted[STREAMS.index(kind)].tolist()
    gravity = body.gravity(dict(zip(JOINTS, measured[0], strict=True)))
    feedback = (np.array(list(HOLD.values())).T * (wanted - measured)).sum(axis=0)
    return (feedback + [gravity[joint] for joint in JOINTS]).tolist()


def smooth_way(start, goal, seconds, elapsed):
    """(position, velocity), `elapsed` seconds along."""
    before, share, after = blend(np.clip((elapsed + np.array([-1e-4, 0, 1e-4])) / seconds, 0, 1))
    return np.array([start + (goal - start) * share, (goal - start) * (after - before) / 2e-4])


class Machine:
    """One controller is active at a time, as under a controller_manager."""

    def __init__(self, seed):
        self.chance = chance = np.random.default_rng(seed)
        self.interface = str(chance.choice(["effort", "velocity", "position"]))
        self.robot = simulated(*with_streams(*described(self.interface)))
        self.controllers = self.robot.simulator.joints.controllers
        self.active, self.steps, self.first_gains = "arm", [], self._gains()
        self.was_stopped_at = None

    @property
    def guard(self):
        return self.robot.guard

    def run(self, count):
        """Raises AssertionError, which names the steps that were taken."""
        rules = {
            self.command: 8,
            self.stop: 3,
            self.halt: 1,
            self.reset: 4,
            self.switch: 3,
            self.try_gains: 1,
            self.command_from_outside: 2,
            self.scale_speed: 1,
            self.replace_the_guard: 1,
            self.pause: 2,
        }
        shares = np.array(list(rules.values())) / sum(rules.values())
        for rule in [*self.chance.choice(list(rules), count, p=shares), self.stop, self.settle]:
            self.steps.append(f"{self.robot.now():.2f} {self.active}: {rule.__name__}")
            rule()
            passed = [f.message for f in self.violations() if f.quantity != "acceleration"]
            assert not passed, (passed, self.steps)

    def violations(self):
        return self.robot.simulator.violations()

    def command(self):
        """It is left at a random moment: a trajectory goes on, and a stream falls silent."""
        goal, latched = self.chance.uniform(-2.1, 2.1, 3), self.robot.stop_reason()
        if self.active == "arm":
            run = self.guard.move(
                dict(zip(JOINTS, goal, strict=True)), self.chance.uniform(0.2, 0.8)
            )
            assert not (latched and run.verdict.accepted), self.steps
            self._wait(self.chance.uniform(0, 1))
            return
        start = self._measured()[0]
        seconds = 0.9 + 1.1 * np.abs(goal - start).max()
        for step in range(round(self.chance.uniform(0.1, 1) * seconds / STEP)):
            wanted = smooth_way(start, goal, seconds, step * STEP)
            values = command_for(self.active, self.guard.body, wanted, self._measured())
            accepted = self.guard.stream(self.active, values).accepted
            assert not (latched and accepted), self.steps
            self._wait(STEP)
            if not accepted:
                break

    def stop(self):
        self.guard.supervisor.set_estop(True)
        self.guard.supervisor.set_estop(False)
        self.was_stopped_at = self.was_stopped_at or self.robot.now()
        self._wait(self.chance.uniform(0, 0.6))

    def halt(self):
        self.guard.supervisor.halt("halted", controllers=(self.active,))
        self._wait(self.chance.uniform(0, 0.3))

    def settle(self):
        self._wait(TO_REST)

    def pause(self):
        self._wait(self.chance.uniform(0, 1.5))

    def reset(self):
        if self.robot.stop_reason():
            self._wait(self.chance.choice([0, 1, TO_REST]))
            if not self.guard.supervisor.reset():
                assert self._speed() < 0.15, self.steps
                self.was_stopped_at = None
            else:
                assert not self._must_rest(), self.steps

    def switch(self):
        """At rest, since ros2_control itself stops a joint dead when its controller goes."""
        self.halt()
        self._wait(1.5)
        name = str(self.chance.choice(["arm", "arm", *STREAMS]))
        if self.robot.stop_reason() or name == self.active:
            return
        self.controllers.set_active(self.active, False)
        self.controllers.set_active(name, True)
        self.active = name
        if name == "effort":
            here = self._measured()
            self.controllers.command(name, command_for(name, self.guard.body, here, here))
        # A loop that commands efforts sags until its integrators have filled.
        self._wait(1.5 if name == "arm" else 0.03)
        if name == "effort":
            self.guard.stream(name, command_for(name, self.guard.body, here, self._measured()))

    def try_gains(self):
        if self.active == "arm" and GOOD[self.interface]:
            gains = Gains(*np.multiply(GOOD[self.interface][2], self.chance.uniform(0.7, 1.3)))
            accepted = self.robot.lease_gains("elbow", gains).accepted
            assert not (accepted and self.robot.stop_reason()), self.steps
            if self.chance.random() < 0.5:
                self.robot.release_gains("elbow")

    def command_from_outside(self):
        """Around the guard, and then only a stop ends it."""
        self.halt()
        self._wait(1.5)
        here = self._measured()
        way = -np.sign(here[0]) * self.chance.uniform(0.2, 1, 3)
        if self.active == "arm":
            there = Trajectory.from_arrays(JOINTS, [2.0], [here[0] + way], [[0.0] * 3])
            self.controllers.follow("arm", there)
        elif self.active == "velocity":
            self.controllers.command("velocity", (0.3 * way).tolist())
        elif self.active == "effort":
            push = command_for("effort", self.guard.body, here, here) + way * [1, 0, 0]
            self.controllers.command("effort", push.tolist())
        self.was_stopped_at = None
        self._wait(self.chance.uniform(0.1, 0.6))
        self.stop()

    def scale_speed(self):
        """In small steps, as a hand moves a slider."""
        now = self.controllers.loaded["arm"].speed_scaling
        for factor in np.linspace(now, self.chance.choice([0.3, 0.6, 1.0]), 40):
            self.controllers.scale_speed("arm", float(factor))
            self._wait(STEP)

    def replace_the_guard(self):
        """Its backup takes over with its memory, and a new guard has only the latch."""
        robot, old = self.robot, self.guard
        robot.guard = Guard(robot.profile, robot.now, robot._wiring)
        robot._wiring.tunable_controller = robot.guard.tunable_controller
        robot.guard.robot_state.joints.latest |= old.robot_state.joints.latest
        robot._read_controllers(robot.now() - robot.simulator.period)
        take_over(robot.guard, memory_of(old), "the guard died")
        self.was_stopped_at = robot.now()

    def _wait(self, seconds):
        for _ in range(round(seconds / STEP)):
            self.robot.wait(STEP)
            if self._must_rest():
                assert self._speed() < AT_REST, self.steps
                assert self._gains() == self.first_gains, self.steps

    def _must_rest(self):
        return self.was_stopped_at and self.robot.now() - self.was_stopped_at > TO_REST - STEP / 2

    def _measured(self):
        return self.controllers.measured.copy()

    def _speed(self):
        return np.abs(self.robot.simulator.joints.arm.link_state()[1]).max()

    def _gains(self):
        return self.controllers.has_gains("elbow") and self.controllers.gains("elbow")
