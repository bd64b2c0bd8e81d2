"""Seeded faults on each kind of controller, on real processes over DDS. Each ends in a stop.

python -m benchmarks.guard.stop_faults trajectory scaled position velocity effort base
python -m benchmarks.guard.stop_faults --bench --count 24 trajectory scaled position velocity effort

A fault strikes a robot that moves. The true motion must then come to rest and stay there, within
the limits, and the latch must hold until it is reset. `--bench` needs ros2_control.
"""

import argparse
import random
import signal
import tempfile
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.client.session import DISCOVERY_TIMEOUT, wait_until

from support.ros_graph import eventually
from support.stop_rig import KINDS, Rig, running_rig

TO_REST, STAYING, AT_REST = 6.0, 0.4, 0.03


class Trial:
    def __init__(self, rig: Rig, chance: random.Random, late: float) -> None:
        self.rig, self.graph, self.chance, self.late = rig, rig.graph, chance, late
        self.speed, self.share_before, self.problems = 0.0, 0.0, []
        self._over, self._mover = threading.Event(), None

    def faults(self) -> dict:
        faults = {
            "e-stop": self._press_in_motion,
            "e-stop publisher gone": self._unplug,
            "commands lost": self._lose_commands,
            "outside commander": partial(self._press_in_motion, from_outside=True),
            "outside commander while latched": self._command_while_latched,
            "restart while latched": self._restart_while_latched,
            "guard killed": self._kill_guard,
            "guard frozen": self._freeze_guard,
            "checker killed or frozen": partial(self._strike_child, "checker"),
            "backup killed or frozen": partial(self._strike_child, "backup"),
            "states lost": self._lose_states,
        }
        if self.rig.kind == "base":  # the guard needs no states to drive it
            del faults["states lost"]
        return faults | ({"speed scaling": self._scale_speed} if self.rig.slider else {})

    def suffer(self, fault: str) -> float:
        """The highest acceleration from the fault on, as a share of its limit."""
        self.graph.read(Trigger, "sim/forget_motion")
        self.faults()[fault]()
        self._require_rest()
        self.rig.command_delay = 0.0
        self._over.set()
        self._mover.join()
        if not wait_until(lambda: self.graph.link.status.stop_reason, 5):
            self.problems.append("not latched")
        share = self._judge()
        if any("position" in problem for problem in self.problems):
            self.graph.restart("bench" if "bench" in self.graph.bringup.processes else "sim")
            self.graph.true_motion()
        self.rig.recover()
        return share

    def _judge(self) -> float:
        truth = self.graph.true_motion()
        self.graph.read(Trigger, "sim/forget_motion")
        self.problems += [each for each in truth["violations"] if "acceleration" not in each]
        return self.rig.acceleration_share(truth)

    def _begin(self, from_outside: bool = False, latest: float = 1.2) -> None:
        arguments = self.chance.random(), from_outside, self._over
        self._mover = threading.Thread(target=self.rig.move, args=arguments)
        self._mover.start()
        wait_until(lambda: self.rig.speed() > 0.1, DISCOVERY_TIMEOUT)  # of a replaced checker
        self.rig.sleep(self.chance.uniform(0.1, latest))
        self.speed, self.share_before = self.rig.speed(), self._judge()
        self.rig.command_delay = self.late

    def _press(self) -> None:
        for pressed in True, False:
            self.graph.button.publish(Bool(data=pressed))

    def _press_in_motion(self, from_outside: bool = False) -> None:
        self._begin(from_outside)
        if from_outside:
            self._over.set()
        self._press()

    def _require_rest(self) -> None:
        deadline, rests_since = time.monotonic() + TO_REST, time.monotonic()
        while time.monotonic() - rests_since < STAYING:
            if self.rig.speed() > AT_REST:
                rests_since = time.monotonic()
                if rests_since > deadline:
                    self.problems.append("no rest")
                    return
            time.sleep(0.04)

    def _unplug(self) -> None:
        self._begin()
        self.graph.node.destroy_publisher(self.graph.button)
        self._require_rest()
        self.graph.button = self.graph.node.create_publisher(Bool, "estop", 10)

    def _lose_commands(self) -> None:
        self._begin()
        self.rig.command_loss = self.chance.choice([0.3, 0.6, 1.0])
        self._press()
        self.rig.sleep(self.chance.uniform(0.03, 0.15))
        self.rig.command_loss = 0.0

    def _lose_states(self) -> None:
        self._begin()
        self.rig.states_pass = False
        self.rig.sleep(self.chance.uniform(0.4, 1.0))
        self.rig.states_pass = True

    def _scale_speed(self) -> None:
        self.rig.slider(self.chance.uniform(0.2, 0.9))
        self._press_in_motion()
        self._require_rest()
        self.rig.slider(1.0)

    def _command_while_latched(self) -> None:
        self._press()
        eventually(lambda: self.graph.link.status.stop_reason)
        self._mover = threading.Thread(target=self.rig.command_once, args=[self.chance.random()])
        self._mover.start()
        for _ in range(15):
            self.speed = max(self.speed, self.rig.speed())
            time.sleep(0.02)

    def _restart_while_latched(self) -> None:
        self._press_in_motion()
        time.sleep(self.chance.uniform(0.05, 0.3))
        if self.chance.random() < 0.5:
            self.graph.bringup.processes["guard"].kill()
        self._restart("emergency stop")

    def _kill_guard(self) -> None:
        self._begin()
        self.graph.bringup.processes["guard"].kill()
        self._require_rest()
        self._restart("died")

    def _restart(self, reason: str) -> None:
        self._over.set()
        self.graph.restart("guard")
        eventually(lambda: self.graph.link.connected)
        if reason not in (found := self.graph.link.status.stop_reason):
            self.problems.append(f"the new guard's latch is {found!r}")

    def _freeze_guard(self) -> None:
        self._begin()
        with frozen(guard := self.graph.bringup.processes["guard"]):
            if self.chance.random() < 0.5:
                self._require_rest()
            else:  # it wakes while its backup brakes
                time.sleep(self.chance.uniform(0.3, 0.5))
        wait_until(lambda: guard.poll() is not None or self.graph.link.status.stop_reason, 5)
        if guard.poll() == -signal.SIGKILL:  # by its backup
            self._require_rest()
            self._restart("frozen")

    def _strike_child(self, role: str) -> None:
        guard = psutil.Process(self.graph.bringup.processes["guard"].pid)
        (child,) = (each for each in guard.children() if each.cmdline()[2].endswith(role))
        self._begin(latest=0.7)  # a freeze takes half a second to notice
        child.send_signal(self.chance.choice([signal.SIGKILL, signal.SIGSTOP]))
        if self.speed < AT_REST:  # an idle guard only replaces it
            self._press()


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def run(kind: str, options: argparse.Namespace) -> None:
    counts, worst = defaultdict(Counter), defaultdict(float)
    with (
        tempfile.TemporaryDirectory() as scratch,
        private_domain(),
        running_rig(Path(scratch), kind, options.bench) as rig,
    ):
        for seed in range(options.first, options.first + options.count):
            trial = Trial(rig, random.Random(seed), options.late)
            names = [name for name in trial.faults() if options.only in name]
            fault = names[seed % len(names)]
            share = trial.suffer(fault)
            worst[fault] = max(worst[fault], share)
            seen = {"runs": 1, "moving": trial.speed > 0.1, "failed": bool(trial.problems)}
            over = {"over before it": trial.share_before > 1, "over after it": share > 1}
            counts[fault].update({key: int(n) for key, n in (seen | over).items()})
            outcome = "; ".join(trial.problems) or "ok"
            print(
                f"  {kind} {seed}, {fault}, at {trial.speed:.2f}: {outcome},"
                f" {trial.share_before:.2f} and then {share:.2f} of the"
                f" acceleration limit ({rig.last_reason[:60]})",
                flush=True,
            )
    for fault, count in counts.items():
        print(f"{kind}, {fault}: {dict(+count)}, at most {worst[fault]:.2f} of it")
    print(f"{kind}, all: {dict(sum(counts.values(), Counter()))}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="+", choices=KINDS)
    parser.add_argument("--count", type=int, default=66, help="For each kind.")
    parser.add_argument("--first", type=int, default=0, help="The first seed.")
    parser.add_argument("--only", default="", help="Faults whose name has this in it.")
    parser.add_argument("--late", type=float, default=0.0, help="Commands' delay, from a fault on.")
    parser.add_argument("--bench", action="store_true", help="On the real controllers.")
    options = parser.parse_args()
    for kind in options.kinds:
        run(kind, options)
