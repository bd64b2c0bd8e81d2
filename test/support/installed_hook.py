"""Installs a hook as a package would, for the processes that start meanwhile."""

import os
from unittest.mock import patch


def installed_hook(folder, source):
    """`source` is a module that defines HOOKS, a list."""
    package, scope = folder / "hooks", {}
    (package / "own-1.dist-info").mkdir(parents=True)
    exec(source, scope)
    names = [f"HOOK_{index}" for index in range(len(scope["HOOKS"]))]
    (package / "own_hooks.py").write_text(f"{source}\n{', '.join(names)}, = HOOKS\n")
    (package / "own-1.dist-info" / "METADATA").write_text("Name: own\nVersion: 1\n")
    entries = "".join(f"{name} = own_hooks:{name}\n" for name in names)
    (package / "own-1.dist-info" / "entry_points.txt").write_text(
        f"[meta_agent_ros.hooks]\n{entries}"
    )
    paths = filter(None, [str(package), os.environ.get("PYTHONPATH")])
    return patch.dict(os.environ, PYTHONPATH=os.pathsep.join(paths))
