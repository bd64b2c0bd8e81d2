"""The robot that a command works on: the one behind the guard, or a simulated one."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from meta_agent_ros.cli.ros_setup import connected_robot

if TYPE_CHECKING:
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.robot.protocol import Robot


def robot_session(
    simulate: str, namespace: str, joints: Collection[str] = ()
) -> AbstractContextManager["Robot"]:
    if not simulate:
        return connected_robot(namespace, joints)
    from meta_agent_ros.sim.robot import SimulatedRobot

    return nullcontext(SimulatedRobot.load(simulate))


@contextmanager
def robot_and_store(
    simulate: str, namespace: str, data_dir: Path | None, joints: Collection[str] = ()
) -> Iterator[tuple["Robot", "ExperienceStore"]]:
    """A simulated robot's records are kept apart, since it has the real one's name."""
    from meta_agent_ros.experience.store import ExperienceStore
    from meta_agent_ros.store.database import Database, default_data_dir

    folder = (data_dir or default_data_dir()) / "simulated" if simulate else data_dir
    with Database(folder) as database, robot_session(simulate, namespace, joints) as robot:
        yield robot, ExperienceStore(database)
