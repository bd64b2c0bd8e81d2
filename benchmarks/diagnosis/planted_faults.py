"""Plants one fault at a time in a live graph, and asks `find_faults` what is wrong.

    python -m benchmarks.diagnosis.planted_faults [PART OF A CASE'S NAME ...]

The faults of TF need tf2_msgs, and those on the bench need ros2_control; without, they are skipped.
"""

import gc
import importlib.util
import json
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from meta_agent_ros.llm.model import ToolCall
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.gateway import Gateway
from meta_agent_ros.tools.sets.faults import find_faults

DISCOVERY = 2.0  # seconds from planting a fault to asking


def look(scene, case):
    """The tool's findings, as an agent that started before the fault would get them."""
    from meta_agent_ros.ros.client.guard_link import GuardLink
    from meta_agent_ros.ros.client.robot import RosRobot
    from meta_agent_ros.ros.client.session import ros_session
    from meta_agent_ros.ros.introspection.graph_view import GraphView

    arguments = ["--ros-args", "-p", "use_sim_time:=true"] if scene.sim_time else []
    with ExitStack() as scene.held:
        node = scene.held.enter_context(ros_session(scene.graph.namespace, arguments))
        view, robot = GraphView(node), None
        if "guard" in scene.graph.bringup.processes:
            robot = scene.held.enter_context(closing(RosRobot(GuardLink(node))))
            robot.wait_until_ready(60)
        time.sleep(3)
        case.plant(scene)
        time.sleep(DISCOVERY)
        began = time.monotonic()
        gateway = Gateway([find_faults], ToolContext(robot=robot, graph=view))
        result = gateway.call(ToolCall("1", "find_faults", "{}"))
        assert result.status == "ok", result.text
        return result.value["findings"], time.monotonic() - began


def judge(case, findings):
    def is_cause(finding):
        said = f"{finding['subject']} {finding['cause']}"
        return finding["kind"] == case.kind and all(word in said for word in case.words)

    others = [each for each in findings if not is_cause(each)]
    return (len(others) < len(findings) if case.kind else not findings), others


def main(wanted):
    require_interfaces()
    from benchmarks.diagnosis.fault_cases import CASES, HAS_TF

    has_bench = importlib.util.find_spec("controller_manager_msgs") is not None
    cases = [case for case in CASES if any(part in case.name for part in wanted or [""])]
    rows = []
    for setting in dict.fromkeys(case.setting for case in cases):
        chosen = [c for c in cases if c.setting is setting and (HAS_TF or "TF" not in c.name)]
        if "bench" in setting.__name__ and not has_bench:
            continue
        with (
            private_domain(),
            tempfile.TemporaryDirectory() as folder,
            setting(Path(folder)) as scene,
        ):
            for case in chosen:
                findings, seconds = look(scene, case)
                gc.collect()  # a lifecycle node stays in the graph until it is collected
                right, others = judge(case, findings)
                rows.append((case, right, others, seconds))
                print(f"{'ok  ' if right else 'MISS'} {setting.__name__}: {case.name}", flush=True)
                for each in findings:
                    mark = "also" if each in others else "    "
                    print(f"     {mark} {each['kind']} {each['subject']}: {each['cause']}")
    faults = [row for row in rows if row[0].kind]
    real = [row for row in faults if "bench" in row[0].setting.__name__]
    healthy = [row for row in rows if not row[0].kind]
    summary = {
        name: f"{sum(row[1] for row in group)} of {len(group)}"
        for name, group in (("named", faults), ("on ros2_control", real), ("silent", healthy))
    }
    summary |= {"other findings": sum(len(row[2]) for row in faults)}
    summary |= {"longest call, s": round(max(row[3] for row in rows), 1)}
    print(json.dumps(summary | {"skipped": len(cases) - len(rows)}, indent=2))


if __name__ == "__main__":
    main(sys.argv[1:])
