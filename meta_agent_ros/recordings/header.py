"""Finds where the wanted columns are in a table: by their headings, or by their numbers."""

import csv
from collections.abc import Sequence
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple, TextIO

from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.clock import BRACKETED, split_unit

COMMENT_MARKS = "#", "%", "//"
HEADER_WITHIN = 50  # lines
TIME_NAMES = ("time", "__time", "t", "timestamp", "stamp", "seconds", "elapsed")
_LONGEST_HEADING = 200  # characters
# A title has spaces too, so they part cells only where nothing else does.
_SEPARATORS = ",;\t|", " "


class Header(NamedTuple):
    lines: int  # before the first row of values
    separator: str
    cells: list[str]
    places: list[int]  # of the wanted columns


def find_header(path: Path, file: TextIO, wanted: Sequence[Sequence[str]]) -> Header:
    """Each wanted column goes by any of its names. A whole number counts columns from 1."""
    texts = list(islice(file, HEADER_WITHIN))
    if any("\0" in text for text in texts):
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8")
    if all(names[0].isdecimal() for names in wanted):
        return _by_number(path, texts, [int(names[0]) - 1 for names in wanted])
    closest: tuple[int, list[str], list[list[int]]] = (0, [], [[] for _ in wanted])
    for separators, (line, text) in product(_SEPARATORS, enumerate(texts, 1)):
        for separator in separators:
            cells = _cells(text, separator)
            if separator == " " and cells and cells[0] in COMMENT_MARKS:
                del cells[0]
            found = [_matches(cells, names) for names in wanted]
            if all(found):
                for names, places in zip(wanted, found, strict=True):
                    if len(places) > 1:
                        raise InputError(f"{path}: line {line}: two columns are named {names[0]}")
                return Header(line, separator, cells, [places[0] for places in found])
            nearer = (sum(map(bool, found)), len(cells)) > (
                sum(map(bool, closest[2])),
                len(closest[1]),
            )
            if nearer and (separator != " " or len(closest[1]) == 1):
                closest = line, cells, found
    line, cells, found = closest
    if not cells:
        raise InputError(f"{path}: the file is empty")
    missing = [names for names, places in zip(wanted, found, strict=True) if not places]
    shown = ", ".join(cell.strip()[:80] for cell in cells[:40])
    advice = ""
    if all(map(_is_number, cells)):
        advice = ". With no headings, give each column by its number, from 1"
    elif TIME_NAMES in missing:
        advice = ". Name the time column, or give the sample time if there is none"
    names = " or ".join(names[0] for names in missing)
    raise InputError(f"{path}: no column named {names}; line {line} has {shown}{advice}")


def _by_number(path: Path, texts: Sequence[str], places: list[int]) -> Header:
    """The first row with numbers in those places. The row above it may give them headings."""
    above = ""
    for line, text in enumerate(texts if min(places) >= 0 else ()):
        if text.lstrip().startswith(COMMENT_MARKS):
            above = text
            continue
        for separator in ";\t|, ":  # a comma may be a decimal mark, beside any of the others
            cells = _cells(text, separator)
            if len(cells) > max(places) and all(_is_number(cells[place]) for place in places):
                headings = _cells(above, separator)
                numbered = [f"column {number}" for number in range(1, len(cells) + 1)]
                return Header(
                    line, separator, headings if len(headings) == len(cells) else numbered, places
                )
        above = text if text.strip(",;| \t\r\n") else above
    numbers = ", ".join(str(place + 1) for place in places)
    raise InputError(
        f"{path}: none of the first {HEADER_WITHIN} lines has numbers in columns {numbers},"
        " counted from 1"
    )


def _cells(text: str, separator: str) -> list[str]:
    text = text.strip() if separator == " " else text
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return False
    return True


def _matches(cells: Sequence[str], names: Sequence[str]) -> list[int]:
    exact = [cell.lstrip("% ").strip("# \t\xa0")[:_LONGEST_HEADING] for cell in cells]
    folded = [cell.casefold() for cell in exact]
    bare = [BRACKETED.sub("", cell).rstrip() for cell in folded]
    if names == TIME_NAMES:
        split = map(split_unit, exact)
        bare = [name.casefold() or ("elapsed" if len(unit) > 2 else "") for name, unit in split]
    for name in names:
        for headings, key in (exact, name), (folded, name.casefold()), (bare, name.casefold()):
            if key in headings:
                return [index for index, heading in enumerate(headings) if heading == key]
    by_number = names[0].isdecimal() and 1 < len(cells) >= int(names[0]) > 0
    return [int(names[0]) - 1] if by_number else []
