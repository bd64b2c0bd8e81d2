"""Splits English and Chinese text into the terms that full-text relevance counts.

Stored indexes hold these terms, so a change here needs a migration that rebuilds them.
"""

import re
import unicodedata
from functools import lru_cache

import snowballstemmer

MAX_CHARS = 4000
_HAN = "\u3400-\u9fff"
_RUNS = re.compile(rf"([{_HAN}]+)|([^\W_{_HAN}]{{2,40}})")
_COMMON = frozenset(
    "an and are as at be but by for from in is it its of on or that the this to was with".split()  # noqa: SIM905
)


def terms(text: str) -> list[str]:
    """Each once, in order. Chinese has no spaces, so it is taken as overlapping pairs."""
    found: list[str] = []
    for han, word in _RUNS.findall(unicodedata.normalize("NFKC", text[:MAX_CHARS]).casefold()):
        if han:
            found += (han[at : at + 2] for at in range(max(len(han) - 1, 1)))
        elif word not in _COMMON:
            found.append(_stem(word))
    return list(dict.fromkeys(found))


@lru_cache(20_000)
def _stem(word: str) -> str:
    # Porter's is the one algorithm that the library will never revise.
    return str(snowballstemmer.stemmer("porter").stemWord(word))
