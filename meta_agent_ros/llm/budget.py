"""Counts what models use. A task and its sub-agents draw on the same budget."""

import threading
from collections import Counter

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.llm.model import Usage


class BudgetError(MetaAgentError):
    def __init__(self, setting: str, message: str) -> None:
        super().__init__(message)
        self.setting = setting  # the one to raise in order to go on


class Budget:
    """Whatever is spent here is also spent from `parent`, whose limits hold too."""

    def __init__(
        self, max_turns: int, max_cost: float | None = None, parent: "Budget | None" = None
    ) -> None:
        self.max_turns = max_turns
        self.max_cost = max_cost
        self.turns = 0
        self.cost = 0.0
        self.unpriced = False  # some call's cost is unknown
        self.tokens: Counter[str] = Counter()
        self._chain: tuple[Budget, ...] = (self, *(parent._chain if parent else ()))
        self._lock: threading.Lock = parent._lock if parent else threading.Lock()

    def take_turn(self) -> None:
        """Count a model call that is about to be made, or raise BudgetError."""
        with self._lock:
            for budget in self._chain:
                budget._check()
            for budget in self._chain:
                budget.turns += 1

    def spend(self, usage: Usage, cost: float | None, turns: int = 0) -> None:
        kinds = ("input", "output", "cache_read", "cache_write")
        with self._lock:
            for budget in self._chain:
                budget.turns += turns
                budget.cost += cost or 0.0
                budget.unpriced |= cost is None
                budget.tokens.update({kind: getattr(usage, kind) for kind in kinds})

    def _check(self) -> None:
        if self.turns >= self.max_turns:
            raise BudgetError("max_turns", f"all {self.max_turns} turns are used")
        if self.max_cost is not None and self.unpriced:
            raise BudgetError(
                "max_cost", "max_cost is set, but the model has no price: add one under `models`"
            )
        if self.max_cost is not None and self.cost >= self.max_cost:
            raise BudgetError("max_cost", f"${self.cost:.4f} is spent, of ${self.max_cost:g}")
