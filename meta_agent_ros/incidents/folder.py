"""The folder of incidents: finding one, and keeping the folder within its size."""

import re
import time
from contextlib import suppress
from pathlib import Path

from meta_agent_ros.errors import InputError
from meta_agent_ros.store.database import default_data_dir

_OURS = re.compile(r"\d{8}-\d{6}-\d{3}\.(mcap|html|part)")
_ABANDONED = 600.0  # seconds after which nobody is still writing a part


def incident_folder(data_dir: Path | str | None) -> Path:
    return Path(data_dir or default_data_dir()).expanduser().resolve() / "incidents"


def incident_files(data_dir: Path | None) -> list[Path]:
    """The oldest first."""
    return sorted(incident_folder(data_dir).glob("*.mcap"))


def find_incident(name: str, data_dir: Path | None) -> Path:
    """By the start of its id, or `last`."""
    files = incident_files(data_dir)
    if not files:
        raise InputError(f"there are no incidents in {incident_folder(data_dir)}")
    found = files[-1:] if name == "last" else [f for f in files if f.stem.startswith(name)]
    if len(found) != 1:
        count = f"{len(found)} incidents have" if found else "no incident has"
        raise InputError(f"{count} an id like {name[:80]!r}; `meta-agent incidents` lists them")
    return found[0]


def prune(folder: Path, max_bytes: int, keep: Path) -> None:
    """Deletes the oldest of our own files, but never `keep`."""
    total = 0
    for path in sorted((p for p in folder.iterdir() if _OURS.fullmatch(p.name)), reverse=True):
        with suppress(FileNotFoundError):  # another robot's recorder may prune too
            status = path.stat()
            total += status.st_size
            is_abandoned = time.time() - status.st_mtime > _ABANDONED
            if is_abandoned if path.suffix == ".part" else total > max_bytes and path != keep:
                path.unlink()
