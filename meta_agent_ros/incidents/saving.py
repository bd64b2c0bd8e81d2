"""Saves what the recorder has captured, and files its explanation. It runs as a process."""

import os
import pickle
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rosbags.typesys import Stores, get_typestore

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.incidents.folder import incident_folder, prune
from meta_agent_ros.recordings.heard import unpack
from meta_agent_ros.recordings.incident import Capture, write_incident
from meta_agent_ros.recordings.ring import Row
from meta_agent_ros.redaction import redact, secret_spans
from meta_agent_ros.store.database import Database

_TEXTS = "/Log", "/DiagnosticArray", "/String", "/Verdict", "/GuardStatus"  # ends of types' names
_TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
_NICENESS = 10


def save(capture: Capture) -> Path:
    """Raises OSError."""
    folder, incident = incident_folder(capture.data_dir), capture.incident
    folder.parent.mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, exist_ok=True)
    path = folder / f"{incident.id}.mcap"
    reason, profile = redact(incident.reason), redact(incident.profile_json)
    capture = capture._replace(incident=replace(incident, reason=reason, profile_json=profile))
    write_incident(path, capture, _cleaned(capture))
    prune(folder, capture.max_bytes, path)
    return path


def _cleaned(capture: Capture) -> Iterator[Row]:
    store = get_typestore(Stores.ROS2_JAZZY)
    for number, heard, sent, raw in capture.ring:
        if source := capture.sources.get(number):
            if source.type.endswith(_TEXTS):
                raw = _without_secrets(raw)
            elif source.type == _TRAJECTORY:  # the guard's own have spare bytes
                with suppress(struct.error, ValueError):
                    raw = raw[: unpack(store, raw, _TRAJECTORY)[1]]
            yield number, heard, sent, raw


def _without_secrets(raw: bytes) -> bytes:
    """A secret is overwritten within its string, so that the message keeps its layout."""
    # With a line's end for each string's, no secret is taken to go on into the next field.
    for start, end in secret_spans(raw.replace(b"\0", b"\n")):
        size = len(raw[start:end].partition(b"\0")[0])
        raw = raw[:start] + b"*" * size + raw[start + size :]
    return raw


def _explain(path: Path) -> str:
    """Imported only now, so that the file is on the disk as soon as can be."""
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.incidents.explanation import explain_file
    from meta_agent_ros.incidents.history import add_history

    with Database(path.parent.parent) as database:
        add_history(found := explain_file(path), ExperienceStore(database))
    return found.headline


def main() -> None:
    os.nice(_NICENESS)
    capture: Capture = pickle.load(sys.stdin.buffer)
    try:
        path = save(capture)
        code, said = 0, f"incident {path.stem}: {_explain(path)}"
    except (OSError, MetaAgentError) as error:
        code, said = 1, str(error)
    with suppress(BrokenPipeError):  # the recorder may have ended
        os.write(sys.stdout.fileno(), said.encode(errors="replace")[:2000])
    sys.exit(code)


if __name__ == "__main__":
    main()
