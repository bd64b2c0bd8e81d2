"""A program as an evaluator."""

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Annotated, Any

from pydantic import BeforeValidator, Field

from meta_agent_ros.campaign.evaluators.base import EvaluationError, Evaluator
from meta_agent_ros.campaign.values import Point

KEPT_BYTES = 2**16  # of the end of what it prints
_SCRIPTS = (".py", ".sh", ".m", ".jl", ".R", ".js")


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


class Command(Evaluator):
    """`{name}` in an argument stands for that input, and stdin holds them all as JSON.

    No shell is involved. It prints its outputs last, as a JSON object or one number.
    """

    command: Annotated[
        tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...],
        Field(min_length=1),
        BeforeValidator(_words),
    ]

    def files(self, folder: Path) -> Sequence[Path]:
        """The program and its scripts. Any other file may be one that it writes."""
        named = [self.command[0], *(word for word in self.command if word.endswith(_SCRIPTS))]
        # os.path takes an argument that is too long for a name as no file, where pathlib raises.
        return [folder / w for w in named if os.path.isfile(folder / w)]  # noqa: PTH113

    def prepare(self, folder: Path) -> None:
        if "{" not in (program := self.command[0]) and not shutil.which(program):
            raise EvaluationError(f"there is no program {program} that can be run")

    def evaluate(self, point: Point, seed: int, folder: Path) -> object:
        values = {"seed": seed} | point
        line = [
            re.sub(r"\{(\w+)\}", lambda found: str(values.get(found[1], found[0])), word)
            for word in self.command
        ]
        with TemporaryFile() as given, ThreadPoolExecutor(1) as reader:
            given.write(json.dumps(values).encode())
            given.seek(0)
            pipe = subprocess.PIPE
            with subprocess.Popen(line, stdin=given, stdout=pipe, stderr=pipe) as process:
                reading = reader.submit(_tail, process.stderr)
                printed, complaint = _tail(process.stdout), reading.result()
        if process.returncode:
            raise EvaluationError(f"it exited with {process.returncode}: {complaint[-300:]}")
        for text in printed, printed.rpartition("\n")[2]:
            with suppress(ValueError):
                return json.loads(text)
        raise EvaluationError(f"its last line is not JSON or a number: {printed[-200:]!r}")


def _tail(stream: IO[bytes] | None) -> str:
    kept = b""
    while stream and (chunk := stream.read(KEPT_BYTES)):
        kept = (kept + chunk)[-KEPT_BYTES:]
    return kept.decode(errors="replace").strip()
