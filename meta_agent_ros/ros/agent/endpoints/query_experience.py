"""`agent/query_experience`."""

from typing import TYPE_CHECKING, Any

import meta_agent_ros.msg as msg
import meta_agent_ros.srv as srv
from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.experience.query import MAX_HITS, Query
from meta_agent_ros.experience.record import Record
from meta_agent_ros.ros.convert import time_message

if TYPE_CHECKING:
    from meta_agent_ros.ros.agent.node import AgentNode

_COPIED = "id", "kind", "outcome", "robot", "profile_hash", "subject", "summary", "failure_reason"


def attach(agent: "AgentNode") -> None:
    def query(request: Any, response: Any) -> Any:
        only: Any = {n: getattr(request, n) for n in ("kind", "outcome", "robot", "subject")}
        limit, store = min(request.limit or MAX_HITS, MAX_HITS), agent.experience
        try:
            if request.text:
                asked = Query(
                    text=request.text,
                    robot=request.robot,
                    text_required=True,
                    only=only,
                    limit=limit,
                )
                records = [hit.record for hit in store.retrieve(asked)]
            else:
                records = store.recent(limit=limit, **only)
        except MetaAgentError as error:
            response.message = str(error)
            return response
        response.success, response.records = True, list(map(_message, records))
        return response

    agent.node.create_service(srv.QueryExperience, "agent/query_experience", query)


def _message(record: Record) -> Any:
    return msg.Experience(
        created=time_message(record.created),
        record_json=record.model_dump_json(),
        **{name: getattr(record, name) for name in _COPIED},
    )
