"""An incident's file: a ROS 2 bag in MCAP, with a channel for each sender on each topic."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from meta_agent_ros.errors import InputError
from meta_agent_ros.recordings.heard import Heard, unpack
from meta_agent_ros.recordings.ring import Ring, Row

NOTES_TOPIC = "guard/notes"  # the recorder's own observations, as JSON; only in its files
MAX_UNPACKED_BYTES = 2**29
_METADATA = "meta_agent_incident"


@dataclass(frozen=True)
class Incident:
    trigger: str  # stop, death, abort, hardware or request
    reason: str
    time: float
    namespace: str
    robot: str
    profile_hash: str
    profile_json: str

    @property
    def id(self) -> str:
        """They sort by time, which is in UTC."""
        second = time.strftime("%Y%m%d-%H%M%S", time.gmtime(self.time))
        return f"{second}-{int(self.time % 1 * 1000):03d}"


class Note(NamedTuple):
    kind: str  # stall, outsider, stop_requested, or one of an incident's triggers
    subject: str
    time: float  # at which it began
    seconds: float = 0.0


class Source(NamedTuple):
    topic: str
    type: str
    sender: str


class Capture(NamedTuple):
    """What the recorder hands to the process that saves it."""

    incident: Incident
    ring: Ring
    sources: Mapping[int, Source]
    definitions: Mapping[str, str]  # of each type
    data_dir: str
    max_bytes: int  # of all incidents together


def write_incident(path: Path, capture: Capture, rows: Iterable[Row]) -> None:
    """The file is whole or absent. Raises OSError."""
    from mcap.writer import Writer

    unfinished = path.with_suffix(".part")
    try:
        with unfinished.open("wb") as file:
            writer = Writer(file)
            writer.start("ros2", "meta_agent_ros")
            writer.add_metadata(_METADATA, {"json": json.dumps(asdict(capture.incident))})
            schemas = {
                kind: writer.register_schema(kind, "ros2msg", text.encode())
                for kind, text in capture.definitions.items()
            }
            channels: dict[Source, int] = {}
            for number, heard, sent, raw in rows:
                if (source := capture.sources[number]) not in channels:
                    about = {"offered_qos_profiles": "", "sender": source.sender}
                    schema = schemas[source.type]
                    channels[source] = writer.register_channel(source.topic, "cdr", schema, about)
                writer.add_message(channels[source], heard, raw, sent)
            writer.finish()  # type: ignore[no-untyped-call]
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def read_incident(path: Path) -> Incident:
    with _opened(path) as reader:
        for record in reader.iter_metadata():
            if record.name == _METADATA:
                from pydantic import TypeAdapter

                return TypeAdapter(Incident).validate_json(record.metadata["json"])
    remedy = f"check it with `meta-agent doctor --bag {path}`"
    raise InputError(f"{path}: it is MCAP, but the recorder did not write it: {remedy}")


def is_incident(path: Path) -> bool:
    try:
        return bool(read_incident(path))
    except InputError:
        return False


def incident_messages(path: Path) -> Iterator[Heard]:
    """Unpacked by the definitions in the file, so it needs no ROS."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.EMPTY)
    with _opened(path) as reader:
        summary = reader.get_summary()
        if sum(chunk.uncompressed_size for chunk in summary.chunk_indexes) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 20} MB")
        for schema in summary.schemas.values():
            store.register(get_types_from_msg(schema.data.decode(), schema.name))
        for schema, channel, record in reader.iter_messages():
            message = unpack(store, record.data, schema.name)[0]
            sender, sent = channel.metadata.get("sender", ""), record.publish_time / 1e9
            yield Heard(channel.topic, schema.name, record.log_time / 1e9, message, sender, sent)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from mcap.reader import SeekingReader
    from mcap.writer import MCAP0_MAGIC

    try:
        with path.open("rb") as file:
            if file.read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
                raise InputError(f"{path}: not an incident: it is no MCAP file")
            file.seek(-len(MCAP0_MAGIC), os.SEEK_END)
            if file.tell() == 0 or file.read() != MCAP0_MAGIC:
                raise InputError(f"{path}: it is cut short; `mcap recover` can save what is left")
            file.seek(0)
            yield SeekingReader(file, validate_crcs=True, record_size_limit=MAX_UNPACKED_BYTES)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error
    except Exception as error:  # damage surfaces as the error of whichever layer meets it
        raise InputError(f"{path}: it is damaged: {error or type(error).__name__}") from error
