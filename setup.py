"""Installs the shared files where ROS packages keep them. All else is in setup.cfg."""

from pathlib import Path

from setuptools import setup

SHARE = "share/meta_agent_ros"
FOLDERS = ("launch", "config", "hardware_profiles", "interfaces", "bench_hardware", "controller")
FILES = [
    path
    for folder in FOLDERS
    for path in sorted(Path(folder).rglob("*"))
    if path.is_file() and path.suffix != ".pyc"
]

setup(
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/meta_agent_ros"]),
        ("lib/meta_agent_ros", ["nodes/agent", "nodes/guard", "nodes/sim"]),
        (SHARE, ["package.xml", "CMakeLists.txt"]),
        *((f"{SHARE}/{path.parent}", [str(path)]) for path in FILES),
    ]
)
