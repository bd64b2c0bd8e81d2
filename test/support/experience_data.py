"""Seeded records and queries. Words and tags are as unevenly common as in real text."""

import random
from itertools import accumulate, product

from meta_agent_ros.experience.query import Query
from meta_agent_ros.experience.record import Record

NOW = 1.8e9
WORDS = ["肘关节", "振荡", *map("".join, product("bdfgkmnpt", "aiou", "lmnr", "aiou", "kptxz"))]
TAGS = [f"tag{number}" for number in range(60)]
_WORD_ODDS, _TAG_ODDS = (
    list(accumulate(1 / (n + 3) for n in range(len(x)))) for x in (WORDS, TAGS)
)


def _situation(chance):
    return {
        "robot": f"robot{chance.randrange(8)}",
        "workspace": f"/ws{chance.randrange(20)}",
        "task_id": f"task{chance.randrange(30)}",
        "task_type": chance.choice(["tune_pid", "robotics", "campaign", "agentic"]),
        "tags": tuple(chance.choices(TAGS, cum_weights=_TAG_ODDS, k=chance.randrange(4))),
        "config": {
            k: chance.lognormvariate(2, 1.5) for k in ("kp", "ki", "kd")[: chance.choice((0, 3))]
        },
    }


def _text(chance, fewest, most):
    return " ".join(chance.choices(WORDS, cum_weights=_WORD_ODDS, k=chance.randint(fewest, most)))


def random_records(seed, count):
    chance = random.Random(seed)
    return [
        Record(
            id=f"r{seed + number:08}",
            created=NOW - chance.uniform(0, 365 * 86400),
            kind=chance.choice(["trial", "task", "memory"]),
            summary=_text(chance, 5, 15),
            outcome=chance.choice(["success", "success", "failure", "neutral"]),
            author=chance.choices(["measured", "model"], [19, 1])[0],
            scope=chance.choices(["global", "robot", "workspace", "task"], [27, 1, 1, 1])[0],
            **_situation(chance),
        )
        for number in range(count)
    ]


def random_queries(seed, count):
    chance = random.Random(-1 - seed)
    return [Query(text=_text(chance, 2, 10), **_situation(chance)) for _ in range(count)]
