"""A latch that outlives its process: while this file exists, the robot is stopped."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


class LatchFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.trouble = ""  # why the file does not show the latch
        self._kept = ""
        self._writer = ThreadPoolExecutor(1, "latch")  # a slow disk must hold up no brake

    def read(self) -> str:
        """The reason for the stop, or an empty string. A file that cannot be read is a stop."""
        try:
            self._kept = self.path.read_text(errors="replace").strip() or f"{self.path} exists"
        except FileNotFoundError:
            self._kept = ""
        except OSError as error:
            self._kept = f"the latch file cannot be read: {error}"
        return self._kept

    def keep(self, reason: str) -> None:
        if reason != self._kept:
            self._kept = reason
            self._writer.submit(self._write, reason)

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, reason: str) -> None:
        try:
            if reason:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("w", errors="replace") as file:
                    print(reason, file=file, flush=True)
                    os.fsync(file.fileno())
            else:
                self.path.unlink(missing_ok=True)
            self.trouble = ""
        except OSError as error:
            self.trouble = f"a restart would not find the latch as it is now: {error}"
