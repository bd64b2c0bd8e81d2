"""What a running tool notes, besides its result: for its provenance record, and to be seen."""

from dataclasses import dataclass, field
from pathlib import Path

from meta_agent_ros.llm.model import Image
from meta_agent_ros.provenance.fingerprints import content_hash
from meta_agent_ros.provenance.record import new_id


@dataclass(frozen=True)
class Trace:
    id: str = field(default_factory=new_id)  # that the record will have
    parents: list[str] = field(default_factory=list)
    files_read: dict[str, str] = field(default_factory=dict)
    files_written: dict[str, str] = field(default_factory=dict)
    images: list[Image] = field(default_factory=list)

    def read(self, path: Path) -> None:
        if hashed := content_hash(path):
            self.files_read[str(path)] = hashed

    def wrote(self, path: Path) -> None:
        if hashed := content_hash(path):
            self.files_written[str(path)] = hashed
