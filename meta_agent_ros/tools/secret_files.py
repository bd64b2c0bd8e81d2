"""Finds the files of a folder that hold keys: by their names, their content and git's history."""

import os
import re
import stat
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from meta_agent_ros.redaction import secret_spans

MAX_SCANNED_BYTES = 2**24  # a larger file is data, whose text is only redacted in a tool's result
MAX_HISTORY_BYTES = 2**27  # a longer history is hidden unread
_HEAD = 4096  # bytes that tell text from other files
_GIT_TIMEOUT = 30.0

_CREDENTIALS = re.compile(
    r"\.env(rc)?(\.(?!example$|sample$|template$).*)?|.+\.env"
    r"|.*\.(key|p12|pfx|jks|keystore|ppk|kdbx|ovpn|tfstate|nmconnection)|.*key\.pem"
    r"|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.?(credentials|secrets?)\.(json|ya?ml|toml|ini|txt)"
    r"|\.(netrc|pgpass|pypirc|npmrc|git-credentials|htpasswd|vault-token|\w+_history)"
    r"|\.(ssh|gnupg|aws|azure|kube)|kubeconfig|wpa_supplicant.*\.conf",
    re.IGNORECASE,
)
_TREE_ENTRY = re.compile(rb"\d+ ([^\0]+)\0")
_LIBRARIES = frozenset({"node_modules", "site-packages", "__pycache__"})


@dataclass
class Secrets:
    hidden: list[Path] = field(default_factory=list)
    masked: list[Path] = field(default_factory=list)  # ordinary files with a key in them


def is_credential(name: str) -> bool:
    return bool(_CREDENTIALS.fullmatch(name))


def find_secrets(roots: Iterable[Path], hidden: tuple[Path, ...]) -> Secrets:
    """`hidden` is not searched, and a history that has one of its files counts as secret."""
    found = Secrets()
    for root in roots:
        skipped = {str(path) for path in hidden if path not in root.parents}
        if root.is_file() and _holds_a_key(str(root)):
            found.masked.append(root)
        _search(root, skipped, hidden, found)
    return found


def scannable(content: bytes) -> bool:
    return len(content) <= MAX_SCANNED_BYTES and b"\0" not in content[:_HEAD]


def _search(root: Path, skipped: set[str], hidden: tuple[Path, ...], found: Secrets) -> None:
    # A folder that cannot be listed could be opened again by the command, so it is hidden.
    def unlisted(error: OSError) -> None:
        if isinstance(error, PermissionError):
            found.hidden.append(Path(error.filename))

    for folder, folders, names in os.walk(root, onerror=unlisted):
        is_history = "HEAD" in names and "objects" in folders
        if folder in skipped or (is_history and _history_is_secret(Path(folder), hidden)):
            found.hidden.append(Path(folder))
            folders.clear()
            continue
        secret = [name for name in (*folders, *names) if is_credential(name)]
        # A virtual environment is often named .env.
        secret = [name for name in secret if not Path(folder, name, "pyvenv.cfg").exists()]
        found.hidden += [Path(folder, name).resolve() for name in secret]
        unsearched = {*secret, *_LIBRARIES}
        folders[:] = set(folders) - unsearched
        paths = (f"{folder}/{name}" for name in set(names) - unsearched)
        found.masked += [Path(path) for path in paths if path not in skipped and _holds_a_key(path)]


def _holds_a_key(path: str) -> bool:
    try:
        status = os.lstat(path)
        small = stat.S_ISREG(status.st_mode) and status.st_size <= MAX_SCANNED_BYTES
        return small and _scan(path, status.st_ctime_ns, status.st_size)
    except FileNotFoundError:
        return False
    except OSError:
        return True


@lru_cache(200_000)
def _scan(path: str, changed: int, size: int) -> bool:
    with Path(path).open("rb") as file:
        return scannable(head := file.read(_HEAD)) and bool(secret_spans(head + file.read()))


def _history_is_secret(git_dir: Path, hidden: tuple[Path, ...]) -> bool:
    """A history that cannot be read in full counts as secret."""
    names = frozenset(path.name for path in hidden if path.is_relative_to(git_dir.parent))
    try:
        version = sorted((e.name, e.stat().st_ctime_ns) for e in os.scandir(git_dir / "objects"))
        return _scan_history(git_dir, names, tuple(version))
    except (OSError, ValueError, subprocess.SubprocessError):
        return True


@lru_cache(256)
def _scan_history(git_dir: Path, names: frozenset[str], version: object) -> bool:
    listed = map(
        bytes.split, _cat_file(git_dir, "--batch-all-objects", "--batch-check").splitlines()
    )
    sizes = {oid: int(size) for oid, _, size in listed if int(size) <= MAX_SCANNED_BYTES}
    if sum(sizes.values()) > MAX_HISTORY_BYTES:
        return True
    batch = _cat_file(git_dir, "--batch", given=b"".join(oid + b"\n" for oid in sizes))
    for oid, kind, content in _objects(batch):
        if kind == b"tree":
            if any(
                name in names or is_credential(name) for name in _entries(content, len(oid) // 2)
            ):
                return True
        elif scannable(content) and secret_spans(content):
            return True
    return False


def _objects(batch: bytes) -> Iterator[tuple[bytes, bytes, bytes]]:
    position = 0
    while position < len(batch):
        start = batch.index(b"\n", position) + 1
        oid, kind, size = batch[position:start].split()
        position = start + int(size) + 1
        yield oid, kind, batch[start : position - 1]


def _entries(tree: bytes, id_bytes: int) -> Iterator[str]:
    position = 0
    while entry := _TREE_ENTRY.match(tree, position):
        position = entry.end() + id_bytes
        yield os.fsdecode(entry[1])


def _cat_file(git_dir: Path, *options: str, given: bytes = b"") -> bytes:
    # A model may have written this repository's settings, so git must fetch and replace nothing.
    variables = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_NO_REPLACE_OBJECTS": "1"}
    return subprocess.run(
        ["git", f"--git-dir={git_dir}", "cat-file", "--buffer", *options],
        env=variables | {"PATH": os.environ.get("PATH", os.defpath)},
        input=given,
        capture_output=True,
        timeout=_GIT_TIMEOUT,
        check=True,
    ).stdout
