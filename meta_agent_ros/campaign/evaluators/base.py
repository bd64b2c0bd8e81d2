"""What every kind of evaluator has."""

import hashlib
import stat
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from meta_agent_ros.campaign.values import Input, Name, OneOrMore, Point
from meta_agent_ros.documents import Section
from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.hardware.profile.fields import AnyCase, Seconds

MONTH = 30 * 24 * 3600.0


class EvaluationError(MetaAgentError):
    """This point has failed. The others go on."""


class RefusedError(EvaluationError):
    """It says nothing about the point, as when the guard refuses it."""


class Evaluator(Section):
    """Paths are relative to `folder`, which holds the study."""

    kind: Annotated[str, AnyCase]
    timeout: Annotated[Seconds, Field(le=MONTH)] = 600.0
    inputs: dict[Name, Input] = {}  # the same at every point, as a fidelity's settings are
    depends_on: Annotated[tuple[Path, ...], OneOrMore] = ()  # further files that decide the outputs

    on_robot: ClassVar[bool] = False

    @property
    def runs_code(self) -> bool:
        """Whether the study decides what code runs, so that a model may not start it alone."""
        return True

    def check(self, names: Collection[str]) -> None:
        """Raises InputError if it cannot take points with these inputs."""

    def files(self, folder: Path) -> Sequence[Path]:
        """Those on which the outputs are known to depend."""
        return ()

    def sources(self, folder: Path) -> list[Path]:
        return [*self.files(folder), *(folder / path.expanduser() for path in self.depends_on)]

    def prepare(self, folder: Path) -> None:
        """Runs in a worker before a stage, and raises if no point could succeed."""

    def evaluate(self, point: Point, seed: int, folder: Path) -> object:
        """The outputs by name, or one number. Runs in a worker."""
        raise NotImplementedError

    def fingerprint(self, folder: Path) -> str:
        digest = hashlib.sha256(self.model_dump_json(exclude={"timeout"}).encode())
        for path in self.sources(folder):
            try:
                if not stat.S_ISREG(path.stat().st_mode):  # a pipe or a device may never end
                    raise InputError(f"{path}: not a regular file")
                with path.open("rb") as file:
                    digest.update(hashlib.file_digest(file, "sha256").digest())
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from error
        return digest.hexdigest()
