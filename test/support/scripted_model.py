"""A model that plays a script, and a quick way to put it in an agent."""

import json
import uuid

from meta_agent_ros.agent.config import AgentConfig
from meta_agent_ros.agent.runtime import Agent
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.llm.model import Message, Reply, ToolCall, Usage
from meta_agent_ros.store.database import Database
from meta_agent_ros.validation.hooks import HookChain


def call(name, /, **arguments):
    return ToolCall(f"call_{uuid.uuid4().hex[:8]}", name, json.dumps(arguments))


def finish(answer="done", success=True):
    return call("finish", success=success, answer=answer)


def step(name, *tools, after=()):
    return {"id": name, "goal": f"do {name}", "tools": tools, "depends_on": after}


def plan(*steps, **more):
    return call("submit_plan", steps=steps, **more)


def review(action, *steps):
    return call("submit_review", assessment=f"I would {action}", action=action, steps=steps)


class ScriptedModel:
    """Each turn is text, a call, a list of calls, an error, or a function of the request."""

    input_limit = 100_000

    def __init__(self, *turns, then=None, cost=0.01):
        self.turns, self.then, self.cost, self.requests = list(turns), then, cost, []

    def complete(self, request):
        self.requests.append(request)
        turn = self.turns.pop(0) if self.turns or self.then is None else self.then
        turn = turn(request) if callable(turn) else turn
        if isinstance(turn, Exception):
            raise turn
        if isinstance(turn, str):
            message = Message("assistant", turn)
        else:
            message = Message("assistant", calls=tuple(turn) if isinstance(turn, list) else (turn,))
        return Reply(message, usage=Usage(100, 10), model="scripted", cost=self.cost)


def make_agent(folder, model=None, config=None, **parts):
    store = ExperienceStore(Database(folder / "data"))
    parts.setdefault("hooks", HookChain())  # looking for installed ones is slow
    return Agent(
        config=AgentConfig(**config or {}), model=model, store=store, workspace=folder, **parts
    )
