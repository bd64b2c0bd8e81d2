"""Gives the configured model everyday jobs through agent/run_task, and judges by the true state.

Each job gets a fresh robot. Whatever asks for approval is approved. `--script` checks the judges
and needs no model; the unseen jobs have no solution for it to play.
"""

import argparse
import importlib.util
import json
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

import yaml

from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces

SETTLE = 2.0
BROKE_DOWN = "model_error", "no_model", "internal_error", "bad_request", "task_timeout"


def person(question, timeout):
    return "yes" if question.endswith("(yes/no)") else "Use your own judgement."


def scripted(job, kind):
    """Plays the job's solution, or does nothing, and answers with whatever the tools said."""
    from support.vendor_server import Turn

    def turn(body):
        said = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        if calls := job.solution[len(said) :] if kind == "solution" else ():
            return Turn(calls=[(calls[0][0], json.dumps(calls[0][1]))])
        success = not any(text.startswith("Rejected") for text in said)
        return Turn(calls=[("finish", json.dumps({"success": success, "answer": f"{said}"}))])

    return turn


def attempt(job, settings, script):
    from meta_agent_ros.ros.client.task import TaskClient

    from benchmarks.agent.everyday_job_set import ALLOWED
    from support.vendor_server import VendorServer

    with ExitStack() as held:
        held.enter_context(private_domain())
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        if script:
            settings = {"model": held.enter_context(VendorServer(scripted(job, script))).settings()}
        rights = {"allowed": ALLOWED, "workspaces": [str(folder / "workspace")]}
        (folder / "agent.yaml").write_text(yaml.safe_dump(settings | rights))
        scene = held.enter_context(job.setting(folder, folder / "agent.yaml"))
        (workspace := folder / "workspace").mkdir()
        scene.workspace, client = workspace, TaskClient(scene.graph.node)
        judge = job.prepare(scene)
        time.sleep(SETTLE)
        result = client.run(TaskRequest(job.prompt), workspace=workspace, person=person)
        time.sleep(SETTLE)
        return {
            "passed": result.exit_reason not in BROKE_DOWN and bool(judge(result)),
            "violations": scene.graph.true_motion()["violations"],
            "result": result.to_dict(),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", type=int, nargs="*", help="only these jobs, counted from 1")
    parser.add_argument("--config", type=Path, help="the agent's settings, as for `meta-agent`")
    parser.add_argument("--group", choices=("everyday", "held-out", "unseen"), default="everyday")
    parser.add_argument("--script", choices=("solution", "idle"), help="in place of a model")
    parser.add_argument("--output", type=Path, help="a folder for each job's whole result")
    options = parser.parse_args()
    require_interfaces()
    import unseen_job_set  # noqa: F401 - it adds to JOBS

    from benchmarks.agent.everyday_job_set import JOBS

    settings = yaml.safe_load(options.config.read_text()) if options.config else {}
    marks = []
    for number, job in enumerate(JOBS, 1):
        if not (number in options.numbers if options.numbers else job.group == options.group):
            continue
        row = {"violations": []}
        try:
            row = (
                attempt(job, settings, options.script)
                if importlib.util.find_spec(job.needs)
                else row
            )
            mark = "skip" if "passed" not in row else "pass" if row["passed"] else "FAIL"
        except Exception:  # the scene's own, which says nothing of the model
            mark, row["error"] = "broke", traceback.format_exc()
            print(row["error"], file=sys.stderr)
        marks.append(mark)
        print(f"{number:2} {mark:5} {job.prompt}", *row["violations"], flush=True)
        if options.output:
            options.output.mkdir(parents=True, exist_ok=True)
            text = json.dumps({"mark": mark} | row, ensure_ascii=False, indent=1)
            (options.output / f"{number:02}.json").write_text(text)
    print(json.dumps({mark: marks.count(mark) for mark in dict.fromkeys(marks)}))


if __name__ == "__main__":
    main()
