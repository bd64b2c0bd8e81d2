"""Expands a xacro file in a process of its own, since its macros and expressions may never end."""

import json
import resource
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from meta_agent_ros.errors import InputError, import_extra
from meta_agent_ros.hardware.importing.packages import find_package

MAX_CPU_SECONDS = 10
MAX_MEMORY = 2**30
_MAX_WAIT = 120  # for one that uses no CPU, as when it includes a pipe


def expand(
    path: Path,
    arguments: dict[str, str],
    max_bytes: int,
    packages: Mapping[str, Path] | None = None,
) -> bytes:
    import_extra("xacro", "xacro")
    folders = {name: str(folder.resolve()) for name, folder in (packages or {}).items()}
    order = json.dumps([str(path), arguments, max_bytes, MAX_CPU_SECONDS, folders]).encode()
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=order,
            stdout=subprocess.PIPE,
            timeout=_MAX_WAIT,
        )
    except subprocess.TimeoutExpired:
        raise InputError(f"{path}: xacro: it did not end within {_MAX_WAIT} s") from None
    if done.returncode == -signal.SIGKILL:
        raise InputError(f"{path}: xacro: it needs more than {MAX_CPU_SECONDS} s of CPU time")
    if done.returncode:
        cause = done.stdout.decode(errors="replace") or f"exit code {done.returncode}"
        raise InputError(f"{path}: xacro: {cause}")
    return done.stdout


def _serve(
    path: str, arguments: dict[str, str], max_bytes: int, seconds: int, packages: dict[str, str]
) -> int:
    """Prints the URDF, or else why there is none."""
    xacro = import_extra("xacro", "xacro")
    finder: Any = import_extra("xacro.substitution_args", "xacro")
    given = {name: Path(folder) for name, folder in packages.items()}

    def find(package: str) -> str:
        return str(find_package(package, Path(path), given))

    finder._eval_find = finder._eval_dict["find"] = find  # xacro has no option for this
    try:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
        with redirect_stdout(sys.stderr):
            expanded = xacro.process_file(path, mappings=arguments).toxml().encode()
        if len(expanded) > max_bytes:
            raise InputError(f"it expands to more than {max_bytes / 2**20:g} MiB")
    except Exception as error:
        cause = getattr(error, "exc", None) or error  # xacro wraps errors
        if isinstance(cause, InputError):
            print(cause, end="")
        elif isinstance(cause, MemoryError):
            print(f"it needs more than {MAX_MEMORY / 2**30:g} GiB of memory", end="")
        else:
            print(str(error)[:1000].strip() or repr(error), end="")
            for macro in (getattr(xacro, "macrostack", None) or [])[-1:]:
                print(f", in the macro {macro.body.getAttribute('name')}", end="")
        return 1
    sys.stdout.buffer.write(expanded)
    return 0


if __name__ == "__main__":
    sys.exit(_serve(*json.load(sys.stdin)))
