"""Who is connected to whom: the topics, services and actions of the graph, at one moment."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from meta_agent_ros.ros.client.session import SESSION_PREFIX

NEVER = 10**18  # ns; each middleware reports "no deadline" as a huge number of its own
GUARD_SERVICE = "meta_agent_ros/srv/GetProfile"
_GUARD_HELPERS = "", "_backup", "_sender", "_recorder"
_FEEDBACK = "/_action/feedback"


@dataclass(frozen=True)
class End:
    """One node's end of a topic, a service or an action."""

    node: str
    type: str
    qos: Any = None

    def shown(self) -> dict[str, str]:
        shown = {"node": self.node, "type": self.type}
        for policy in ("reliability", "durability", "liveliness") if self.qos else ():
            shown[policy] = getattr(self.qos, policy).name.lower()
        for policy in ("deadline", "lifespan", "liveliness_lease_duration") if self.qos else ():
            if 0 < (nanoseconds := getattr(self.qos, policy).nanoseconds) < NEVER:
                shown[policy] = f"{nanoseconds / 1e9:g} s"
        return shown


@dataclass
class Channel:
    providers: list[End] = field(default_factory=list)  # publishers, or servers
    users: list[End] = field(default_factory=list)  # subscribers, or clients

    @property
    def types(self) -> set[str]:
        return {end.type for end in (*self.providers, *self.users)}


class Wiring:
    """Neither this node nor one that only looks, as `ros2 topic echo` does, is a topic's user."""

    def __init__(self, node: Any) -> None:
        self._node, self._own = node, node.get_fully_qualified_name()
        self._places = node.get_node_names_and_namespaces()
        self.nodes = sorted(_full_name(*place) for place in self._places)

    @property
    def topics(self) -> dict[str, Channel]:
        return {name: each for name, each in self._all_topics.items() if "/_action/" not in name}

    @cached_property
    def actions(self) -> dict[str, Channel]:
        def ends(found: list[End]) -> list[End]:
            return [End(end.node, end.type.removesuffix("_FeedbackMessage")) for end in found]

        return {
            name.removesuffix(_FEEDBACK): Channel(ends(each.providers), ends(each.users))
            for name, each in self._all_topics.items()
            if name.endswith(_FEEDBACK)
        }

    @cached_property
    def services(self) -> dict[str, Channel]:
        found: dict[str, Channel] = defaultdict(Channel)
        for name, end in self._by_node(self._node.get_service_names_and_types_by_node):
            found[name].providers.append(end)
        for name, end in self._by_node(self._node.get_client_names_and_types_by_node):
            if self._counts(end):
                found[name].users.append(end)
        return {name: each for name, each in found.items() if "/_action/" not in name}

    @cached_property
    def guards(self) -> set[str]:
        """By what they serve, since a launch file may have renamed them."""
        named = {end.node for end in self.servers_of(GUARD_SERVICE).values()}
        return {name + helper for name in named for helper in _GUARD_HELPERS}

    def servers_of(self, kind: str) -> dict[str, End]:
        """Each service of this type."""
        services = self.services.items()
        return {name: end for name, each in services for end in each.providers if end.type == kind}

    def only_looks(self, node: str) -> bool:
        return node.rpartition("/")[2].startswith(("_ros2cli", SESSION_PREFIX))

    def _counts(self, user: End) -> bool:
        return not (self.only_looks(user.node) or user.node == self._own)

    @cached_property
    def _all_topics(self) -> dict[str, Channel]:
        node, found = self._node, {}
        for name, _ in node.get_topic_names_and_types():
            publishers = list(map(_end, node.get_publishers_info_by_topic(name)))
            subscribers = map(_end, node.get_subscriptions_info_by_topic(name))
            found[name] = Channel(publishers, [e for e in subscribers if self._counts(e)])
        return found

    def _by_node(self, ask: Any) -> Iterator[tuple[str, End]]:
        for place in dict.fromkeys(self._places):
            with suppress(RuntimeError):  # it has gone since it was listed
                for name, types in ask(*place):
                    yield from ((name, End(_full_name(*place), kind)) for kind in types)


def _end(info: Any) -> End:
    return End(_full_name(info.node_name, info.node_namespace), info.topic_type, info.qos_profile)


def _full_name(name: str, namespace: str) -> str:
    return f"{namespace.rstrip('/')}/{name}"
