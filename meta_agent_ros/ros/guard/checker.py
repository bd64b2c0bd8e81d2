"""The checker process: it unpacks and judges trajectories, and runs the users' hooks."""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.guard.judge import Judge
from meta_agent_ros.hardware.motion.outcome import GUARD_DIED
from meta_agent_ros.ros.control_types import planning_scene_classes
from meta_agent_ros.ros.guard import messages
from meta_agent_ros.ros.guard.actions import MotionActions
from meta_agent_ros.ros.guard.child import Parent
from meta_agent_ros.ros.guard.remote import RemoteGuard
from meta_agent_ros.ros.guard.rpc import Handlers
from meta_agent_ros.ros.guard.services import serve_validation
from meta_agent_ros.ros.guard.standard_actions import serve_standard_actions
from meta_agent_ros.ros.guard.topics import subscribe_to_trajectories
from meta_agent_ros.ros.runtime import spinning
from meta_agent_ros.validation.hooks import Action, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding, Verdict

_NICENESS = 5  # on a busy machine, a brake comes before a check
_LAST_RESULTS = 0.2  # seconds in which they go out, before the process ends


class _OneAtATime(HookChain):
    """Users' hooks need not be safe for threads."""

    _lock = threading.Lock()

    def run(self, *arguments: Any, **options: Any) -> Verdict:
        if not self.select(arguments[0], arguments[1].kind):
            return Verdict()
        with self._lock:
            return super().run(*arguments, **options)


def serve(parent: Parent, node: Any, hooks: HookChain) -> None:
    profile, opened = parent.setup.profile, threading.Event()
    judge = Judge(profile, hooks)
    guard = RemoteGuard(parent.rpc, judge, parent.setup.shadow)
    scene = None
    if profile.collision and profile.collision.planning_scene:
        from meta_agent_ros.ros.guard.planning_scene import SceneFollower

        scene = SceneFollower(profile, guard)
    # Beside the judging thread, so that a long check does not starve a stream.
    hook_runner = ThreadPoolExecutor(1, "hooks")

    def ask_hooks(kind: str, name: str, inputs: Mapping[str, Any]) -> Verdict:
        return judge.ask_hooks(kind, name, **inputs)

    def review(controller: str, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> Verdict:
        return hooks.run(Stage.AFTER, Action("trajectory", controller, inputs, outputs, profile))

    def on_spinning_thread(job: Callable[..., None], *arguments: Any) -> None:
        node.executor.create_task(partial(job, *arguments))

    uses = {
        "stream": (Stage.BEFORE, "stream"),
        "gains": (Stage.BEFORE, "gains"),
        "review": (Stage.AFTER, "trajectory"),
    }
    parent.on_end = opened.set
    handlers: Handlers = {
        messages.Open: opened.set,
        messages.Progress: partial(on_spinning_thread, guard.take_progress),
        messages.AskHooks: lambda *action: hook_runner.submit(ask_hooks, *action),
        messages.Review: lambda *action: hook_runner.submit(review, *action),
    }
    gc.freeze()
    parent.serve(handlers, {use for use, wanted in uses.items() if hooks.select(*wanted)})
    # A client that finds these takes the guard to be ready for it.
    opened.wait()
    subscribe_to_trajectories(node, profile, guard)
    serve_standard_actions(node, profile, guard, MotionActions(node, guard))
    serve_validation(node, guard)
    if scene:
        scene.start(node)
    if judge.body:
        from meta_agent_ros.ros.guard.markers import Markers

        guard.draw = Markers(node, profile, judge.body, guard.offload).note
    with spinning(node):
        parent.has_ended.wait()
        on_spinning_thread(guard.end_runs, GUARD_DIED)
        time.sleep(_LAST_RESULTS * parent.has_died)


def main() -> None:
    os.nice(_NICENESS)
    parent = Parent()
    try:
        hooks = _OneAtATime.installed()
        if (collision := parent.setup.profile.collision) and collision.planning_scene:
            planning_scene_classes()
    except InputError as error:
        parent.serve({}, Verdict((Finding(str(error)),)))
        parent.has_ended.wait()
        return
    with parent.node("checker", use_sim_time=False) as node:
        serve(parent, node, hooks)
    sys.stdout.flush()
    os._exit(0)  # a hook may never return


if __name__ == "__main__":
    main()
