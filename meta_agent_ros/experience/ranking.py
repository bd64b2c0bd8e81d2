"""Scores every indexed record against a query. docs/experience.md states the formula."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from meta_agent_ros.experience.index import SUPERSEDED, Features, Postings
from meta_agent_ros.experience.query import Query, Weights
from meta_agent_ros.experience.record import SCOPE_FIELDS, Record
from meta_agent_ros.experience.words import terms

MAX_TERMS = 48
WARNINGS = 3
RELEVANT_TEXT, RELEVANT_NEARNESS = 0.25, 0.8
_DAY = 86400.0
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
        flags += ["hidden", *[f"shown=task:{record.task_id}"] * bool(record.task_id)]
    elif name := SCOPE_FIELDS.get(record.scope):
        flags += ["hidden", f"shown={record.scope}:{getattr(record, name)}"]
    if record.scope == "task":
        flags.append(f"task_memory={record.task_id}")
    return found | dict.fromkeys(flags)


def rank(
    read: Callable[[str], Postings], query: Query, weights: Weights, now: float
) -> list[Ranked]:
    """The best first. Of equal scores, the one stored later."""
    created = read("created").numbers
    count = len(created)

    @cache
    def having(*features: str) -> np.ndarray:
        found = np.zeros(count, bool)
        for feature in features:
            found[read(feature).entries] = True
        return found

    shown = ~having(SUPERSEDED)
    if not query.any_status:
        owners = (f"shown={scope}:{getattr(query, name)}" for scope, name in SCOPE_FIELDS.items())
        shown &= ~having("hidden") | having(*owners)
    for name, value in query.only.items():
        shown &= having(f"{name}={value}") if value else True

    tags = np.zeros(count, np.uint8)
    for tag in {tag.casefold() for tag in query.tags}:
        tags[read(f"tag={tag}").entries] += 1
    text, nearness = _text(read, query.text, shown), _nearness(read, query, count)
    place = having(f"robot={query.robot}", f"workspace={query.workspace}")
    shares = {
        "place": place,
        "task_type": having(f"task_type={query.task_type}"),
        "outcome": having(f"outcome={query.outcome}"),
        "tag": tags,
        "task_memory": having(f"task_memory={query.task_id}"),
        "text": text,
        "nearness": nearness,
    }
    if query.text_required:
        shown &= text > 0
    about = (text >= RELEVANT_TEXT) | (nearness >= RELEVANT_NEARNESS) | (tags > 0)
    failed = shown & about & having("outcome=failure")
    if query.robot or query.workspace:
        failed &= place

    rough = np.zeros(count, np.float32)
    for name, share in shares.items():
        rough += share * np.float32(getattr(weights, name))

    def best(among: np.ndarray, limit: int) -> Iterator[tuple[int, dict[str, float]]]:
        entries = _contenders(rough, among, limit, weights.recency)
        age = np.maximum(now - created[entries], 0) / (weights.half_life_days * _DAY)
        exact = {name: share[entries] for name, share in shares.items()}
        exact["recency"] = np.exp2(-age)
        parts = {name: share * np.float64(getattr(weights, name)) for name, share in exact.items()}
        scores = np.sum(list(parts.values()), axis=0)
        leading = _contenders(scores, np.ones(len(scores), bool), limit, 0.0)
        for at in leading[np.lexsort((entries[leading], scores[leading]))[::-1][:limit]]:
            yield int(entries[at]), {n: float(part[at]) for n, part in parts.items() if part[at]}

    warnings = dict(best(failed, min(WARNINGS, query.limit)))
    others = [pair for pair in best(shown, query.limit) if pair[0] not in warnings]
    chosen = [*warnings.items(), *others[: query.limit - len(warnings)]]
    chosen.sort(key=lambda pair: (sum(pair[1].values()), pair[0]), reverse=True)
    return [Ranked(entry, parts, entry in warnings) for entry, parts in chosen]


def _contenders(scores: np.ndarray, among: np.ndarray, limit: int, lead: float) -> np.ndarray:
    """Those that could be in the top `limit`, were each given up to `lead` more."""
    candidates = scores[among]
    if len(candidates) <= limit:
        return np.flatnonzero(among)
    # Any part of them sets a bar that the top must reach, and a small part is quick to sort.
    part = candidates[:: max(len(candidates) // 50_000, 1)]
    bar = float(np.sort(part)[-limit])
    return np.flatnonzero(among & (scores >= bar - lead - 1e-5 * abs(bar)))


def _text(read: Callable[[str], Postings], text: str, shown: np.ndarray) -> np.ndarray:
    """The share of the text's terms that a record has, rare terms counting for more."""
    share, total, visible = np.zeros(len(shown), np.float32), 0.0, np.count_nonzero(shown)
    for term in terms(text)[:MAX_TERMS]:
        entries = read(f"term={term}").entries
        if matches := np.count_nonzero(shown[entries]):
            rarity = math.log(1 + visible / matches)
            np.add.at(share, entries, np.float32(rarity))
            total += rarity
    share /= total or 1.0
    return share


def _nearness(read: Callable[[str], Postings], query: Query, count: int) -> np.ndarray:
    """The mean, over the query's numbers, of the smaller over the larger."""
    near = np.zeros(count, np.float32)
    for name, wanted in query.config.items():
        entries, numbers = read(f"number={name}")
        with np.errstate(all="ignore"):
            ratio = (numbers / wanted if wanted else numbers == 0).astype(np.float32)
            ratio = np.maximum(np.minimum(ratio, 1 / ratio), 0)
        np.add.at(near, entries, ratio)
    near /= len(query.config) or 1
    return near
