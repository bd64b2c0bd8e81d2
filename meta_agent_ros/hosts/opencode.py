"""Installs our adapter as one file in OpenCode's plugin folder. No other file is touched."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from meta_agent_ros.checkup import Check
from meta_agent_ros.documents import read_bytes, write_keeping_old
from meta_agent_ros.errors import InputError
from meta_agent_ros.harness.policy import load_policy

_TEMPLATE = Path(__file__).with_suffix(".js")
_SETTINGS = re.compile(r"^const SETTINGS = (.*);$", re.MULTILINE)
_TIMEOUT = 60.0


def plugin_path(project: Path | None) -> Path:
    """For one project, or else for all of this user's."""
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "opencode")
    return (project / ".opencode" if project else user) / "plugins" / "meta-agent.js"


def install(path: Path, data_dir: Path | None, policy: Path | None, dry_run: bool) -> str:
    """Settings that are not given stay as installed. Returns what was, or would be, done."""
    settings = installed_settings(path) or {}
    for name, given in ("data_dir", data_dir), ("policy", policy):
        settings[name] = str(given.expanduser().absolute()) if given else settings.get(name)
    load_policy(settings["policy"] and Path(settings["policy"]))
    text = _plugin(settings)
    if path.exists() and read_bytes(path) == text.encode():
        return f"{path} is up to date"
    if dry_run:
        return f"would write {path}"
    kept = write_keeping_old(path, text)
    return f"wrote {path}" + (f"; the old one is kept as {kept.name}" if kept else "")


def installed_settings(path: Path) -> dict[str, Any] | None:
    if not path.exists():
        return None
    found = _SETTINGS.search(text := read_bytes(path).decode(errors="replace"))
    try:
        if found and text.startswith("// meta_agent_ros"):
            return {name: json.loads(found[1])[name] for name in ("data_dir", "policy")}
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path}: not as we write our adapter, so it is left alone; move it aside")


def examine(path: Path) -> Iterator[Check]:
    program = shutil.which("opencode")
    yield Check("opencode", bool(program), program or "not on PATH", "npm install -g opencode-ai")
    if not (settings := installed_settings(path)):
        yield Check("adapter", False, f"{path} does not exist", "meta-agent host install opencode")
        return
    current = read_bytes(path) == _plugin(settings).encode()
    state = "is up to date" if current else "was edited, or is from another release or Python"
    yield Check("adapter", current, f"{path} {state}", "meta-agent host upgrade opencode")
    event = {"host": "opencode", "kind": "compaction", "session": "doctor"}
    told = json.dumps(event | {"policy": settings["policy"]})
    remedy = "install again, with a --data-dir and a --policy that work"
    try:
        done = subprocess.run(
            _command(settings), input=told, capture_output=True, text=True, timeout=_TIMEOUT
        )
    except subprocess.TimeoutExpired:
        yield Check("packet", False, f"none was made within {_TIMEOUT:g} s", remedy)
    else:
        yield Check("packet", not done.returncode, done.stderr.strip() or "one was made", remedy)


def _command(settings: dict[str, Any]) -> list[str]:
    # -P keeps a meta_agent_ros folder in the user's project from being run in our place.
    command = [sys.executable, "-P", "-m", "meta_agent_ros", "host", "event"]
    return command + (["--data-dir", settings["data_dir"]] if settings["data_dir"] else [])


def _plugin(settings: dict[str, Any]) -> str:
    line = f"const SETTINGS = {json.dumps(settings | {'command': _command(settings)})};"
    return _SETTINGS.sub(lambda _: line, _TEMPLATE.read_text())
