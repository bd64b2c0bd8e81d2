"""`meta-agent build-interfaces`"""

import typer

from meta_agent_ros.cli.ros_setup import require_ros


def register(app: typer.Typer) -> None:
    @app.command("build-interfaces")
    def build_interfaces() -> None:
        """Build our ROS messages into this virtual environment. colcon users need not."""
        require_ros()
