"""Which files a task may read and write. The file tools and the sandbox both go by this."""

import hashlib
import io
import os
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.jobs.sandbox import Sandbox
from meta_agent_ros.redaction import masked, secret_spans
from meta_agent_ros.share import share_dir
from meta_agent_ros.tools.permissions import RejectedError
from meta_agent_ros.tools.search_paths import searched_within
from meta_agent_ros.tools.secret_files import (
    MAX_SCANNED_BYTES,
    find_secrets,
    is_credential,
    scannable,
)
from meta_agent_ros.tools.settings import ToolSettings

PROJECT_FOLDER = ".meta_agent"  # a workspace's workflow and skills
# git runs what its folder tells it to, outside any sandbox.
_FIXED_NAMES = (".git", PROJECT_FOLDER)
_NESTED = ("", "*/", "*/*/", "src/*/*/")  # how deep the sandbox looks for those names
_SYSTEM = ("/dev", "/proc", "/sys", "/run", "/etc", "/boot")
_PACKAGE = Path(__file__).resolve().parents[1]

_PIECE = 6  # characters of a key


@dataclass(frozen=True)
class Files:
    """Its paths are absolute, with symlinks resolved."""

    workspace: Path
    also_readable: tuple[Path, ...] = ()
    protected: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    links: tuple[Path, ...] = ()  # symlinks that lead to protected files, and so must stay
    copies: Path | None = None  # keeps the redacted files that commands see

    @classmethod
    def of(cls, workspace: Path, settings: ToolSettings, data_dir: Path | None) -> "Files":
        workspace = workspace.resolve()
        own = _PACKAGE, share_dir() / "config", Path(sys.prefix), workspace / PROJECT_FOLDER
        secret = [*settings.hidden_paths, *filter(None, [data_dir])]
        locked = [*own, *secret]
        # A sub-agent's worktree lies within the data folder, and is open all the same.
        locked = [path for path in locked if path.resolve() not in workspace.parents]
        locked += [*settings.protected_paths, *searched_within(workspace)]
        links = [up for path in locked for up in (path, *path.parents) if up.is_symlink()]
        places = (link.parent.resolve() / link.name for link in links)
        groups = (settings.readable_paths, locked, secret)
        readable, protected, hidden = (tuple(map(Path.resolve, paths)) for paths in groups)
        inside = tuple(place for place in places if place.is_relative_to(workspace))
        return cls(
            workspace, readable, protected, hidden, inside, data_dir and data_dir / "redacted"
        )

    @property
    def obstacle(self) -> str:
        """Why no file of this workspace may be touched, or empty."""
        system = any(map(self.workspace.is_relative_to, _SYSTEM))
        if system or Path.home().resolve().is_relative_to(self.workspace):
            return f"the workspace {self.workspace} holds a whole home or system folder"
        return ""

    def readable(self, given: str | Path) -> Path:
        path = self._inside(given, (self.workspace, *self.also_readable))
        if ".git" in path.parts:
            raise RejectedError(f"{given} is hidden: use git in a command")
        return path

    def writable(self, given: str | Path) -> Path:
        path = self._inside(given, (self.workspace,))
        fixed = {part.lower() for part in path.relative_to(self.workspace).parts} & {*_FIXED_NAMES}
        if fixed or any(map(path.is_relative_to, self.protected)):
            raise RejectedError(f"{given} is protected: only a person can change it")
        return path

    def replaceable(self, path: Path) -> None:
        """For git, which replaces a symlink and not its target, and may put a file for a folder."""
        place = self.writable(path.parent) / path.name
        if not place.is_symlink():
            self.writable(place)
        if (
            place.name in _FIXED_NAMES
            or is_credential(place.name)
            or any(each.is_relative_to(place) for each in (*self.protected, *self.links))
        ):
            raise RejectedError(f"{self.shown(place)} is protected: only a person can change it")

    def shown(self, path: Path) -> str:
        return str(
            path.relative_to(self.workspace) if path.is_relative_to(self.workspace) else path
        )

    def may_read(self, path: Path) -> bool:
        inside = any(map(path.is_relative_to, (self.workspace, *self.also_readable)))
        return inside and ".git" not in path.parts and not self.is_hidden(path)

    def is_hidden(self, path: Path) -> bool:
        around = self.workspace.parents if path.is_relative_to(self.workspace) else ()
        covers = (each for each in self.hidden if each not in around)
        return any(map(is_credential, path.parts)) or any(map(path.is_relative_to, covers))

    def is_quoted_with_a_key(self, given: str, text: str) -> bool:
        """Whether the text has a piece of a key in this file. No rule knows one out of place."""
        try:
            with self.open_unredacted(given) as file:
                content = file.read(MAX_SCANNED_BYTES)
        except (MetaAgentError, OSError, ValueError):
            return False
        keys = (content[start:end].decode(errors="replace") for start, end in secret_spans(content))
        pieces = (key[at : at + _PIECE] for key in keys for at in range(len(key) - _PIECE + 1))
        return any(piece in text for piece in pieces)

    @contextmanager
    def open(self, given: str | Path) -> Iterator[IO[bytes]]:
        """A text file that holds a key is read without it."""
        with self.open_unredacted(given) as file:
            is_small = os.fstat(file.fileno()).st_size <= MAX_SCANNED_BYTES
            content = file.read(MAX_SCANNED_BYTES + 1) if is_small else b""
            file.seek(0)
            spans = secret_spans(content) if content and scannable(content) else []
            yield io.BytesIO(masked(content, spans)) if spans else file

    @contextmanager
    def open_unredacted(self, given: str | Path) -> Iterator[IO[bytes]]:
        path = self.readable(given)
        with _explained(given), _folder(path.parent) as folder:
            number = os.open(path.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            if not stat.S_ISREG(os.fstat(number).st_mode):
                os.close(number)
                raise InputError(f"{given} is not a plain file")
            with os.fdopen(number, "rb") as file:
                yield file

    def write(self, given: str | Path, content: bytes) -> Path:
        """All of it or nothing. The file keeps its permissions."""
        path, draft = self.writable(given), f".{secrets.token_hex(8)}.tmp"
        if path == self.workspace:  # the draft would lie outside it
            raise InputError(f"{given} is the workspace, not a file")
        with _explained(given), _folder(path.parent, create=True) as folder:
            number = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
            try:
                with os.fdopen(number, "wb") as file:
                    file.write(content)
                    with suppress(FileNotFoundError):
                        mode = os.stat(path.name, dir_fd=folder).st_mode
                        if not mode & stat.S_IWUSR:
                            raise RejectedError(f"{given} is marked read-only")
                        os.fchmod(number, mode & 0o777)
                os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
            except BaseException:
                os.unlink(draft, dir_fd=folder)
                raise
        return path

    def sandbox(self) -> Sandbox:
        roots = (self.workspace, *self.also_readable)

        def named(*names: str) -> list[Path]:
            found = (p for r in roots for d in _NESTED for n in names for p in r.glob(d + n))
            return [path.resolve() for path in found]

        for folder in searched_within(self.workspace):
            with suppress(OSError):  # only what exists can be mounted read-only
                folder.mkdir(parents=True)
        found = find_secrets(roots, self.hidden)
        copies = {path: self._redacted_copy(path) for path in found.masked}
        secret = dict.fromkeys([*self.hidden, *found.hidden])
        return Sandbox(
            self.workspace,
            (_PACKAGE, *(share_dir() / n for n in ("config", "hardware_profiles")), *roots[1:]),
            # A symlink cannot be mounted on, so the folder that holds it is locked in its place.
            (*self.protected, *named(*_FIXED_NAMES), *(link.parent for link in self.links)),
            [path for path in secret if any(map(path.is_relative_to, roots))],
            copies,
        )

    def _redacted_copy(self, path: Path) -> Path:
        """Where none can be made, the file cannot be read at all."""
        with suppress(OSError):
            if self.copies:
                content, mode = path.read_bytes(), path.stat().st_mode & 0o700
                content = masked(content, secret_spans(content))
                copy = self.copies / f"{hashlib.sha256(content).hexdigest()[:32]}-{mode:o}"
                if not copy.exists():
                    self.copies.mkdir(exist_ok=True)
                    (draft := self.copies / secrets.token_hex(8)).write_bytes(content)
                    draft.chmod(mode)
                    draft.replace(copy)
                return copy
        return Path(os.devnull)

    def _inside(self, given: str | Path, roots: tuple[Path, ...]) -> Path:
        if self.obstacle:
            raise RejectedError(self.obstacle)
        try:
            path = (self.workspace / Path(given).expanduser()).resolve()
        except (ValueError, RuntimeError, OSError) as error:
            raise InputError(f"{str(given)[:200]!r} is not a usable path: {error}") from None
        if not any(map(path.is_relative_to, roots)):
            raise RejectedError(f"{given} is outside the workspace")
        if self.is_hidden(path):
            raise RejectedError(f"{given} is hidden: it may hold keys, or the agent's own records")
        return path


@contextmanager
def _folder(path: Path, create: bool = False) -> Iterator[int]:
    """Opened step by step, so that a symlink put there since the check is not followed."""
    folder = os.open("/", os.O_PATH)
    try:
        for name in path.parts[1:]:
            if create and not os.access(name, os.F_OK, dir_fd=folder):
                os.mkdir(name, dir_fd=folder)
            inner = os.open(name, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


@contextmanager
def _explained(given: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{given}: {error.strerror}") from None
