"""Four writers, and 200 kills at random moments."""

import sys
import tempfile
from pathlib import Path

from support.killed_writers import acknowledged_and_lost

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        acknowledged, lost = acknowledged_and_lost(Path(folder), 200)
    print(f"200 kills: {acknowledged} records acknowledged, {len(lost)} lost")
    sys.exit(bool(lost))
