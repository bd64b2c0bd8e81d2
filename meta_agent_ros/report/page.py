"""One HTML file with its style and figures inside. Every text given to it stays text."""

import base64
import html
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal

from meta_agent_ros.redaction import redact

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def escape(text: str) -> str:
    return html.escape(redact(text))


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[2, 3] = 2

    def html(self) -> str:
        return f"<h{self.level}>{escape(self.text)}</h{self.level}>"


@dataclass(frozen=True)
class Text:
    text: str
    tone: Literal["plain", "good", "bad", "aside"] = "plain"

    def html(self) -> str:
        return f'<p class="{escape(self.tone)}">{escape(self.text)}</p>'


@dataclass(frozen=True)
class Code:
    text: str

    def html(self) -> str:
        return f"<pre>{escape(self.text)}</pre>"


@dataclass(frozen=True)
class Table:
    """Floats are shown to four digits; None and NaN as a dash."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def html(self) -> str:
        numeric = {i for row in self.rows for i, v in enumerate(row) if isinstance(v, int | float)}

        def line(tag: str, cells: Iterable[object]) -> str:
            marks = [' class="number"' if at in numeric else "" for at in range(len(self.header))]
            pairs = zip(marks, cells, strict=True)
            return "<tr>" + "".join(f"<{tag}{m}>{_cell(v)}</{tag}>" for m, v in pairs) + "</tr>"

        body = "\n".join(line("td", row) for row in self.rows)
        return f'<div class="scroll"><table>{line("th", self.header)}\n{body}</table></div>'


@dataclass(frozen=True)
class Picture:
    png: bytes
    caption: str

    def html(self) -> str:
        source, caption = base64.b64encode(self.png).decode(), escape(self.caption)
        image = f'<img alt="{caption}" src="data:image/png;base64,{source}">'
        return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"


Block = Heading | Text | Code | Table | Picture


def write_page(path: Path, title: str, blocks: Iterable[Block]) -> None:
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    parts = [
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{style}</style></head>",
        f"<body><main><h1>{escape(title)}</h1>",
        *(block.html() for block in blocks),
        "</main></body></html>\n",
    ]
    path.write_text("\n".join(parts), encoding="utf-8", errors="replace")


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "–"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}".replace("inf", "∞")
    return escape(str(value))
