"""A node that asks the agent to tune a joint: python3 tune_from_python.py JOINT [--ros-args …]"""

import sys

import rclpy
from rclpy.action import ActionClient

from meta_agent_ros.action import TunePid


def main() -> int:
    rclpy.init()
    node = rclpy.create_node("tune_from_python")
    client = ActionClient(node, TunePid, "agent/tune_pid")
    if not client.wait_for_server(30):
        sys.exit("the agent is not running")
    goal = TunePid.Goal(joints=[sys.argv[1]])
    sent = client.send_goal_async(goal, lambda update: print(update.feedback.message))
    rclpy.spin_until_future_complete(node, sent)
    ended = sent.result().get_result_async()
    rclpy.spin_until_future_complete(node, ended)
    result = ended.result().result
    print(result.message)
    rclpy.shutdown()
    return 0 if result.success else 1


if __name__ == "__main__":
    sys.exit(main())
