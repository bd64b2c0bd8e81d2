"""A guard on a clock and joint states that the test sets, with a list of what it sent."""

from meta_agent_ros.guard.core import Guard
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.hardware.profile.controller import Gains

JOINT = {
    "min_position": -1,
    "max_position": 1,
    "max_velocity": 2,
    "max_acceleration": 10,
    "max_effort": 20,
}
BOUNDS = {"kp": [0, 100], "ki": [0, 100], "kd": [0, 10]}
START = 0.2  # seconds after which the first trajectory begins, as this controller never reports
OLD_GAINS = Gains(1.0, 2.0, 3.0)


def profile_with(kind="trajectory", joint=None, controller=None, **sections):
    arm = {"kind": kind, "topic": "arm/in", "joints": ["a", "b"], "gains": {"a": BOUNDS}}
    arm |= {"unprotected": True}
    arm |= {"gravity_compensated": False} if kind == "effort" else {}
    joints = {"a": JOINT | (joint or {}), "b": JOINT}
    data = {"name": "bench", "joints": joints, "controllers": {"arm": arm | (controller or {})}}
    return HardwareProfile.model_validate(data | sections)


def move(a, seconds=1.0, b=0.0):
    return Trajectory.from_arrays(["a", "b"], [seconds], [[a, b]], [[0, 0]], [[0, 0]])


def quantities(verdict):
    return {finding.quantity for finding in verdict.violations}


class Bench:
    def __init__(self, profile=None, hooks=None, at=0.0):
        self.time, self.sent, self.reports = 100.0, [], []
        self.position, self.velocity, self.effort = [at, 0.0], [0.0, 0.0], [0.0, 0.0]
        self.gains, self.controller_answers, self.states_arrive = OLD_GAINS, True, True
        self.guard = Guard(
            profile or profile_with(),
            lambda: self.time,
            self,
            hooks,
            lambda _, verdict: self.reports.append(verdict.message),
        )
        self.supervisor = self.guard.supervisor
        self.wait(0.01)

    def wait(self, seconds, heartbeat=None):
        for _ in range(round(seconds / 0.01)):
            self.time += 0.01
            if self.states_arrive:
                # A reading that never changed at all would be taken for a frozen one.
                flicker = round(self.time / 0.01) % 2 * 1e-15
                positions = [position + flicker for position in self.position]
                self.guard.robot_state.joints.update(
                    ["a", "b"], positions, self.velocity, self.effort, self.time
                )
            if heartbeat:
                self.supervisor.heartbeat(heartbeat)
            self.supervisor.tick()

    def place(self, a, velocity=0.0):
        """As if it had moved there, however far that is."""
        if abs(a - self.position[0]) > 0.03:
            self.guard.robot_state.joints.clear()
        self.position[0], self.velocity[0] = a, velocity
        self.wait(0.01)

    def lease(self, gains, commander="me"):
        answers = []
        self.guard.lease_gains("a", gains, commander, answers.append)
        return answers

    def is_heard(self, controller):
        return True

    def send_trajectory(self, controller, trajectory):
        self.sent.append(trajectory)

    def abort_goals(self, controller, stop):
        pass

    def send_values(self, controller, values):
        self.sent.append(list(values))

    def read_gains(self, joint, done):
        if self.controller_answers:
            done(self.gains)

    def write_gains(self, joint, gains, done):
        if self.controller_answers:
            self.gains = gains
            done("")
