"""Says exactly which file, and which code, a call worked on."""

import hashlib
import os
import subprocess
from functools import lru_cache
from pathlib import Path
from typing import Any

SAMPLE_ABOVE = 2**30  # bytes; hashing all of a larger bag would take longer than reading a topic
_SAMPLES, _SAMPLE_BYTES = 256, 2**16
_GIT_TIMEOUT = 5.0


def content_hash(path: Path) -> str:
    """Of a file, or of the files in a folder such as a rosbag's. Empty if it cannot be read."""
    try:
        if not path.is_dir():
            return _file_hash(path) if path.is_file() else ""
        files = sorted(each for each in path.iterdir() if each.is_file())
        listing = "".join(f"{each.name} {_file_hash(each)}\n" for each in files)
        return f"folder:{hashlib.sha256(listing.encode(errors='replace')).hexdigest()}"
    except OSError:
        return ""


def workspace_commit(workspace: Path) -> str:
    """The commit that is checked out, or empty. It reads git's files, and runs no program."""
    if (root := _root(workspace)) is None:
        return ""
    try:
        repository = _repository(root)
        return str(repository.head.dereference_recursive(repository, "HEAD"))
    except Exception:  # git is not installed, or the repository is empty or damaged
        return ""


def has_uncommitted_changes(workspace: Path) -> bool | None:
    """Whether a tracked file differs from the commit. None if that is not known.

    A model may have written the repository's settings, so git runs no program that they name.
    """
    if (root := _root(workspace)) is None:
        return None
    settings = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "protocol.allow": "never"}

    def git(*arguments: str) -> subprocess.CompletedProcess[str]:
        variables = {name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ}
        variables |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
        for number, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        variables["GIT_CONFIG_COUNT"] = str(len(settings))
        return subprocess.run(
            ["git", "-C", str(root), *arguments],
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="surrogateescape",
            timeout=_GIT_TIMEOUT,
        )

    try:
        filters = git("config", "--null", "--name-only", "--get-regexp", r"^filter\.").stdout
        settings |= dict.fromkeys(filter(None, filters.split("\0")), "")
        tracked = ("--untracked-files=no", "--ignore-submodules=dirty", "--no-renames")
        status = git("status", "--porcelain", *tracked)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if status.returncode else bool(status.stdout)


def _root(workspace: Path) -> Path | None:
    return next((up for up in (workspace, *workspace.parents) if (up / ".git").exists()), None)


@lru_cache(maxsize=32)
def _repository(root: Path) -> Any:
    import git

    return git.Repo(root)


def _file_hash(path: Path) -> str:
    size = path.stat().st_size
    with path.open("rb") as file:
        if size <= SAMPLE_ABOVE:
            return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"
        digest = hashlib.sha256(str(size).encode())
        for index in range(_SAMPLES):
            file.seek((size - _SAMPLE_BYTES) * index // (_SAMPLES - 1))
            digest.update(file.read(_SAMPLE_BYTES))
        return f"sampled:{digest.hexdigest()}"
