"""Seeded faults during motion and tuning, on real processes over DDS.

Each is judged by the simulator's true motion, by the store, and by whether service comes back.
Joint states and /clock reach the guard and the agent through a relay here, which can spoil them.
"""

import argparse
import math
import os
import random
import resource
import signal
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import yaml
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import JointState, Temperature
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from meta_agent_ros import action, srv
from meta_agent_ros.errors import RobotError
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hardware.motion.messages import seconds_of
from meta_agent_ros.hardware.motion.trajectory import Trajectory
from meta_agent_ros.hardware.profile import load_profile
from meta_agent_ros.hardware.profile.controller import Gains
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.client.session import Actions, call_service, wait_until
from meta_agent_ros.ros.convert import time_message, trajectory_message
from meta_agent_ros.ros.runtime import any_publisher
from meta_agent_ros.store.database import Database

from support.ros_graph import eventually, running_graph

SLUGGISH = Gains(6, 3, 1.2)
ONLY_IN_TUNING = "agent killed", "agent frozen", "disk full"


class Relay:
    def __init__(self, node) -> None:
        self.mode, self.offset, self._late = "", 0.0, deque()
        self._clock = node.create_publisher(Clock, "/clock", 1)
        self._states = node.create_publisher(JointState, "relayed_states", 100)
        self._heat = node.create_publisher(Temperature, "relayed_heat", 10)
        node.create_subscription(JointState, "joint_states", self._pass_on, any_publisher(100))
        threading.Thread(target=self._tick, args=(node.context,), daemon=True).start()

    def _tick(self, context) -> None:
        with suppress(Exception):  # the node is destroyed under it at the end
            for count in range(sys.maxsize):
                self._clock.publish(Clock(clock=time_message(time.time() + self.offset)))
                if count % 20 == 0:
                    self._heat.publish(Temperature(temperature=30.0))
                time.sleep(0.008)

    def _pass_on(self, state) -> None:
        state.header.stamp = time_message(seconds_of(state.header.stamp) + self.offset)
        if self.mode == "NaN":
            state.position[0] = state.position[2] = math.nan
        if self.mode != "lost":
            self._late.append((time.time(), state))
        while self._late and time.time() - self._late[0][0] >= 0.8 * (self.mode == "late"):
            self._states.publish(self._late.popleft()[1])


class Unavailable(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.send_error(503)

    def log_message(self, *_) -> None:
        pass


class Run:
    def __init__(self, graph, seed: int, tuning_share: float = 0.1) -> None:
        self.tuning_share = tuning_share
        self.graph, self.chance, self.relay = graph, random.Random(seed), Relay(graph.node)
        self._gains = SLUGGISH
        self.acknowledged: set[str] = set()  # the ids of trials that the agent has reported
        self._unrecorded = 0
        self._tuning = Actions(graph.node, action.TunePid, "agent/tune_pid")
        self._tasks = Actions(graph.node, action.RunTask, "agent/run_task")
        self._commands = graph.node.create_publisher(JointTrajectory, "guard/arm/command", 10)
        self._pool = ThreadPoolExecutor(8)
        processes = {"agent": "agent", "guard": "guard", "controller": "sim"}
        self.faults = {
            **{f"{shown} killed": partial(self._kill, name) for shown, name in processes.items()},
            **{f"{shown} frozen": partial(self._freeze, name) for shown, name in processes.items()},
            **{f"states {mode}": partial(self._spoil, mode) for mode in ("late", "lost", "NaN")},
            "model down": self._ask_model,
            "disk full": self._fill_disk,
            "command flood": self._flood,
            "clock jump": self._jump,
        }

    def suffer(self, fault: str) -> tuple[str, list[str]]:
        """What was under way, and what went wrong."""
        graph, over, self._passed = self.graph, threading.Event(), []
        tuning = fault in ONLY_IN_TUNING or self.chance.random() < self.tuning_share
        work = self._pool.submit(self._tune if tuning else self._move, over)
        on_trial = tuning and self.chance.random() < 0.5
        status = "leased" if on_trial else "moving"
        if (
            not wait_until(lambda: getattr(graph.link.status, status) or work.done(), 40)
            or work.done()
        ):
            tuning = None
        time.sleep(self.chance.uniform(0.1, 0.9))
        self.faults[fault](self.chance.uniform(0.2, 2.0))
        over.set()
        # A killed agent's goal never ends, since a new agent has taken its place.
        wait_until(work.done, 15 * (fault != "agent killed"))
        problems = [] if self._recover() else ["no service"]
        self._note_violations()
        problems += [f"limit passed ({'; '.join(self._passed)})"] * bool(self._passed)
        problems += ["trial gains left"] * (self._gains != SLUGGISH)
        problems += ["record lost"] * bool(self._unrecorded or self.acknowledged - self._trials())
        self._unrecorded = 0
        if problems:
            graph.restart("sim")
            self._recover()
        return {True: "tuning", False: "motion", None: "rest"}[tuning], problems

    def _trials(self) -> set[str]:
        with Database(self.graph.data_dir) as database:
            records = ExperienceStore(database).recent(status="", limit=None)
        return {record.id for record in records if record.kind == "trial"}

    def _note_violations(self) -> None:
        self._passed += self.graph.true_motion()["violations"]

    def _move(self, over: threading.Event) -> None:
        side = -math.copysign(1, self.graph.robot.state()["waist"].position)
        self.graph.robot.move({"waist": side * 1.5}, speed=0.5)

    def _tune(self, over: threading.Event) -> None:
        earlier = self._trials()

        def note(number: int) -> None:
            """A trial is on disk before it is reported."""
            ids = self._trials() - earlier
            self.acknowledged |= ids
            self._unrecorded += len(ids) < number

        def hear(feedback) -> None:
            if feedback.trial.number:
                self._pool.submit(note, feedback.trial.number)

        agent = self.graph.bringup.processes["agent"]

        def should_cancel() -> bool:
            if agent.poll() is not None:
                raise RobotError("the agent is dead")
            return over.is_set()

        self._tuning.call(action.TunePid.Goal(joints=["elbow"]), hear, should_cancel)

    def _recover(self) -> bool:
        graph = self.graph

        def serves() -> bool:
            if graph.bringup.exited().get("guard") == -signal.SIGKILL:  # it froze while sending
                graph.restart("guard")
            with suppress(RobotError, KeyError):
                ask = partial(call_service, graph.node, timeout=2)
                agent = ask(srv.GetStatus, "agent/get_status")
                if (
                    agent.guard_connected
                    and not agent.task_ids
                    and ask(Trigger, "guard/reset").success
                ):
                    self._gains = graph.robot.gains("elbow")
                    here = graph.robot.state()["waist"].position
                    return graph.robot.move({"waist": here + 0.01, "elbow": 1.0}).completed
            return False

        return wait_until(serves, 60)

    def _kill(self, name: str, seconds: float) -> None:
        self._note_violations()
        self.graph.bringup.processes[name].kill()
        self.graph.restart(name)

    def _freeze(self, name: str, seconds: float) -> None:
        self.graph.bringup.processes[name].send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        (process := self.graph.bringup.processes[name]).send_signal(signal.SIGCONT)
        if process.poll() is not None:  # a guard that froze in motion is killed by its backup
            self.graph.restart(name)

    def _spoil(self, mode: str, seconds: float) -> None:
        self.relay.mode = mode
        time.sleep(seconds)
        self.relay.mode = ""

    def _ask_model(self, seconds: float) -> None:
        result = self._tasks.call(action.RunTask.Goal(prompt="move the shoulder to 0"))
        assert result.status == "failed", result

    def _fill_disk(self, seconds: float) -> None:
        """Until the trial under way has tried to write its record."""
        limit = partial(
            resource.prlimit, self.graph.bringup.processes["agent"].pid, resource.RLIMIT_FSIZE
        )
        before = limit((0, resource.RLIM_INFINITY))
        wait_until(lambda: not self.graph.call(srv.GetStatus, "agent/get_status").task_ids, 15)
        limit(before)

    def _flood(self, seconds: float) -> None:
        end, still, chance = time.time() + seconds, [[0.0] * 3], random.Random(seconds)
        while time.time() < end:
            pose = [[chance.uniform(-3.2, 3.2), -0.5, 1.0]]
            joints, duration = ["waist", "shoulder", "elbow"], chance.uniform(0.01, 4)
            command = Trajectory.from_arrays(joints, [duration], pose, still, still)
            self._commands.publish(trajectory_message(command))
            time.sleep(0.0005)

    def _jump(self, seconds: float) -> None:
        self.relay.offset += self.chance.choice((-1, 1)) * 10 ** (2 * seconds - 1)
        time.sleep(0.5)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="Faults whose name has this in it.")
    parser.add_argument(
        "--tuning-share", type=float, default=0.1, help="Of the faults that can strike either."
    )
    options = parser.parse_args()
    model = ThreadingHTTPServer(("127.0.0.1", 0), Unavailable)
    threading.Thread(target=model.serve_forever, daemon=True).start()
    counts: dict[str, Counter] = defaultdict(Counter)
    with private_domain(), tempfile.TemporaryDirectory() as scratch:
        folder, data = (
            Path(scratch),
            load_profile("bench_arm").model_dump(mode="json", exclude_defaults=True),
        )
        data["safety"]["joint_states"] = ["relayed_states"]
        data["sensors"]["elbow_motor"]["topic"] = "relayed_heat"
        (folder / "arm.yaml").write_text(yaml.safe_dump(data))
        down = {
            "base_url": f"http://127.0.0.1:{model.server_port}/v1",
            "name": "m",
            "api_key": "none",
        }
        (folder / "agent.yaml").write_text(yaml.safe_dump({"model": down}))
        os.environ["META_AGENT_CONFIG"] = str(folder / "agent.yaml")
        clock = {"use_sim_time": True}
        guard = clock | {"profile": folder / "arm.yaml"}
        with running_graph(folder, nodes=("guard", "agent"), guard=guard, agent=clock) as graph:
            run = Run(graph, options.seed, options.tuning_share)
            graph.restart("sim")
            graph.wait_until_ready()
            eventually(graph.robot.state)
            names = [name for name in run.faults if options.only in name]
            for number in range(options.count):
                fault = names[number % len(names)]
                during, problems = run.suffer(fault)
                counts[fault].update([during, *(problem.split(" (")[0] for problem in problems)])
                print(
                    f"{number + 1} {fault} during {during}: {'; '.join(problems) or 'ok'}",
                    flush=True,
                )
    for fault, count in [*counts.items(), ("all", sum(counts.values(), Counter()))]:
        print(f"{fault}: {dict(count)}")
    print(f"{len(run.acknowledged)} trials were acknowledged")
