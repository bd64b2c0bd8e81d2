"""Where a task gets experience from, and leaves its own. ExperienceStore is one such source."""

from collections.abc import Sequence
from typing import Protocol

from meta_agent_ros.experience.query import Hit, Query, Weights
from meta_agent_ros.experience.record import Record


class ExperienceSource(Protocol):
    def retrieve(self, query: Query, weights: Weights, /) -> Sequence[Hit]:
        """The most relevant first."""

    def add(self, record: Record, /) -> object: ...
