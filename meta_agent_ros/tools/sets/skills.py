"""Skills: a project's own instructions, which the model loads when it needs them."""

import re
from dataclasses import dataclass
from pathlib import Path

from meta_agent_ros.documents import lower_keys, parse_document, read_bytes
from meta_agent_ros.errors import InputError
from meta_agent_ros.events import Event
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.files import PROJECT_FOLDER
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

MAX_BYTES = 2**18
MAX_SKILLS = 100
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    description: str
    text: str


@tool(risk="read_only")
def skill(context: ToolContext, name: str) -> str:
    """Load a skill's instructions."""
    found = _files(context)
    if (path := found.get(name.strip().lower())) is None:
        raise InputError(f"name: expected one of {', '.join(found)}")
    return f"[from {path}]\n{read_skill(path).text}"


def read_skill(path: Path) -> Skill:
    """Markdown. Its description is that of its front matter, or else its first line."""
    text = "\n".join(read_bytes(path, MAX_BYTES).decode("utf-8-sig", "replace").splitlines())
    description = ""
    if match := _FRONT_MATTER.fullmatch(text):
        head, text = parse_document(match[1].strip() or "{}", str(path)).data, match[2]
        description = str(lower_keys(head).get("description") or "")
    description = description or text.strip().partition("\n")[0].lstrip("# ")
    return Skill(" ".join(description.split())[:300], text.strip())


def _files(context: ToolContext) -> dict[str, Path]:
    found, own = {}, context.project / PROJECT_FOLDER / "skills"
    for folder in *context.settings.skill_paths, own:
        for path in sorted([*folder.glob("*.md"), *folder.glob("*/SKILL.md")]):
            # A link in the workspace must not bring in a file that the model may not read.
            if path.is_file() and (folder != own or context.files.may_read(path.resolve())):
                found[(path.stem if path.parent == folder else path.parent.name).lower()] = path
    return dict(list(found.items())[:MAX_SKILLS])


def _briefing(context: ToolContext) -> str:
    lines = ""
    for name, path in _files(context).items():
        try:
            lines += f"\n- {name}: {read_skill(path).description}"
        except InputError as error:
            context.emit(Event("warning", f"skill {name} is left out: {error}"))
    return lines and f"Load one of these with `skill` when it fits the job:{lines}"


TOOLSET = Toolset(lambda context: [skill] if _files(context) else [], briefing=_briefing)
