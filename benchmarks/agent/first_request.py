"""Counts the tokens of a task's first request, as it goes over the wire, with every tool available.

    python -m benchmarks.agent.first_request [tokenizer.json ...]

Each file is a model's tokenizer, and needs the package `tokenizers`. Our estimate needs none.
"""

import json
import sys
import tempfile
from pathlib import Path

from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.hardware.profile import HardwareProfile, load_profile
from meta_agent_ros.llm.model import estimate_tokens
from meta_agent_ros.ros.bringup import private_domain
from meta_agent_ros.ros.interfaces import require_interfaces
from meta_agent_ros.sim.robot import SimulatedRobot

from support.scripted_model import make_agent
from support.vendor_server import Turn, VendorServer


def mobile_manipulator():
    arm, base = (load_profile(name).model_dump() for name in ("bench_arm", "turtlebot3_burger"))
    arm |= {"base": base["base"], "controllers": arm["controllers"] | base["controllers"]}
    return SimulatedRobot(HardwareProfile.model_validate(arm))


def first_request(prompt, vendor, graph, mode="auto", **more):
    from benchmarks.agent.everyday_job_set import ALLOWED

    with VendorServer(lambda body: Turn("Done")) as server, tempfile.TemporaryDirectory() as folder:
        (skills := Path(folder, ".meta_agent/skills")).mkdir(parents=True)
        (skills / "park.md").write_text("Park the arm.")
        config = {"model": server.settings(vendor), "allowed": ALLOWED, **more}
        config |= {"search": {"service": "searxng", "url": server.url()}}
        config |= {"mcp_servers": {"datasheets": {"command": "true"}}}
        parts = {"robot": mobile_manipulator(), "graph": graph, "person": lambda *_: None}
        make_agent(Path(folder), config=config, **parts).run(TaskRequest(prompt, mode=mode))
        return server.requests[0]


def main(files):
    require_interfaces()
    import unseen_job_set  # noqa: F401 - it adds to JOBS

    from meta_agent_ros.ros.client.session import ros_session
    from meta_agent_ros.ros.introspection.graph_view import GraphView

    from benchmarks.agent.everyday_job_set import JOBS

    counters = {"our estimate": estimate_tokens}
    for file in files:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(file)
        counters[file] = lambda text, tokenizer=tokenizer: len(tokenizer.encode(text).ids)
    with private_domain(), ros_session() as node:
        graph = GraphView(node)
        whole = first_request("Hello", "compatible", graph, "campaign", first_request_tokens=10**6)
        prompts = [job.prompt for job in JOBS]
        vendors = "compatible", "anthropic", "openai"
        bodies = [first_request(prompt, vendor, graph) for prompt in prompts for vendor in vendors]
    print(f"{len(whole['tools'])} tools; {len(bodies)} requests")
    for name, count in counters.items():
        *sizes, with_all = (count(json.dumps(b, separators=(",", ":"))) for b in [*bodies, whole])
        print(f"{name}: {min(sizes)} to {max(sizes)} tokens; {with_all} with every schema")
    offered = [{each["function"]["name"] for each in body["tools"]} for body in bodies[::3]]
    ready = [job.solution[0][0] in names for job, names in zip(JOBS, offered, strict=True)]
    for group in dict.fromkeys(job.group for job in JOBS):
        own = {job.prompt: has for job, has in zip(JOBS, ready, strict=True) if job.group == group}
        print(f"{group}: the tool needed first is offered for {sum(own.values())} of {len(own)}")
        print(*(f"  {prompt}" for prompt, has in own.items() if not has), sep="\n")


if __name__ == "__main__":
    main(sys.argv[1:])
