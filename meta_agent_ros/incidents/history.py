"""Each incident as an experience record, so that an explanation can name earlier ones like it."""

from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.incidents.explanation import Explanation
from meta_agent_ros.incidents.listing import KIND

_MOST_EARLIER = 20


def add_history(found: Explanation, store: ExperienceStore) -> None:
    """Fills in the earlier ones. An incident that has no record yet gets one."""
    incident, cause = found.incident, found.cause
    record = Record(
        id=f"{KIND}-{incident.id}",
        created=incident.time,
        kind=KIND,
        summary=found.headline,
        outcome="neutral" if incident.trigger == "request" else "failure",
        failure_reason="" if incident.trigger == "request" else incident.reason,
        scope="robot",
        robot=incident.robot,
        profile_hash=incident.profile_hash,
        subject=cause.subject,
        tags=(cause.kind,),
        data={"incident": incident.id, "certainty": found.certainty, "remedy": cause.remedy},
    )
    store.merge([(record, None)])
    same = store.recent(kind=KIND, robot=incident.robot, subject=cause.subject, limit=1000)
    found.earlier = [
        {"id": each.data.get("incident", each.id), "summary": each.summary}
        for each in same
        if cause.kind in each.tags and each.created < incident.time and found.certainty != "unknown"
    ][:_MOST_EARLIER]
