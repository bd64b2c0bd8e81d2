"""Says exactly which file, and which code, a call worked on."""

import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

SAMPLE_ABOVE = 2**30  # bytes; hashing all of a larger bag would take longer than reading a topic
_SAMPLES, _SAMPLE_BYTES = 256, 2**16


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
    root = next((up for up in (workspace, *workspace.parents) if (up / ".git").exists()), None)
    if root is None:
        return ""
    try:
        repository = _repository(root)
        return str(repository.head.dereference_recursive(repository, "HEAD"))
    except Exception:  # git is not installed, or the repository is empty or damaged
        return ""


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
