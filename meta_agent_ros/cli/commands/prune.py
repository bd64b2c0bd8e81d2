"""`meta-agent prune`"""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from meta_agent_ros.cli.options import DataDir, Json
from meta_agent_ros.cli.output import print_json
from meta_agent_ros.errors import StoreError

_FOLDERS = "tuning", "plots"
_PRUNED = ".html", ".png", ".svg"  # a tuning's gains.yaml may be in use, so it stays


def register(app: typer.Typer) -> None:
    app.command()(prune)


def prune(
    days: Annotated[float, typer.Option(min=0, help="Keep what is newer than this.")] = 30,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    data_dir: DataDir = None,
    json: Json = False,
) -> None:
    """Delete old traces, reports and plots. Records, provenance and gains files are kept."""
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.store.database import Database

    before = time.time() - days * 86_400
    with Database(data_dir) as database:
        traces, size = ExperienceStore(database).prune_traces(before, dry_run)
        try:
            files = list(_old_files(database.data_dir, before))
            size += sum(path.stat().st_size for path in files)
            for path in () if dry_run else files:
                path.unlink()
        except OSError as error:
            raise StoreError(f"{error.filename}: {error.strerror}") from error
        if traces and not dry_run:
            database.query("VACUUM")
    if json:
        print_json({"traces": traces, "files": len(files), "bytes": size, "deleted": not dry_run})
    else:
        verb = "Would delete" if dry_run else "Deleted"
        print(f"{verb} {traces} traces and {len(files)} files, {size / 2**20:.1f} MiB in all.")


def _old_files(data_dir: Path, before: float) -> Iterator[Path]:
    for folder in _FOLDERS:
        for path in (data_dir / folder).rglob("*"):
            plain = path.is_file() and not path.is_symlink()
            if plain and path.suffix in _PRUNED and path.stat().st_mtime < before:
                yield path
