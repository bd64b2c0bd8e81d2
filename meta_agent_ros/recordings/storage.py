"""Opens a bag's files one by one, since rosbags loses a whole folder, or a topic, to one oddity."""

import re
import shutil
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from meta_agent_ros.documents import parse_document, read_bytes
from meta_agent_ros.errors import InputError

SUFFIXES = (".mcap", ".db3", ".bag")
METADATA = "metadata.yaml"  # it stands for its folder
MAX_METADATA_BYTES = 4 * 2**20
_MAGIC, _RECORD = b"\x89MCAP0\r\n", struct.Struct("<BQ")
_FOOTER, _DATA_END = 0x02, 0x0F
_ZSTD = b"\x28\xb5\x2f\xfd"


@dataclass
class Storage:
    readers: list[Any] = field(default_factory=list)  # rosbags' own, open
    stated: Counter[str] = field(default_factory=Counter)  # messages of each topic, by the metadata
    notes: list[str] = field(default_factory=list)  # of what is lost or left out

    @property
    def connections(self) -> list[Any]:
        return [connection for reader in self.readers for connection in reader.connections]


@contextmanager
def opened(path: Path) -> Iterator[Storage]:
    from rosbags import rosbag1, rosbag2

    if not (path := Path(path)).exists():
        raise InputError(f"{path}: no such file or folder")
    path, storage = path.parent if path.name == METADATA else path, Storage()
    try:
        with ExitStack() as stack:
            files = _files(path, storage) if path.is_dir() else [path]
            for file in files:
                if len(files) > 1 and not file.stat().st_size:
                    storage.notes.append(f"{file.name} is empty")
                    continue
                whole = _mended(file, stack, storage.notes)
                kind = rosbag1.Reader if whole.suffix.lower() == ".bag" else rosbag2.Reader
                storage.readers.append(stack.enter_context(kind(whole)))
            if not all(isinstance(each.topic, str) for each in storage.connections):
                raise ValueError("a topic has no name")
            yield storage
    except InputError:
        raise
    except Exception as error:  # a damaged bag surfaces as any of its storage layers' errors
        raise InputError(f"{path}: not a readable rosbag: {error}") from error


def unpacker(connection: Any) -> Callable[[bytes], Any]:
    """Raises InputError if its type is not understood."""
    from rosbags.interfaces import MessageDefinitionFormat as Format
    from rosbags.serde import SerdeError
    from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    kind, (text, form) = connection.msgtype, (connection.msgdef.data, connection.msgdef.format)
    encoding = getattr(connection.ext, "serialization_format", None)  # ROS 1 has none
    try:
        if kind.count("/") == 1:
            kind = kind.replace("/", "/msg/")
        if "/msg/" not in kind:
            raise ValueError("it is the traffic of a service or an action")
        if encoding not in (None, "cdr"):
            raise ValueError(f"it is stored as {encoding}")
        # Bags from before Iron carry no definitions.
        store = get_typestore(Stores.ROS2_JAZZY if form == Format.NONE else Stores.EMPTY)
        if form == Format.MSG:
            store.register(get_types_from_msg(text, kind))
        elif form == Format.IDL:
            for part in filter(str.strip, re.split(r"={80}\nIDL: .*\n", text)):
                store.register(get_types_from_idl(part))
        if kind not in store.types:
            raise ValueError("the bag does not define it")
    except Exception as error:
        raise InputError(
            f"{connection.topic}: {kind} cannot be read: {str(error)[:200]}"
        ) from error
    unpack = store.deserialize_cdr if encoding else store.deserialize_ros1

    def unpacked(raw: bytes) -> Any:
        try:
            return unpack(raw, kind)
        except SerdeError as error:
            raise ValueError(f"{connection.topic}: {error}") from error

    return unpacked


def uncompressed(raw: bytes) -> bytes:
    """Of a ROS 2 message. One that is not compressed begins with a zero."""
    if raw[:4] != _ZSTD:
        return raw
    import zstandard

    return zstandard.ZstdDecompressor().stream_reader(raw).read()


def _files(folder: Path, storage: Storage) -> list[Path]:
    kept = (*SUFFIXES, ".zstd")
    found = sorted(file for file in folder.iterdir() if file.suffix.lower() in kept)
    # The recorder writes it last, if it can.
    if not (metadata := folder / METADATA).is_file() or not metadata.stat().st_size:
        if not found:
            raise InputError(f"{folder}: not a rosbag: it has no {METADATA}, .mcap or .db3 file")
        # One that was being compressed is there twice.
        return [file for file in found if file.with_suffix("") not in found]
    document = parse_document(read_bytes(metadata, MAX_METADATA_BYTES), str(metadata))
    try:
        stated = document.data["rosbag2_bagfile_information"]
        files = [folder / Path(name).name for name in stated["relative_file_paths"]]
        for each in stated["topics_with_message_count"]:
            if not isinstance(topic := each["topic_metadata"]["name"], str):
                raise ValueError("a topic has no name")
            storage.stated[topic] += int(each["message_count"])
    except (KeyError, TypeError, ValueError) as error:
        remedy = "without this file, the bag is read from the others"
        raise InputError(f"{metadata}: it is damaged ({error!r}); {remedy}") from error
    storage.notes += (
        f"{f.name} is not in {METADATA}, so is not read" for f in found if f not in files
    )
    return list(dict.fromkeys(files))


def _mended(file: Path, stack: ExitStack, notes: list[str]) -> Path:
    """The file itself, or a copy that rosbags can read."""

    def scratch(name: str) -> Path:
        return Path(stack.enter_context(TemporaryDirectory()), name)

    if file.suffix == ".zstd":
        import zstandard

        with file.open("rb") as source, (file := scratch(file.stem)).open("wb") as target:
            zstandard.ZstdDecompressor().copy_stream(source, target)
    if (log := Path(f"{file}-wal")).is_file() and log.stat().st_size:  # rosbags would ignore it
        remedy = f"once its recorder has ended, run: sqlite3 {file} 'PRAGMA wal_checkpoint'"
        raise InputError(f"{log}: the bag's last messages are still in this log; {remedy}")
    if file.suffix.lower() == ".mcap" and (length := _length_if_cut_off(file)):
        lost = f"its last {file.stat().st_size - length:,} bytes, and what was not yet written"
        notes.append(f"{file.name} was cut off, as when its recorder is killed: {lost}, are lost")
        with (file := Path(shutil.copyfile(file, scratch(file.name)))).open("r+b") as copy:
            copy.truncate(copy.seek(length))
            copy.write(_RECORD.pack(_FOOTER, 20) + bytes(20) + _MAGIC)  # it names no index
        _index(file, file := scratch(file.name))
    return file


def _index(source: Path, target: Path) -> None:
    """Without an index, rosbags refuses messages that are not in the order of their times."""
    from mcap import records, writer
    from mcap.stream_reader import StreamReader

    with source.open("rb") as old, target.open("wb") as new:
        copy = writer.Writer(new, compression=writer.CompressionType.NONE)
        copy.start("ros2")
        schemas, channels = {0: 0}, dict[int, int]()
        for each in StreamReader(old).records:
            if isinstance(each, records.Schema) and each.id not in schemas:
                schemas[each.id] = copy.register_schema(each.name, each.encoding, each.data)
            elif isinstance(each, records.Channel) and each.id not in channels:
                own = each.topic, each.message_encoding, schemas[each.schema_id]
                channels[each.id] = copy.register_channel(*own)
            elif isinstance(each, records.Message):
                copy.add_message(channels[each.channel_id], each.log_time, each.data, 0)
        copy.finish()  # type: ignore[no-untyped-call]
    source.unlink()


def _length_if_cut_off(file: Path) -> int:
    """Of an MCAP file's whole records of data. 0 if it needs no mending, or is beyond it."""
    size, end = file.stat().st_size, len(_MAGIC)
    with file.open("rb") as source:
        start = source.read(end)
        source.seek(max(size - end, end))
        if start != _MAGIC or source.read() == _MAGIC:
            return 0
        while source.seek(end) + _RECORD.size <= size:
            kind, length = _RECORD.unpack(source.read(_RECORD.size))
            if kind in (0, _DATA_END) or end + _RECORD.size + length > size:
                break
            end += _RECORD.size + length
    return end if end > len(_MAGIC) else 0
