"""Shares reviewed experience through a git repository.

Each version of a record is a file that is named after its content, and no file is ever changed.
So two people's work cannot conflict, and an edit that loses to a later one is still there.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.experience.exchange import read_records, write_records
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore

FOLDER = "experience"
_ATTEMPTS = 8  # each is lost only to someone else's push
_AUTHOR = {"user.name": "meta-agent", "user.email": "meta-agent@localhost"}
# Git refuses by default to push to the branch that a repository has checked out.
_INTO_A_CHECKOUT = "--receive-pack=git -c receive.denyCurrentBranch=updateInstead receive-pack"


@dataclass
class Synced:
    received: int = 0  # records that were new here, or revised later than ours
    sent: int = 0  # versions
    unreadable: list[str] = field(default_factory=list)  # files that were left as they are


def sync(store: ExperienceStore, repository: str, branch: str = "") -> Synced:
    """`repository` is a URL or a folder. A clone stands for its origin."""
    if not shutil.which("git"):
        raise MetaAgentError("sharing experience needs git: install it")
    import git

    synced, refused_at = Synced(), None
    try:
        address, options = _address(repository)
        for _ in range(_ATTEMPTS):
            with tempfile.TemporaryDirectory() as folder:
                clone = _clone(address, branch, Path(folder))
                head = clone.rev_parse("--verify", "--quiet", "HEAD", with_exceptions=False)
                _receive(store, Path(folder), synced)
                synced.sent = _write(store, Path(folder))
                if not synced.sent:
                    return synced
                _commit(clone, synced.sent)
                try:
                    clone.push(*options, "origin", "HEAD")
                    return synced
                except git.CommandError:
                    if head == refused_at:  # nobody else has pushed, so the cause is another
                        raise
                    refused_at = head
    except git.CommandError as error:
        cause = error.stderr.strip().removeprefix("stderr: ").strip("'")
        raise MetaAgentError(f"git: {cause}. Nothing was lost; sync again") from None
    raise MetaAgentError("others kept pushing first. Nothing was lost; sync again")


def _address(repository: str) -> tuple[str, list[str]]:
    path = Path(repository).expanduser()
    if not repository.strip() or not (path.exists() or ":" in repository):
        raise InputError(f"{repository!r} is neither a folder nor a URL of a git repository")
    if not (path / ".git").exists():
        return str(path.resolve()) if path.exists() else repository, []
    if origin := _git(path).config("--get", "remote.origin.url", with_exceptions=False):
        return str((path / origin).resolve()) if (path / origin).exists() else origin, []
    return str(path.resolve()), [_INTO_A_CHECKOUT]


def _git(folder: Path) -> Any:
    import git

    runner = git.Git(folder)
    runner.update_environment(LC_ALL="C", LD_LIBRARY_PATH="")
    return runner


def _clone(address: str, branch: str, folder: Path) -> Any:
    clone = _git(folder)
    # A link among the files must not lead us to read or write elsewhere.
    plain = ("--config", "core.symlinks=false", "--config", "core.autocrlf=false")
    clone.clone(*plain, "--quiet", "--", address, ".")
    if branch:
        exists = clone.branch("--remotes", "--list", f"origin/{branch}")
        clone.switch(
            "--quiet", *(("--end-of-options", branch) if exists else (f"--orphan={branch}",))
        )
    return clone


def _commit(clone: Any, count: int) -> None:
    for key, value in _AUTHOR.items():
        if not clone.config("--get", key, with_exceptions=False):
            clone.config(key, value)
    clone.add("--force", FOLDER)
    clone.commit("--quiet", "--message", f"Share {count} versions of experience records")


def _receive(store: ExperienceStore, clone: Path, synced: Synced) -> None:
    changed, synced.unreadable = set(), []
    with store.database.transaction():
        for path in sorted((clone / FOLDER).glob("*/*.jsonl")):
            try:
                versions = list(read_records(path))
            except InputError as error:  # one teammate's bad file must not stop everyone
                synced.unreadable.append(str(error).replace(f"{clone}/", ""))
                continue
            for record, trace in versions:
                if store.merge([(record, trace)], received=True):
                    changed.add(record.id)
                store.keep_earlier(record)
    synced.received += len(changed)


def _write(store: ExperienceStore, clone: Path) -> int:
    count = 0
    for version in _reviewed(store):
        content = json.dumps(version.model_dump(exclude_defaults=True), sort_keys=True)
        digest = hashlib.sha256(content.encode()).hexdigest()[:20]
        path = clone / FOLDER / digest[:2] / f"{digest}.jsonl"
        if not path.exists():
            count += write_records(path, [(version, store.trace(version.id))])
    return count


def _reviewed(store: ExperienceStore) -> Iterator[Record]:
    """What a model wrote stays here, unless a person has approved it at some time."""
    for record in store.everything():
        versions = [*store.revisions(record.id), record] if record.revised else [record]
        if record.author != "model" or any(each.status == "active" for each in versions):
            yield from (each.redacted() for each in versions if each.status != "pending")
