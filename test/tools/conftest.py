from support.tool_bench import bench  # noqa: F401
