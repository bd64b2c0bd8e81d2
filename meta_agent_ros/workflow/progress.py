"""How far a workspace has come through its workflow. That is kept in the store, out of reach."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.redaction import redact
from meta_agent_ros.store.database import Database
from meta_agent_ros.workflow.definition import FILE, Gate, Phase, load_workflow

RunCommand = Callable[[str, float], tuple[bool, str]]
"""Runs a gate's command with a timeout. Returns whether it succeeded, and its output."""

_MIGRATIONS = [
    (
        """CREATE TABLE workflow_phases (
            workspace TEXT NOT NULL, workflow TEXT NOT NULL, phase TEXT NOT NULL,
            entered REAL NOT NULL, PRIMARY KEY (workspace, workflow)
        )""",
        """CREATE TABLE workflow_gates (
            workspace TEXT NOT NULL, workflow TEXT NOT NULL, phase TEXT NOT NULL,
            gate TEXT NOT NULL, hash TEXT NOT NULL, time REAL NOT NULL, passed INTEGER NOT NULL,
            proof TEXT NOT NULL
        )""",
    )
]


class GateError(MetaAgentError):
    """A gate is not passed."""


class WorkflowProgress:
    def __init__(self, database: Database, workspace: Path) -> None:
        database.migrate("workflow", _MIGRATIONS)
        self.workflow = load_workflow(workspace)
        self._database = database
        self._key = str(workspace.resolve()), self.workflow.name
        if not self._row():
            first = (*self._key, self.workflow.phases[0].name, time.time())
            database.query("INSERT OR IGNORE INTO workflow_phases VALUES (?, ?, ?, ?)", first)

    @property
    def phase(self) -> Phase:
        name = self._row()["phase"]
        if found := next((each for each in self.workflow.phases if each.name == name), None):
            return found
        raise InputError(f"{FILE} no longer has the phase {name}: run `meta-agent workflow reset`")

    def status(self) -> dict[str, Any]:
        phase = self.phase
        gates = [
            {"name": gate.name, gate.kind: gate.demand, "passed": self._proof(phase, gate) or False}
            for gate in phase.gates
        ]
        rules = phase.model_dump(exclude={"name", "gates"}, exclude_defaults=True)
        return {"workflow": self.workflow.name, "phase": phase.name, **rules, "gates": gates}

    def complete(
        self, name: str, run: RunCommand, approve: Callable[[str], bool], evidence: str = ""
    ) -> None:
        """Raises GateError unless the command, the record or the person says yes."""
        phase = self.phase
        gate = next((each for each in phase.gates if each.name == name), None)
        if gate is None:
            names = ", ".join(each.name for each in phase.gates) or "none"
            raise InputError(f"phase {phase.name} has no gate {name[:64]!r}; its gates: {names}")
        if gate.kind == "evidence":
            self._note(phase, gate, True, self._evidence(gate, evidence))
        elif gate.kind == "command":
            self._run(phase, gate, run)
        elif approve(f"Gate {gate.name} of phase {phase.name}: {gate.approval}"):
            self._note(phase, gate, True, "a person approved")
        else:
            raise GateError(f"gate {gate.name} needs a person's approval, and nobody approved")

    def advance(self, run: RunCommand) -> Phase:
        """Commands are run afresh, since the code may have changed after they passed."""
        phase, phases = self.phase, self.workflow.phases
        if phase == phases[-1]:
            raise GateError(f"{phase.name} is the last phase")
        commands = [gate for gate in phase.gates if gate.kind == "command"]
        if left := [g.name for g in phase.gates if g not in commands and not self._proof(phase, g)]:
            raise GateError(f"phase {phase.name} has open gates: {', '.join(left)}")
        for gate in commands:
            self._run(phase, gate, run)
        with self._database.transaction():
            if self.phase != phase:
                raise GateError(f"the phase changed meanwhile, to {self.phase.name}")
            self._enter(phases[phases.index(phase) + 1])
        return self.phase

    def reset(self) -> None:
        self._enter(self.workflow.phases[0])

    def _enter(self, phase: Phase) -> None:
        self._database.query(
            "REPLACE INTO workflow_phases VALUES (?, ?, ?, ?)",
            (*self._key, phase.name, time.time()),
        )

    def _run(self, phase: Phase, gate: Gate, run: RunCommand) -> None:
        passed, output = run(gate.command, gate.timeout)
        self._note(phase, gate, passed, "the command succeeded" if passed else output[-2000:])
        if not passed:
            raise GateError(f"gate {gate.name}: `{gate.command}` failed:\n{output[-2000:]}")

    def _evidence(self, gate: Gate, record_id: str) -> str:
        store, workspace = ProvenanceStore(self._database), self._key[0]
        latest = (r for t in gate.evidence for r in store.recent(tool=t, workspace=workspace))
        for record in [store.get(record_id)] if record_id else latest:
            fits = record.tool in gate.evidence and record.workspace == workspace
            if fits and record.status == "ok" and record.created >= self._row()["entered"]:
                return record.id
        raise GateError(
            f"gate {gate.name} needs a successful call of {gate.demand}, made in this workspace"
            " since the phase began"
        )

    def _proof(self, phase: Phase, gate: Gate) -> str:
        rows = self._database.query(
            "SELECT passed, proof FROM workflow_gates WHERE time >= ?"
            " AND (workspace, workflow, phase, gate, hash) = (?, ?, ?, ?, ?)"
            " ORDER BY rowid DESC LIMIT 1",
            (self._row()["entered"], *self._key, phase.name, gate.name, gate.hash),
        )
        return str(rows[0]["proof"]) if rows and rows[0]["passed"] else ""

    def _note(self, phase: Phase, gate: Gate, passed: bool, proof: str) -> None:
        row = (*self._key, phase.name, gate.name, gate.hash, time.time(), passed, redact(proof))
        self._database.query("INSERT INTO workflow_gates VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def _row(self) -> dict[str, Any]:
        sql = "SELECT phase, entered FROM workflow_phases WHERE (workspace, workflow) = (?, ?)"
        return next(map(dict, self._database.query(sql, self._key)), {})
