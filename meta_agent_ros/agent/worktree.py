"""A sub-agent's git worktree and branch. No step here overwrites anyone's work."""

import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.tools.permissions import RejectedError

MAX_DIFF_BYTES = 2**18
# A hook or a monitor may be a file of the workspace, and would run outside the sandbox.
_OPTIONS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "submodule.recurse=false",
    "merge.verifySignatures=false",
    "maintenance.auto=false",
)
_PROGRAMS = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver|core\.sshcommand|include.*)$"
_LFS = ("git-lfs clean -- %f", "git-lfs smudge -- %f", "git-lfs filter-process")
_AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "meta-agent"), ("EMAIL", "meta-agent@localhost"))
}
_ONE_AT_A_TIME = threading.RLock()  # git fails, and does not wait, when its lock is taken


@dataclass(frozen=True)
class Worktree:
    repository: Path  # the top of the user's checkout
    path: Path
    name: str
    base: str  # the commit that it began from

    @classmethod
    def create(cls, repository: Path, path: Path, name: str) -> "Worktree":
        if not _git(repository, "rev-parse", "--verify", "--quiet", "HEAD", may_fail=True):
            raise InputError(f"{repository} has no commit yet, for a sub-agent to begin from")
        made = cls(repository, path, name, _git(repository, "rev-parse", "HEAD"))
        _git(repository, "worktree", "add", "-b", made.branch, str(path), made.base)
        return made

    @property
    def branch(self) -> str:
        return f"meta-agent/{self.name}"

    @property
    def is_open(self) -> bool:
        return self.path.is_dir()

    def save(self, message: str) -> None:
        """Commit whatever is there, to its own branch."""
        for nested in self.path.glob("*/**/.git"):  # git would obey that repository's settings
            nested.rename(nested.with_name("nested.git"))
        with _ONE_AT_A_TIME:
            _git(self.path, "add", "--all")
            if _git(self.path, "status", "--porcelain"):
                _git(self.path, "commit", "--message", message)

    def changed(self) -> list[str]:
        return self._names(self.base, self.branch)

    def diff(self) -> str:
        with _explained():
            arguments = ("--no-ext-diff", "--no-textconv", "--no-color", self.base, self.branch)
            process = _runner(self.repository).diff(*arguments, as_process=True)
            return str(process.stdout.read(MAX_DIFF_BYTES).decode(errors="replace"))

    @contextmanager
    def merging(self, message: str) -> Iterator[list[str]]:
        """Yields the files that would change. If the block ends normally, they are changed.

        The merge is worked out apart from the checkout, which then only fast-forwards.
        """
        with _ONE_AT_A_TIME:
            head = _git(self.repository, "rev-parse", "HEAD")
            if _git(self.repository, "merge-base", self.base, head, may_fail=True) != self.base:
                raise RejectedError(f"the checkout has left {self.base[:8]}, where the work began")
            options = ("--write-tree", "--name-only", "--no-messages", "-z", head, self.branch)
            merged = _git(self.repository, "merge-tree", *options, may_fail=True)
            tree, *conflicts = merged.rstrip("\0").split("\0")
            if conflicts or not tree:
                cause = f"it conflicts in {', '.join(conflicts)}" if tree else "git 2.38 is needed"
                raise RejectedError(f"{cause}. Nothing changed; the work is on {self.branch}")
            yield self._names(head, tree)
            parents = ("-p", head, "-p", self.branch)
            commit = _git(self.repository, "commit-tree", *parents, "-m", message, tree)
            careful = ("--ff-only", "--no-overwrite-ignore", "--no-autostash")
            try:
                _git(self.repository, "merge", *careful, commit)
            except MetaAgentError as error:
                raise RejectedError(
                    f"{error}\nNothing changed; the work is on {self.branch}"
                ) from None

    def remove(self, keep: bool) -> str:
        """With `keep`, returns a ref under which its commits stay."""
        kept = f"refs/meta-agent/discarded/{self.name}" if keep and self.changed() else ""
        with _ONE_AT_A_TIME:
            if kept:
                _git(self.repository, "update-ref", kept, self.branch)
            shutil.rmtree(self.path)
            _git(self.repository, "worktree", "remove", "--force", str(self.path))
            _git(self.repository, "branch", "--delete", "--force", self.branch)
        return kept

    def _names(self, old: str, new: str) -> list[str]:
        listed = _git(self.repository, "diff", "--name-only", "--no-renames", "-z", old, new)
        return [name for name in listed.split("\0") if name]


def commit_to_branch(repository: Path, branch: str, files: Sequence[Path], message: str) -> str:
    """On top of the branch, or of HEAD if it is new. It has an index of its own."""
    ref = f"refs/heads/{branch}"
    with _ONE_AT_A_TIME, _explained(), tempfile.TemporaryDirectory() as folder:
        if f"branch {ref}" in _git(repository, "worktree", "list", "--porcelain").splitlines():
            raise RejectedError(f"{branch} is checked out: name another branch")
        tip = _git(repository, "rev-parse", "--verify", "--quiet", ref, may_fail=True)
        parent = tip or _git(repository, "rev-parse", "HEAD")

        def staging() -> Any:
            runner = _runner(repository)
            runner.update_environment(GIT_INDEX_FILE=f"{folder}/index")
            return runner

        staging().read_tree(parent)
        staging().update_index("--add", "--remove", "--", *map(str, files))
        tree = staging().write_tree()
        if tree == _git(repository, "rev-parse", f"{parent}^{{tree}}"):
            raise RejectedError("these files have no change to commit")
        commit = _git(repository, "commit-tree", "-p", parent, "-m", message, tree)
        _git(repository, "update-ref", ref, commit, tip)
    return commit


def repository_of(folder: Path) -> Path:
    top = folder.is_dir() and _git(folder, "rev-parse", "--show-toplevel", may_fail=True)
    if not top:
        raise InputError(
            f"{folder} is not in a git repository: name a folder that is, or set read_only"
        )
    return Path(top).resolve()


def own_programs(repository: Path) -> list[str]:
    """Settings of this repository that make git run a program, which a command may have planted."""
    found = _git(repository, "config", "--show-scope", "--get-regexp", _PROGRAMS, may_fail=True)
    rows = (line.split(None, 2) for line in found.splitlines())
    return [r[1] for r in rows if r[0] in ("local", "worktree") and r[-1] not in _LFS]


def uncommitted(repository: Path) -> list[str]:
    options = ("--name-only", "-z", "--ignore-submodules=all", "--no-ext-diff", "HEAD")
    return [name for name in _git(repository, "diff", *options).split("\0") if name]


def _git(folder: Path, command: str, *arguments: str, may_fail: bool = False) -> str:
    with _explained():
        run = getattr(_runner(folder), command)
        return str(run(*arguments, with_exceptions=not may_fail))


def _runner(folder: Path) -> Any:
    import git

    runner = git.Git(folder)
    runner.update_environment(**_AUTHOR, LC_ALL="C", LD_LIBRARY_PATH="", GIT_NO_LAZY_FETCH="1")
    return runner(c=list(_OPTIONS))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        import git
    except ImportError:
        raise MetaAgentError("this needs git: install it") from None
    try:
        yield
    except git.CommandError as error:
        cause = error.stderr.strip().removeprefix("stderr: ").strip("'")
        raise MetaAgentError(f"git: {cause or error}") from None
