"""`agent/query_experience`."""

from typing import TYPE_CHECKING, Any

import meta_agent_ros.msg as msg
import meta_agent_ros.srv as srv
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.experience.record import Record
from meta_agent_ros.ros.convert import time_message

if TYPE_CHECKING:
    from meta_agent_ros.ros.agent_node import AgentNode

MAX_RECORDS = 500
_COPIED = "id", "kind", "outcome", "robot", "profile_hash", "subject", "summary", "failure_reason"


def attach(agent: "AgentNode") -> None:
    def query(request: Any, response: Any) -> Any:
        filters = {name: getattr(request, name) for name in ("kind", "outcome", "subject")}
        limit, store = min(request.limit or MAX_RECORDS, MAX_RECORDS), agent.experience
        try:
            if request.text:
                found = store.search(request.text, robot=request.robot, limit=MAX_RECORDS)
                records = [
                    r for r in found if all(v in ("", getattr(r, k)) for k, v in filters.items())
                ]
            else:
                records = store.recent(robot=request.robot, limit=limit, **filters)
        except MetaAgentError as error:
            response.message = str(error)
            return response
        response.success, response.records = True, list(map(_message, records[:limit]))
        return response

    agent.node.create_service(srv.QueryExperience, "agent/query_experience", query)


def _message(record: Record) -> Any:
    return msg.Experience(
        created=time_message(record.created),
        record_json=record.model_dump_json(),
        **{name: getattr(record, name) for name in _COPIED},
    )
