"""Nodes and clients. This package translates messages; the work is done below it."""

import os
import sys
from pathlib import Path

# The ROS wheels put their index into the Python environment, and nothing tells ament to look there.
_known = [each for each in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if each]
if sys.prefix not in _known and Path(sys.prefix, "share/ament_index").is_dir():
    os.environ["AMENT_PREFIX_PATH"] = os.pathsep.join([*_known, sys.prefix])
