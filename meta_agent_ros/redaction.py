"""Removes what looks like a key from text that goes to a model, a record or a report."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from typing import Any

MARK = "[secret removed]"
_SHORTEST = 6
_SHORTEST_VARIABLE = 12  # a shorter value, such as "password", would be found in any prose

_NAME = (
    r"(?:pass(?:word|wd|phrase)|psk|secret|token|credentials?|\b_?auth"
    r"|(?:api|access|private|secret|license|account|client)[_-]?key(?:[_-]id|-data)?)"
)
_NAMED = re.compile(rf"{_NAME}$", re.IGNORECASE)
_SECRET_NAME = re.compile(rf"(?:{_NAME}|_key)$", re.IGNORECASE)
_QUOTED = r"""["']([^\s"'$<{\[][^"'\n]{4,500}?[^\s"']) ?["']"""
_OTHER_FIELDS = r"""(?:[\s,]+\w+ *= *(?:"[^"\n]{0,300}"|'[^'\n]{0,300}')){0,3}?[\s,]+"""


def _random(least: int) -> str:
    """Where a name or a word could stand too: letters and digits mixed, or a long run."""
    looks_random = r"(?=[a-z0-9+/=-]{0,18}(?:[a-z]\d|\d[a-z])|[a-z]{18})"
    return rf"{looks_random}([a-z0-9][a-z0-9+/=!@#%*-]{{{least - 1},500}})(?![\w(]|\.\w)"


# Kingfisher knows the formats of vendors' keys. These rules cover what has no format, and is known
# by its name or place. They are matched against lower-case text, and group 1 is the secret.
_RULES = [
    re.compile(rule.encode(), re.MULTILINE)
    for rule in (
        rf"""{_NAME} ?["']? *(?::|=|:=) *{_QUOTED}""",
        # Launch files give the name as one field, and the value as another.
        rf"""{_NAME} ?["']{_OTHER_FIELDS}(?:default(?:_value)?|value) *= *{_QUOTED}""",
        rf"""<\w+ +(?:default|value)= ?{_QUOTED}\s+name= ?["'][\w.-]{{0,100}}{_NAME} ?["']""",
        rf"""name: *["']?[\w.-]{{0,100}}{_NAME}["']?,?\s+(?:description:.{{0,300}}\s+)?"""
        r"""(?:default|value): *["']?([^\s"'$<{\[,}]{6,500})""",
        # The next argument, as of a command or of SetEnvironmentVariable; and in a sentence.
        rf"""{_NAME}(?: ?["'],\s*["']| is:? +["']?){_random(6)}""",
        rf"""--[\w-]{{0,50}}{_NAME} +["']?{_random(6)}""",
        # These names also stand for other things.
        rf"""(?<![a-z])(?:pass|pwd) ?["']? *[:=] *["']?{_random(8)}""",
        rf"""(?<![a-z])key ?["']? *[:=] *["']?{_random(20)}""",
        # Unquoted, it may be a variable in code, so it needs a digit or a line to itself.
        rf"""{_NAME} *(?::=|:|=) *(?=[^\s"'(]{{0,500}}\d)"""
        r"(?!(?:[\d.e+-]{1,7}|0x[\da-f]{1,8})(?![\w-]))"
        r"""([^\s"'$<{\[(,;&\\]{6,500})(?=$|[\s"',;&])""",
        r"(?:pass(?:word|wd|phrase)|psk)(?:: +|=)(?![a-z]*(?:pass|secret|str))([a-z-]{8,}) *\r?$",
        r"""<password>([^<\s"]{6,500})</""",
        r"""authorization ?["']?[:=] *["']?(?:bearer|basic|token) +([\w.~+/=-]{12,})""",
        r"""://[^\s/:@"'$]{0,200}:([^\s/@"'${\[]{3,500})@""",
        r"""https?://([\w-]{16,500})@""",
        # A part of a private key, which Kingfisher only knows whole.
        r"private key(?: block)?-----\s+((?:(?:\d+\t)?[a-z0-9+/=]{4,} *\r?(?:\n|$))+)",
    )
]
_CLUES = (b"pass", b"pwd", b"psk", b"secret", b"token", b"credential", b"auth", b"key", b"://")
_VARIABLE = re.compile(rb"[A-Z]+(_[A-Z]+)+")  # says where a key is, and is none
_ESCAPE = re.compile(rb'\\[\\nrt"]|\x00')
_UNESCAPED = {b"\\n": b" \n", b"\\r": b"  ", b"\\t": b" \t", b'\\"': b' "', b"\0": b" "}
_LOADING = threading.Lock()


def redact(text: str) -> str:
    """The text with `MARK` for each secret. It keeps its lines."""
    if len(text) < _SHORTEST:
        return text
    content = text.encode(errors="surrogatepass")
    spans = secret_spans(content)
    return masked(content, spans).decode(errors="surrogatepass") if spans else text


def redact_data(value: Any, name: str = "") -> Any:
    """JSON data with every text redacted. `name` is the key that the value stands under."""
    if isinstance(value, str):
        named = len(value) >= _SHORTEST and _NAMED.search(name)
        return MARK if named and secret_spans(_assignment(name, value)) else redact(value)
    if isinstance(value, Mapping):
        return {redact_data(key): redact_data(item, str(key)) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_data(item) for item in value]
    return tuple(map(redact_data, value)) if isinstance(value, tuple) else value


def secret_spans(content: bytes) -> list[tuple[int, int]]:
    """Where the secrets start and end, in order and without overlaps."""
    # Escapes of JSON become white space of the same length, so that rules match inside it too.
    plain = _ESCAPE.sub(lambda match: _UNESCAPED.get(match[0], match[0]), content)
    spans: list[tuple[int, int]] = []
    for start, end in sorted(_found(plain)):
        end = start + len(plain[start:end].rstrip())
        if MARK.encode() in plain[start:end] or _VARIABLE.fullmatch(plain, start, end):
            continue
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


def masked(content: bytes, spans: list[tuple[int, int]]) -> bytes:
    parts, position = [], 0
    for start, end in spans:
        parts += [content[position:start], MARK.encode(), b"\n" * content.count(b"\n", start, end)]
        position = end
    return b"".join([*parts, content[position:]])


def load_rules() -> Any:
    """It takes seconds the first time on a machine, so call it before work that is timed."""
    with _LOADING:
        return _scanner()


@cache
def _scanner() -> Any:
    from kingfisher_sdk import Scanner

    return Scanner()


def _found(content: bytes) -> Iterator[tuple[int, int]]:
    for finding in load_rules().scan(content):
        if finding.visible:
            yield finding.location["start_offset"], finding.location["end_offset"]
    lower = content.lower()
    if any(word in lower for word in _CLUES):
        for rule in _RULES:
            yield from (match.span(1) for match in rule.finditer(lower))
    for key in _own_keys(tuple(os.environb)):
        if (value := os.environb.get(key, b"").strip()) in content and _is_key(value):
            yield from (match.span() for match in re.finditer(re.escape(value), content))


@lru_cache(1)
def _own_keys(variables: tuple[bytes, ...]) -> list[bytes]:
    """The variables that hold this process's keys, whatever those look like."""
    return [name for name in variables if _SECRET_NAME.search(os.fsdecode(name))]


def _is_key(value: bytes) -> bool:
    return len(value) >= _SHORTEST_VARIABLE and not value.startswith(b"/")


def _assignment(name: str, value: str) -> bytes:
    return f'{name}: "{value}"'.encode(errors="replace")
