"""Run each from the project's root, as in `python -m benchmarks.guard.speed`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))  # for `support`
