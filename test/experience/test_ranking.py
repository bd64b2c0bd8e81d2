import math

import pytest

from meta_agent_ros.experience.query import Query, Weights
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.experience.words import terms
from meta_agent_ros.store.database import Database

from support.experience_data import NOW, random_queries, random_records


@pytest.fixture
def store(tmp_path):
    with Database(tmp_path) as database:
        yield ExperienceStore(database)


def note(store, summary, **fields):
    return store.add(Record(kind="note", summary=summary, **{"created": NOW} | fields))


def found(store, **query):
    return [hit.record.summary for hit in store.retrieve(Query(**query), now=NOW)]


def brute_force(records, words, query, w):
    """The formula of the manual, one record at a time."""
    owner = {"task": "task_id", "workspace": "workspace", "robot": "robot", "global": "kind"}
    shown = [
        r
        for r in records
        if (r.status == "pending" and r.task_id == query.task_id)
        or (
            r.status == "active"
            and getattr(r, owner[r.scope]) == getattr(query, owner[r.scope], r.kind)
        )
    ]
    counts = {term: sum(term in words[r.id] for r in shown) for term in terms(query.text)}
    rarity = {term: math.log(1 + len(shown) / n) for term, n in counts.items() if n}
    scores, failures = {}, []
    for r in shown:
        text = sum(v for term, v in rarity.items() if term in words[r.id]) / (
            sum(rarity.values()) or 1
        )
        ratios = [
            min(v, r.config[k]) / max(v, r.config[k])
            for k, v in query.config.items()
            if k in r.config
        ]
        near, tags = sum(ratios) / (len(query.config) or 1), len(set(r.tags) & set(query.tags))
        place = r.robot == query.robot or r.workspace == query.workspace
        scores[r.id] = (
            w.place * place
            + w.task_type * (r.task_type == query.task_type)
            + w.outcome * (r.outcome == "success")
            + w.tag * tags
            + w.recency * 0.5 ** ((NOW - r.created) / 86400 / w.half_life_days)
            + w.task_memory * (r.scope == "task" and r.task_id == query.task_id)
            + w.text * text
            + w.nearness * near
        )
        if r.outcome == "failure" and place and (text >= 0.25 or near >= 0.8 or tags):
            failures.append(r.id)
    failures = sorted(failures, key=scores.get, reverse=True)[:3]
    others = [i for i in sorted(scores, key=scores.get, reverse=True) if i not in failures]
    return {i: scores[i] for i in failures + others[: query.limit - len(failures)]}


def test_top_results_equal_brute_force_whatever_the_batches_and_edits(store):
    records, at = random_records(0, 2500), 0
    with store.database.transaction():
        for size in [1] * 70 + [1100, 5, 300, 1, 1, 23] + [25] * 40:
            store.merge([(record, None) for record in records[at : at + size]])
            at += size
    for query in random_queries(0, 60):
        store.retrieve(query)  # what it keeps from these must not hide the edits
    with store.database.transaction():
        for number in range(0, len(records), 25):
            change = {"status": "retired"} if number % 2 else {"summary": "bimak 振荡"}
            records[number] = store.revise(records[number].id, **change)
    words = {r.id: set(terms(f"{r.summary} {' '.join(r.tags)}")) for r in records}
    for number, query in enumerate(random_queries(0, 60)):
        weights = Weights(recency=20, half_life_days=90, place=1) if number % 2 else Weights()
        hits = store.retrieve(query, weights, NOW)
        expected = brute_force(records, words, query, weights)
        assert {hit.record.id: hit.score for hit in hits} == pytest.approx(expected, abs=1e-4)
        assert hits == sorted(hits, key=lambda hit: -hit.score)


def test_score_is_explained_by_the_baseline_weights(store):
    about = {
        "robot": "arm",
        "workspace": "/ws",
        "task_type": "tune_pid",
        "task_id": "t",
        "tags": ("a", "b"),
    }
    note(
        store,
        "x",
        outcome="success",
        scope="task",
        created=NOW - 7 * 86400,
        profile_hash="old",
        **about,
    )
    (hit,) = store.retrieve(Query(profile_hash="new", **about), now=NOW)
    assert hit.parts == {
        "place": 10,
        "task_type": 8,
        "outcome": 4,
        "tag": 6,
        "recency": 2,
        "task_memory": 1,
    }
    assert hit.other_profile


def test_words_match_across_inflections_and_inside_chinese_sentences(store):
    note(store, "The elbow oscillated when tuned")
    note(store, "增益过高导致肘关节振荡")
    assert found(store, text="tuning OSCILLATION", text_required=True) == [
        "The elbow oscillated when tuned"
    ]
    assert found(store, text="为什么关节会振荡？", text_required=True) == ["增益过高导致肘关节振荡"]
    assert found(store, text='" OR 1; DROP TABLE *', text_required=True) == []


def test_relevant_failure_surfaces_under_any_weights(store):
    note(store, "elbow shook", outcome="failure", robot="arm", created=0, config={"kp": 100})
    for _ in range(5):
        note(store, "fine", outcome="success", robot="arm")
    hits = store.retrieve(Query(robot="arm", config={"kp": 95}, limit=2), Weights(nearness=0), NOW)
    assert [(hit.record.summary, hit.warning) for hit in hits] == [
        ("fine", False),
        ("elbow shook", True),
    ]


def test_models_words_reach_other_tasks_only_after_review_and_until_retired(store):
    lesson = note(store, "halve kd", author="model", status="active", task_id="one")
    assert found(store, task_id="one") and not found(store, task_id="two") and not store.recent()
    store.revise(lesson.id, status="active")
    assert found(store, task_id="two") == ["halve kd"]
    store.revise(lesson.id, status="retired")
    assert not found(store, task_id="one") and found(store, any_status=True)
    assert [version.status for version in store.revisions(lesson.id)] == ["pending", "active"]
