"""Check a launch or parameter file."""

from typing import Any

from meta_agent_ros.documents import MAX_BYTES, parse_document
from meta_agent_ros.errors import InputError
from meta_agent_ros.tools import ros_files
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

_UNCHECKED = {"not_checked": "whether its packages and files exist"}


@tool(risk="read_only", traced=True, tags="launch parameter yaml config valid typo")
def check_ros_file(context: ToolContext, path: str) -> dict[str, Any]:
    """Find mistakes in a parameter file or a launch file. Nothing is launched."""
    with context.files.open(path) as file:
        source = file.read(MAX_BYTES)
    context.trace.read(context.files.readable(path))
    suffix = path.rpartition(".")[2].lower()
    if suffix in ("yaml", "yml"):
        return _parameter_file(context, path, source)
    if suffix not in ("py", "xml", "launch"):
        raise InputError(f"path: {path} is not a .yaml, .py, .xml or .launch file")
    check = ros_files.python_launch_problems if suffix == "py" else ros_files.xml_launch_problems
    return {"problems": check(source)} | _UNCHECKED


def _parameter_file(context: ToolContext, path: str, source: bytes) -> dict[str, Any]:
    try:
        data = parse_document(source.decode("utf-8-sig", "replace"), path).data
    except InputError as error:
        return {"problems": [str(error)]}
    if isinstance(data, dict) and isinstance(data.get("launch"), list):
        return {"problems": ros_files.yaml_launch_problems(data["launch"])} | _UNCHECKED
    nodes, problems = ros_files.parameters_by_node(data)
    running, unseen = context.graph.nodes() if context.graph else (), []
    for name, stated in nodes.items():
        found = [node for node in running if node.endswith(f"/{name}")]
        if context.graph and len(found) == 1:
            problems += ros_files.differences(name, stated, context.graph.parameters(found[0], ""))
        else:
            unseen.append(name)
    unchecked = f"names and types for {', '.join(unseen)}, since no one such node runs"
    return {"problems": problems} | ({"not_checked": unchecked} if unseen else {})


TOOLSET = Toolset(lambda context: [] if context.files.obstacle else [check_ros_file])
