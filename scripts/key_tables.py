"""Rewrites the manual's tables of keys from the `#:` comments of their models' fields.

A page asks for one with the line `<!-- keys of MODULE.CLASS -->`, and the table follows it.
"""

import inspect
import json
import pkgutil
import re
from pathlib import Path

from pydantic import BaseModel

DOCS = Path(__file__).resolve().parents[1] / "docs"
TABLE = re.compile(r"^(<!-- keys of (\S+) -->\n)(?:\|.*\n)*", re.MULTILINE)
FIELD = re.compile(r"^((?:    #: .*\n)*)    (\w+): .*?(?:  #: (.*))?$", re.MULTILINE)


def meanings(model: type[BaseModel]) -> dict[str, str]:
    """Of its own fields. Raises ValueError if one has none."""
    found = {
        name: beside or " ".join(line.removeprefix("    #: ") for line in above.splitlines())
        for above, name, beside in FIELD.findall(inspect.getsource(model))
    }
    if lacking := [name for name in inspect.get_annotations(model) if not found.get(name)]:
        raise ValueError(f"{model.__name__}: no `#:` comment on {', '.join(lacking)}")
    return found


def default_of(field) -> str:
    value = field.default
    if field.is_required():
        return "required"
    if isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, int | float):
        parsers = (getattr(each, "func", None) for each in field.metadata)
        units = [getattr(parser, "keywords", {}).get("unit", "") for parser in parsers]
        return f"{value:.6g} {''.join(units)}".strip()
    if isinstance(value, tuple) and all(isinstance(each, str) for each in value):
        value = ", ".join(value)
    return f"`{value}`" if isinstance(value, str) and value else ""


def table(name: str) -> str:
    model = pkgutil.resolve_name(f"meta_agent_ros.{name}")
    rows = [("Key", "Default", "Meaning"), ("---",) * 3]
    for key, meaning in meanings(model).items():
        rows.append((f"`{key}`", default_of(model.model_fields[key]), meaning))
    return "".join(f"|{'|'.join(row)}|\n" for row in rows)


def with_tables(page: str) -> str:
    return TABLE.sub(lambda match: match[1] + table(match[2]), page)


if __name__ == "__main__":
    for path in DOCS.rglob("*.md"):
        path.write_text(with_tables(path.read_text()))
