"""The manual's pages, and the snippets and commands that they show."""

import re
import shlex

from meta_agent_ros.share import share_dir

ROOT = share_dir()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def page(name):
    (found,) = (path for path in PAGES if path.stem == name)
    return found


def blocks(path, language):
    """The text of each of a page's fenced blocks in that language."""
    return re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.DOTALL | re.MULTILINE)


def commands(path):
    """A page's bash lines as lists of words, without comments and with continued lines joined."""
    lines = "".join(blocks(path, "bash")).replace("\\\n", "").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]
