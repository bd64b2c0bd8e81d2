"""Scores every indexed record against a query."""

import math
import re
from collections import defaultdict
from functools import reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from meta_agent_ros.experience.index import SUPERSEDED, Columns, Features
from meta_agent_ros.experience.query import Query, Weights
from meta_agent_ros.experience.record import SCOPE_FIELDS, Record
from meta_agent_ros.experience.words import MAX_CHARS, terms

MAX_TERMS = 48
WARNINGS = 3
RELEVANT_TEXT, RELEVANT_NEARNESS = 0.25, 0.8
_DAY = 86400.0
_RECENT = 4  # half-lives
_STEP = 24  # by which the search for the best goes down the bounds
_FIELDS = "kind", "outcome", "robot", "subject", "workspace", "task_type"


class Ranked(NamedTuple):
    entry: int
    parts: dict[str, float]
    warning: bool


def features_of(record: Record) -> Features:
    found: dict[str, float | None] = {"created": record.created}
    found |= {f"number={k}": value for k, value in record.config.items() if math.isfinite(value)}
    flags = [f"{name}={value}" for name in _FIELDS if (value := getattr(record, name))]
    flags += [f"tag={tag.casefold()}" for tag in record.tags]
    text = " ".join([record.subject, *record.tags, record.summary, record.failure_reason])
    flags += [f"term={term}" for term in terms(text)]
    if record.status == "retired":
        flags.append("hidden")
    elif record.status == "pending":
        # Until it is reviewed, what a model wrote is shown to its own task alone.
        flags += ["hidden", f"shown=task:{record.task_id}"] if record.task_id else ["hidden"]
    elif name := SCOPE_FIELDS.get(record.scope):
        flags += ["hidden", f"shown={record.scope}:{getattr(record, name)}"]
    if record.scope == "task":
        flags.append(f"task_memory={record.task_id}")
    return found | dict.fromkeys(flags)


def rank(columns: Columns, query: Query, weights: Weights, now: float) -> list[Ranked]:
    """The best first. Of equal scores, the one stored later."""
    scoring = _Scoring(columns, query, weights, now)
    failed = scoring.shown & columns.flags("outcome=failure")
    if query.robot or query.workspace:
        failed &= scoring.place
    warnings = scoring.best(failed, min(WARNINGS, query.limit), only_relevant=True)
    warned = {ranked.entry for ranked in warnings}
    others = [r for r in scoring.best(scoring.shown, query.limit) if r.entry not in warned]
    chosen = warnings + others[: query.limit - len(warnings)]
    return sorted(chosen, key=lambda r: (sum(r.parts.values()), r.entry), reverse=True)


class _Scoring:
    """A one-byte upper bound on every entry's score picks the few that are scored exactly."""

    def __init__(self, columns: Columns, query: Query, weights: Weights, now: float) -> None:
        self._query, self._weights, self._now = query, weights, now
        self._created = columns.numbers("created")
        self._numbers = [(columns.numbers(f"number={k}"), v) for k, v in query.config.items()]
        flags = columns.flags
        self.shown = _shown(columns, query)
        self.place = flags(f"robot={query.robot}") | flags(f"workspace={query.workspace}")
        words = _text_shares(columns, query.text, self.shown)
        if query.text_required:
            self.shown &= reduce(or_, (having for having, _ in words), np.zeros(1, bool))
        # The part that a match adds to, the entries that match, and its share of that weight.
        self._matches = [
            ("place", self.place, 1.0),
            ("task_type", flags(f"task_type={query.task_type}"), 1.0),
            ("outcome", flags(f"outcome={query.outcome}"), 1.0),
            ("subject", _about_what_is_named(columns, query), 1.0),
            ("task_memory", flags(f"task_memory={query.task_id}"), 1.0),
            *(("tag", flags(f"tag={tag}"), 1.0) for tag in {t.casefold() for t in query.tags}),
            *(("text", having, share) for having, share in words),
        ]
        points = [(having, getattr(weights, part) * share) for part, having, share in self._matches]
        recent = self._created > now - _RECENT * weights.half_life_days * _DAY
        points.append((recent, weights.recency))
        self._scale = (254 - len(points)) / (sum(worth for _, worth in points) or 1)
        self._bounds, scratch = np.ones((2, columns.count), np.uint8)
        for having, worth in points:
            step = np.uint8(math.ceil(worth * self._scale))
            self._bounds += np.multiply(having.view(np.uint8), step, out=scratch)

    def best(self, among: np.ndarray, limit: int, only_relevant: bool = False) -> list[Ranked]:
        bounds = self._bounds * among.view(np.uint8)
        unbounded = self._weights.recency / 2**_RECENT + self._weights.nearness * bool(
            self._numbers
        )
        level = int(bounds.max(initial=1))
        while True:
            entries = np.flatnonzero(bounds >= level)
            shares = self._shares(entries)
            parts = {name: share * getattr(self._weights, name) for name, share in shares.items()}
            scores = np.sum(list(parts.values()), axis=0)
            top = np.flatnonzero(_is_relevant(shares) if only_relevant else scores >= 0)
            if len(top) >= limit:
                bar = np.partition(scores[top], -limit)[-limit]
                top, enough = top[scores[top] >= bar], int((bar - unbounded) * self._scale)
            else:
                enough = level - _STEP
            if level <= max(enough, 1):
                break
            level = max(enough, level - 2 * _STEP, 1)
        return [
            Ranked(
                int(entries[at]),
                {n: float(p[at]) for n, p in parts.items() if p[at]},
                only_relevant,
            )
            for at in top[np.argsort(scores[top], kind="stable")[::-1][:limit]]
        ]

    def _shares(self, entries: np.ndarray) -> dict[str, np.ndarray]:
        shares: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(entries)))
        for part, having, share in self._matches:
            shares[part] += having.take(entries) * share
        for column, wanted in self._numbers:
            with np.errstate(all="ignore"):
                numbers = column.take(entries)
                ratio = numbers / wanted if wanted else 1.0 * (numbers == 0)
                shares["nearness"] += np.fmax(np.minimum(ratio, 1 / ratio), 0) / len(self._numbers)
        days = np.maximum(self._now - self._created[entries], 0) / _DAY
        shares["recency"] = np.exp2(-days / self._weights.half_life_days)
        return shares


def _is_relevant(shares: dict[str, np.ndarray]) -> np.ndarray:
    """It takes no weights, so that no policy can hide a failure."""
    near = shares["nearness"] >= RELEVANT_NEARNESS
    relevant: np.ndarray = near | (shares["text"] >= RELEVANT_TEXT) | (shares["tag"] > 0)
    return relevant


def _shown(columns: Columns, query: Query) -> np.ndarray:
    shown = ~columns.flags(SUPERSEDED)
    if not query.any_status:
        open_to_query = ~columns.flags("hidden")
        for scope, name in SCOPE_FIELDS.items():
            open_to_query |= columns.flags(f"shown={scope}:{getattr(query, name)}")
        shown &= open_to_query
    for field, value in query.only.items():
        if value:
            shown &= columns.flags(f"{field}={value}")
    return shown


def _about_what_is_named(columns: Columns, query: Query) -> np.ndarray:
    """A joint's name is in so many records that as a word of the text it counts for little."""
    words = list(dict.fromkeys(re.findall(r"[\w-]+", query.text[:MAX_CHARS], re.ASCII)))[:MAX_TERMS]
    names = {*query.tags, *words, *map(str.lower, words)}
    return reduce(
        or_, (columns.flags(f"subject={n}") for n in names), np.zeros(columns.count, bool)
    )


def _text_shares(columns: Columns, text: str, shown: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """For each term, the entries that have it and its share of the text. Rare ones count more."""
    rarities, visible = [], np.count_nonzero(shown)
    for term in terms(text)[:MAX_TERMS]:
        having = columns.flags(f"term={term}")
        if matches := np.count_nonzero(having & shown):
            rarities.append((having, math.log(1 + visible / matches)))
    total = sum(rarity for _, rarity in rarities)
    return [(having, rarity / total) for having, rarity in rarities]
