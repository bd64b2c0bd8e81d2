"""The saved incidents, each with the cause that is on record for it."""

from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.incidents.folder import incident_files
from meta_agent_ros.recordings.incident import read_incident

KIND = "incident"  # of their experience records


def list_incidents(store: ExperienceStore, limit: int) -> list[dict[str, Any]]:
    """The oldest first. One that has not been explained yet has no cause."""
    causes = {each.id: each.summary for each in store.recent(kind=KIND, status="", limit=None)}
    found = []
    for path in incident_files(store.database.data_dir)[-limit:]:
        try:
            incident = read_incident(path)
            robot, reason = incident.robot, incident.reason
        except InputError as error:
            robot, reason = "", str(error)
        cause = causes.get(f"{KIND}-{path.stem}")
        found.append({"id": path.stem, "robot": robot, "reason": reason, "cause": cause})
    return found
