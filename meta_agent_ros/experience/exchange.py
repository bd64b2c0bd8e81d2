"""Experience as a file, to carry between robots: a header line, then one JSON record a line."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from meta_agent_ros.documents import MAX_BYTES, Document, write_whole
from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore, Trace
from meta_agent_ros.redaction import redact_data

FORMAT, VERSION = "meta_agent_ros.experience", 1
_BATCH = 256


def write_records(path: Path, records: Iterable[tuple[Record, Trace | None]]) -> int:
    count = 0
    with write_whole(path) as file:
        print(json.dumps({"format": FORMAT, "version": VERSION}), file=file)
        for record, trace in records:
            line = record.redacted().model_dump() | {"trace": redact_data(trace)}
            print(json.dumps(line, ensure_ascii=False), file=file)
            count += 1
    return count


def export_records(store: ExperienceStore, path: Path, robot: str = "") -> int:
    if path.resolve().is_relative_to(store.database.data_dir) and "sqlite3" in path.name:
        raise InputError(f"{path}: that is the store itself")
    chosen = (record for record in store.everything() if robot in ("", record.robot))
    return write_records(path, ((record, store.trace(record.id)) for record in chosen))


def import_records(store: ExperienceStore, path: Path) -> int:
    """All or nothing. Returns how many records were new, or revised later than ours."""
    records, changed = read_records(path), 0
    with store.database.transaction():
        while batch := list(islice(records, _BATCH)):
            changed += store.merge(batch, received=True)
    return changed


def read_records(path: Path) -> Iterator[tuple[Record, Trace | None]]:
    documents = _read_lines(path)
    header = next(documents, Document(str(path), {}))
    if header.data.get("format") != FORMAT:
        raise header.error((), "not a file that `meta-agent experience export` wrote")
    if header.data.get("version") != VERSION:
        raise header.error(("version",), f"this release reads version {VERSION}: upgrade it")
    for document in documents:
        if document.data == header.data:
            continue  # exports that were joined with cat
        trace = document.data.pop("trace", None)
        if not isinstance(trace, dict | None):
            raise document.error(("trace",), "expected keys and values")
        # Fresh ones would make a second import add the record again.
        for name in "id", "created":
            if name not in document.data:
                raise document.error((name,), "required")
        yield document.validate(Record), trace


def _read_lines(path: Path) -> Iterator[Document]:
    number = 0
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_BYTES), ""), 1):
                if len(line) == MAX_BYTES:
                    raise ValueError(f"the line is longer than {MAX_BYTES // 2**20} MiB")
                if line.strip():
                    if not isinstance(data := json.loads(line), dict):
                        raise ValueError("expected a JSON object")
                    yield Document(str(path), data, {(): number})
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path}: not UTF-8 text") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}:{number}: not one JSON record a line: {error}") from error
