"""How long one update of GuardedController's core takes, with -O2. It needs only a compiler."""

import os
import subprocess
import tempfile
from pathlib import Path


def main() -> None:
    source = Path(__file__).with_suffix(".cpp")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "controller_update")
        options = ["-std=c++17", "-O2", "-I", source.parents[2] / "controller", "-o", program]
        subprocess.run([os.environ.get("CXX", "c++"), *options, source], check=True)
        subprocess.run([program], check=True)


if __name__ == "__main__":
    main()
