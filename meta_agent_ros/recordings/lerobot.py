"""Reads the actions and states of a LeRobot dataset, of format 2 or 3, a batch at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, Field

from meta_agent_ros.documents import load_document
from meta_agent_ros.errors import InputError, import_extra

_INFO = Path("meta", "info.json")
_ACTION, _STATE, _EPISODE = "action", "observation.state", "episode_index"
_BATCH = 2048  # frames


def _flat(names: Any) -> Any:
    """Older datasets have `{motors: [...]}`, or a list in a list."""
    inner = list(names.values()) if isinstance(names, dict) else names
    is_nested = isinstance(inner, list) and len(inner) == 1 and isinstance(inner[0], list)
    return inner[0] if is_nested else names


class _Feature(BaseModel):
    names: Annotated[Any, BeforeValidator(_flat)] = None


class _Info(BaseModel):
    fps: Annotated[float, Field(ge=0.1, le=10_000)]
    features: dict[str, _Feature]


class Frames(NamedTuple):
    episodes: NDArray[np.int_]
    actions: NDArray[np.float64]  # (frames, names)
    states: NDArray[np.float64]  # of the same names; the actions, if the dataset has none


def is_dataset(path: Path) -> bool:
    return (path / _INFO).is_file()


class Dataset:
    def __init__(self, path: Path) -> None:
        document = load_document(path / _INFO)
        info = document.validate(_Info)
        names, seen = (info.features.get(key, _Feature()).names for key in (_ACTION, _STATE))
        if not (names and isinstance(names, list) and all(isinstance(n, str) for n in names)):
            raise document.error(("features", _ACTION), "expected the `names` of its joints")
        self.path, self.rate, self.names = path, info.fps, tuple(names)
        self._state_names = seen if isinstance(seen, list) and all(n in seen for n in names) else []
        self._files = sorted(path.glob("data/**/*.parquet"))
        if not self._files:
            raise InputError(f"{path}: it has no data/**/*.parquet")

    def frames(self) -> Iterator[Frames]:
        arrow, parquet = (import_extra(name, "lerobot") for name in ("pyarrow", "pyarrow.parquet"))
        columns = [_EPISODE, _ACTION, *[_STATE] * bool(self._state_names)]
        for file in self._files:
            try:
                with parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False) as table:
                    for column in set(columns) - set(table.schema_arrow.names):
                        raise InputError(f"{file}: it has no column {column}")
                    batches = table.iter_batches(_BATCH, columns=columns, use_threads=False)
                    yield from (self._frames(batch, file) for batch in batches)
            except (arrow.ArrowException, OSError, TypeError, ValueError) as error:
                cause = f"not a table of frames, or not yet fetched by Git LFS: {str(error)[:200]}"
                raise InputError(f"{file}: {cause}") from None

    def _frames(self, batch: Any, file: Path) -> Frames:
        def rows(column: str, width: int) -> NDArray[np.float64]:
            lists = batch[column].to_pylist()
            if any(row is None or len(row) != width for row in lists):
                raise InputError(f"{file}: {column}: each row must have {width} numbers")
            return np.array(lists, dtype=float)

        states = actions = rows(_ACTION, len(self.names))
        if names := self._state_names:
            states = rows(_STATE, len(names))[:, [names.index(name) for name in self.names]]
        return Frames(np.array(batch[_EPISODE].to_pylist(), dtype=int).ravel(), actions, states)
