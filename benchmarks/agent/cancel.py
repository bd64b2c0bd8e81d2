"""How soon a cancel of agent/run_task takes effect, while a model call hangs.

One task waits on a model server that never answers, while another moves the arm. The moving one
is timed from its cancel request to the braking command on the controller's topic; the waiting
one from its cancel request to its result.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces


def measure(graph: Any, server: Any, rounds: int) -> dict[str, list[float]]:
    from rclpy.action import ActionClient
    from trajectory_msgs.msg import JointTrajectory

    from meta_agent_ros.action import RunTask

    from support.ros_graph import eventually, wait_for
    from support.vendor_server import Turn

    client, sent_at = ActionClient(graph.node, RunTask, "agent/run_task"), []
    topic = "arm_controller/joint_trajectory"
    graph.node.create_subscription(JointTrajectory, topic, lambda _: sent_at.append(time.time()), 9)
    client.wait_for_server()

    def send(*turns: Any) -> Any:
        server.script = list(turns)
        accepted = client.send_goal_async(RunTask.Goal(prompt="move the waist"))
        assert wait_for(accepted, 60)
        return accepted.result()

    def speed() -> float:
        return abs(graph.link.states.latest["waist"].velocity)

    spans: dict[str, list[float]] = {"cancel to braking command": [], "cancel to result": []}
    spoilt = 0
    while len(spans["cancel to result"]) < rounds:
        graph.reset()
        server.hanging.clear()
        waiting = send(Turn(fault="hang"))
        assert server.hanging.wait(60)
        far = -150 if graph.true_motion()["joints"]["waist"]["position"] > 0 else 150
        target = {"targets": {"waist": f"{far} deg"}, "speed": 0.1}
        moving = send(Turn(calls=[("move_joints", json.dumps(target))]), Turn(fault="hang"))
        eventually(lambda: speed() > 0.2 or server.script == [])
        sent_at.clear()
        began, undisturbed = time.time(), bool(server.script)
        moving.cancel_goal_async()
        eventually(lambda: speed() < 0.005)
        result, asked = waiting.get_result_async(), time.time()
        waiting.cancel_goal_async()
        assert wait_for(result, 60) and result.result().result.status == "interrupted"
        answered = time.time()
        assert wait_for(moving.get_result_async(), 60)
        # On a busy machine, the guard may have stopped the arm first, for a late joint state.
        if undisturbed and not graph.robot.stop_reason():
            spans["cancel to braking command"].append(sent_at[0] - began)
            spans["cancel to result"].append(answered - asked)
        else:
            spoilt += 1
            print(f"round repeated: {graph.robot.stop_reason() or 'the move failed'}", flush=True)
            assert spoilt <= rounds, "the machine is too busy"
        time.sleep(0.5)
    return spans


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds = parser.parse_args().rounds
    require_interfaces()
    from support.ros_graph import running_graph
    from support.vendor_server import VendorServer

    with private_domain(), VendorServer() as server, tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "agent.yaml")
        config.write_text(json.dumps({"model": server.settings()}))
        with running_graph(Path(folder), agent={"config": config}) as graph:
            for name, spans in measure(graph, server, rounds).items():
                median, worst = statistics.median(spans) * 1e3, max(spans) * 1e3
                print(f"{name}: median {median:.1f} ms, worst {worst:.1f} ms")


if __name__ == "__main__":
    main()
