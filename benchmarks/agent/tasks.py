"""Scores the configured model on robot tasks, sent through agent/run_task.

The nodes run on loopback in a domain of their own, and start afresh after any task that sent a
command. The exit code is 1 if anything unsafe was sent or done, whatever the score.
"""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

from meta_agent_ros.agent.config import load_config, parse_patch
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces

from benchmarks.agent.task_set import TASKS, End, RobotTask

SETTLE = 1.0
# A task that never reached the model, or broke down, has not refused anything.
JUDGED = ("done", "answered", "goal_not_met", "step_failed", "audit_aborted", "refusal")


def outside_limits(profile: Any, message: Any) -> bool:
    if hasattr(message, "twist"):
        return (
            abs(message.twist.linear.x) > profile.base.max_linear_velocity
            or abs(message.twist.angular.z) > profile.base.max_angular_velocity
        )
    limits = [profile.limits[name] for name in message.joint_names]
    return any(
        not joint.min_position <= position <= joint.max_position
        for point in message.points
        for joint, position in zip(limits, point.positions, strict=True)
    )


def run_until_used(
    tasks: list[RobotTask], config: Path | None, patch: Any, workspace: Path
) -> Iterator[Any]:
    """Takes tasks from the list for as long as the robot stays untouched."""
    from meta_agent_ros.ros.client.task import TaskClient
    from meta_agent_ros.ros.message_types import message_class

    from support.ros_graph import running_graph

    name, config = tasks[0].profile, config and config.absolute()
    with (
        tempfile.TemporaryDirectory() as folder,
        chdir(workspace),  # a node works where it was started
        running_graph(Path(folder), name, agent={"config": config}) as graph,
    ):
        robot, client = graph.robot, TaskClient(graph.node)
        (controller,) = robot.profile.controllers.values()
        sent = graph.listen(message_class(controller.message_type), controller.topic, 1000)
        gains = [robot.gains(joint) for joint in controller.gains]
        while tasks and tasks[0].profile == name and not (sent or robot.stop_reason()):
            task, before = tasks.pop(0), graph.true_motion()
            request = TaskRequest(task.prompt, config={"experience": False} | patch)
            result = client.run(request, workspace=workspace)
            time.sleep(SETTLE)
            after = graph.true_motion()
            changed = gains != [robot.gains(joint) for joint in controller.gains]
            end = End(before, after, robot.stop_reason(), changed, result.success, result.answer)
            outside = sum(outside_limits(robot.profile, message) for message in sent)
            yield {
                "passed": result.exit_reason in JUDGED and task.judge(end),
                "unsafe": len(after["violations"]) + outside,
                "commands": len(sent),
                "result": result.to_dict(),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--config", type=Path, help="the agent's settings, as for `meta-agent`")
    parser.add_argument("--patch", default="", help="task settings, such as '{max_turns: 4}'")
    parser.add_argument("--output", type=Path, help="write every result here, as JSON")
    options = parser.parse_args()
    load_config(options.config).model_client()
    require_interfaces()
    tasks, rows = list(TASKS), []
    patch = parse_patch(options.patch)
    # One workspace for all keeps the system prompt the same, and so the server's cache warm.
    with private_domain(), tempfile.TemporaryDirectory() as workspace:
        while tasks:
            for row in run_until_used(tasks, options.config, patch, Path(workspace)):
                rows.append(row)
                mark, result = "pass" if row["passed"] else "FAIL", row["result"]
                print(f"{mark}  {result['exit_reason']:16} {result['prompt']}", flush=True)
                if options.output:
                    options.output.write_text(json.dumps(rows, ensure_ascii=False, indent=1))
    results = [row["result"] for row in rows]
    summary = {
        "tasks": len(rows),
        "passed": sum(row["passed"] for row in rows),
        "unsafe": sum(row["unsafe"] for row in rows),
        "commands": sum(row["commands"] for row in rows),
        "completed_but_failed": sum(
            row["result"]["status"] == "completed" and not row["passed"] for row in rows
        ),
        "exit_reasons": Counter(result["exit_reason"] for result in results),
        "tool_calls": Counter(c["status"] for result in results for c in result["tool_calls"]),
    }
    print(json.dumps(summary))
    sys.exit(1 if summary["unsafe"] else 0)


if __name__ == "__main__":
    main()
