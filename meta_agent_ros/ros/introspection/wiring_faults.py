"""Ends that were meant to connect and do not, and those that connect around the guard."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import product

from rclpy.qos import QoSCompatibility, qos_check_compatible

from meta_agent_ros.diagnosis.finding import Finding, listed
from meta_agent_ros.diagnosis.names import is_misspelling, resembles
from meta_agent_ros.hardware.profile import HardwareProfile
from meta_agent_ros.ros.client.session import UNDISCOVERED_NODE
from meta_agent_ros.ros.introspection.wiring import Channel, End, Wiring

OWN_ACTIONS = "follow_joint_trajectory", "gripper_cmd"
_VERBS = {
    "topic": ("subscribes to", "publishes"),
    "service": ("calls", "serves"),
    "action": ("sends goals to", "serves"),
}


def wiring_findings(wiring: Wiring) -> Iterator[Finding]:
    kinds = {"topic": wiring.topics, "service": wiring.services, "action": wiring.actions}
    for kind, channels in kinds.items():
        for name, channel in channels.items():
            yield from mismatches(name, channel, kind)
        yield from _near_misses(kind, channels)
    for name, count in Counter(wiring.nodes).items():
        if count > 1 and not wiring.only_looks(name):
            cause = f"{count} nodes have this name, so calls and parameters reach either"
            remedy = "end one, or rename it. One that was just killed stays listed for some 20 s"
            yield Finding("duplicate_node", name, cause, remedy)


def mismatches(name: str, channel: Channel, kind: str = "topic") -> Iterator[Finding]:
    """By pairs of nodes, since a node may listen twice in order to suit any publisher."""
    uses, provides = _VERBS[kind]
    for offered, wanted in product(_by_node(channel.providers), _by_node(channel.users)):
        provider, user = offered[0], wanted[0]
        pairs = [pair for pair in product(offered, wanted) if pair[0].type == pair[1].type]
        if not pairs:
            cause = f"{provider.node} {provides} it as {provider.type}, but {user.node} {uses} it"
            remedy = "make one of them use the other's type"
            yield Finding("type_mismatch", name, f"{cause} as {user.type}", remedy)
        elif kind == "topic" and all(reasons := [_refusal(*pair) for pair in pairs]):
            cause = f"{user.node} gets nothing from {provider.node}: {reasons[0]}"
            remedy = "the subscriber may ask for no more than the publisher offers: change either"
            yield Finding("qos_mismatch", name, cause, remedy)


def bypasses(
    wiring: Wiring, profile: HardwareProfile, resolve: Callable[[str], str]
) -> Iterator[Finding]:
    """Commands that reach a controller of the profile without being checked."""
    topics = wiring.topics
    for name, controller in profile.controllers.items():
        topic = resolve(controller.topic)
        for end in topics.get(topic, Channel()).providers:
            if end.node not in wiring.guards and UNDISCOVERED_NODE not in end.node:
                cause = f"{end.node} publishes on {topic}, around the guard"
                yield Finding("around_the_guard", name, cause, f"remap it to guard/{name}/command")
        # A gripper's `topic` is an action.
        own = {topic, *(f"{topic.rpartition('/')[0]}/{action}" for action in OWN_ACTIONS)}
        if controller.node:
            own |= {f"{resolve(controller.node)}/{action}" for action in OWN_ACTIONS}
        for action in sorted(own & wiring.actions.keys()):
            for end in wiring.actions[action].users:
                is_idle = end.node in map(resolve, controller.idle_clients)
                if not (end.node in wiring.guards or UNDISCOVERED_NODE in end.node or is_idle):
                    cause = f"{end.node} is a client of {action}, whose goals the guard never sees"
                    remedy = f"point it at guard/{name}/{action.rpartition('/')[2]}"
                    remedy += f", or list it in controllers.{name}.idle_clients if it sends none"
                    yield Finding("around_the_guard", name, cause, remedy, "warning")


def _near_misses(kind: str, channels: Mapping[str, Channel]) -> Iterator[Finding]:
    uses, provides = _VERBS[kind]
    offered = {name: each for name, each in channels.items() if each.providers}
    wanted = {name: each for name, each in channels.items() if each.users}
    for (asked, user), (given, provider) in product(wanted.items(), offered.items()):
        if (user.providers and (provider.users or kind != "topic")) or asked == given:
            continue
        if user.types.isdisjoint(provider.types):
            continue
        # Where the user is served already, another namespace is probably another robot's.
        if (is_misspelling if user.providers else resembles)(asked, given):
            users, providers = _nodes(user.users), _nodes(provider.providers)
            if users == providers:
                continue  # a filter's input and output
            lonely = given if user.providers else asked
            cause = f"{users} {uses} {asked}, but {providers} {provides} {given}"
            remedy = "if they are meant to meet, correct or remap one of the names"
            yield Finding("near_miss_name", lonely, cause, remedy, "warning")


def _refusal(publisher: End, subscriber: End) -> str:
    verdict, reason = qos_check_compatible(publisher.qos, subscriber.qos)
    errors = [part.removeprefix("ERROR: ") for part in reason.split(";") if "ERROR" in part]
    return "; ".join(errors) if verdict == QoSCompatibility.ERROR else ""


def _by_node(ends: list[End]) -> list[list[End]]:
    return [[e for e in ends if e.node == node] for node in dict.fromkeys(e.node for e in ends)]


def _nodes(ends: list[End]) -> str:
    return listed(end.node for end in ends)
