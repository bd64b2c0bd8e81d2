"""Calls tools as a model does: through a real task, and its gateway."""

import json

import git
import pytest

from meta_agent_ros.agent.config import AgentConfig
from meta_agent_ros.agent.runtime import Agent
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.jobs.sandbox import sandbox_obstacle
from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.store.database import Database
from meta_agent_ros.validation.hooks import HookChain

from support.scripted_model import ScriptedModel, call, finish

needs_sandbox = pytest.mark.skipif(bool(sandbox_obstacle()), reason=sandbox_obstacle())


class Bench:
    """`folder` holds the workspace, and beside it the store. `parts` go to each Agent."""

    def __init__(self, folder, data="data", **parts):
        self.workspace = folder / "workspace"
        self.workspace.mkdir(exist_ok=True)
        self.database = Database(folder / data)
        self.provenance = ProvenanceStore(self.database)
        self.parts = {"store": ExperienceStore(self.database), "hooks": HookChain(), **parts}

    def configure(self, **settings):
        self.parts["config"] = AgentConfig(**settings)

    def agent(self, model):
        return Agent(model=model, workspace=self.workspace, **self.parts)

    def run(self, *turns):
        return self.agent(ScriptedModel(*turns, finish())).run("go")

    def __call__(self, tool, /, **arguments):
        (record,) = self.run(call(tool, **arguments)).tool_calls
        return record

    def value(self, tool, /, **arguments):
        record = self(tool, **arguments)
        assert record.status == "ok", record.output
        return json.loads(record.output)

    def text(self, tool, /, **arguments):
        record = self(tool, **arguments)
        assert record.status == "ok", record.output
        return record.output.split("\n[provenance")[0]

    def put(self, name, content):
        path = self.workspace / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def commit(self, **files):
        """Makes the workspace a git repository if it is not one."""
        repo = git.Repo.init(self.workspace)
        repo.index.add([str(self.put(name, text)) for name, text in files.items()])
        repo.index.commit("the user's", skip_hooks=True)
        return repo


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)
