"""How long the runtime takes for one turn, with a model and tools that take no time.

A turn is one model reply and its tool call, through the gateway and the journal on disk.
A traced call also leaves provenance. Every shipped tool is on offer.
"""

import argparse
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from meta_agent_ros.agent.config import AgentConfig
from meta_agent_ros.agent.runtime import Agent
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.llm.model import Message, Reply, Request, ToolCall
from meta_agent_ros.store.database import Database
from meta_agent_ros.tools.tool import tool


class InstantModel:
    input_limit = 10**9

    def __init__(self, turns: int) -> None:
        self.turns = turns
        self.times: list[float] = []
        self.cpu: list[float] = []

    def complete(self, request: Request) -> Reply:
        self.times.append(time.perf_counter())
        self.cpu.append(time.process_time())
        if len(self.times) > self.turns:
            return Reply(Message("assistant", "done"))
        call = ToolCall(str(len(self.times)), "echo", '{"text": "0123456789"}')
        return Reply(Message("assistant", calls=(call,)))


def echo(text: str) -> str:
    return text * 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1000)
    turns = parser.parse_args().turns
    kinds = {"read": ("read_only", False), "action": ("low", False), "traced action": ("low", True)}
    for kind, (risk, traced) in kinds.items():
        with tempfile.TemporaryDirectory() as folder:
            model = InstantModel(turns)
            agent = Agent(
                config=AgentConfig(max_turns=turns + 1),
                model=model,
                tools=[tool(risk=risk, traced=traced)(echo)],
                store=ExperienceStore(Database(Path(folder))),
            )
            result = agent.run("echo")
        cpu = (model.cpu[-1] - model.cpu[0]) / turns * 1e3
        assert result.success and len(result.tool_calls) == turns
        spans = [(after - before) * 1e3 for before, after in pairwise(model.times)]
        p95 = statistics.quantiles(spans, n=20)[-1]
        print(
            f"{kind}: median {statistics.median(spans):.2f} ms, p95 {p95:.2f} ms, CPU {cpu:.2f} ms"
        )


if __name__ == "__main__":
    main()
