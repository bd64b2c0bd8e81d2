import os
import subprocess
import sys

from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.share import share_dir
from meta_agent_ros.store.database import Database

EXAMPLES = share_dir() / "examples"


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_python_node_has_a_joint_tuned(arm_graph):
    there = "--ros-args", "-r", f"__ns:={arm_graph.namespace}"
    assert "trial 1" in run(sys.executable, EXAMPLES / "tune_from_python.py", "elbow", *there)
    assert arm_graph.robot.gains("elbow").kp > 6


def test_cpp_node_reads_the_records_through_a_remapped_name(arm_graph, tmp_path):
    with Database(arm_graph.data_dir) as database:
        ExperienceStore(database).add(Record(kind="note", subject="waist", summary="oiled"))
    prefixes = {"CMAKE_PREFIX_PATH": os.environ.get("AMENT_PREFIX_PATH", sys.prefix)}
    python = f"-DPython3_EXECUTABLE={sys.executable}"
    run("cmake", "-S", EXAMPLES / "cpp", "-B", tmp_path, python, env=os.environ | prefixes)
    run("cmake", "--build", tmp_path)
    rule = f"agent/query_experience:={arm_graph.namespace}/agent/query_experience"
    assert run(tmp_path / "query_from_cpp", "waist", "--ros-args", "-r", rule) == "neutral: oiled\n"
