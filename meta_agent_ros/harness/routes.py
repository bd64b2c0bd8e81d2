"""The approaches that a packet can suggest, each with the checks that show it worked."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

CHECKS = {
    "validate_command": "Have the guard judge the command before it is sent",
    "measured_state": "Read the joint states afterwards; a finished command is not an arrival",
    "tuning_trial": "Keep gains only if a trial measured them better",
    "simulate_first": "Try it on the simulated robot first",
    "signal_figures": "Back the diagnosis with figures from a recording",
    "live_graph": "Confirm it on the running graph",
    "tests": "Build, and run the tests",
    "all_points_ran": "Look at the study's failed points before trusting its front",
}


@dataclass(frozen=True)
class Route:
    name: str
    advice: str
    words: str  # a pattern for prompts, in English and Chinese
    tools: tuple[str, ...]  # a task that ran one of these took this route
    checks: tuple[str, ...]
    moves: bool = False


# Where several fit, the first is taken.
ROUTES = (
    Route(
        "campaign",
        "Run it as a study, so that each point is recorded",
        r"sweep|pareto|campaign|study|trade-?off|扫描|帕累托|多目标",
        ("run_study", "resume_campaign", "run_campaign"),
        ("all_points_ran",),
    ),
    Route(
        "tune",
        "Let the tuner identify the joint and design its gains",
        r"\btun(e|ing)|\bpid\b|\bgains?\b|sluggish|overshoot|整定|增益",
        ("tune", "tune_pid"),
        ("tuning_trial",),
        moves=True,
    ),
    Route(
        "code",
        "Change the code or configuration, and test it",
        r"\bfix(e[sd]|ing)?\b|implement|refactor|compile|\bbuild|\badd\b|修复|编译|实现",
        ("edit_file", "write_file", "merge_agent", "edit", "write"),
        ("tests",),
    ),
    Route(
        "signals",
        "Measure it in a recording before changing anything",
        r"bag\b|jitter|oscillat|vibrat|\blag\b|noise|抖动|振荡|振动|延迟",
        ("summarise_signal", "signal_lag", "run_experiment"),
        ("signal_figures",),
    ),
    Route(
        "move",
        "Move through the guard, slowly at first",
        r"\bmove|\bdrive|\bhome\b|\bturn\b|\bpark|移动|转到|回零",
        ("move_joints", "drive", "drive_to", "send_goal"),
        ("validate_command", "measured_state"),
        moves=True,
    ),
    Route(
        "inspect",
        "Look at the profile and the running graph",
        r"\bwhy\b|\bwhich\b|topic|parameter|stale|为什么|话题|参数",
        ("list_topics", "sample_topic", "list_nodes", "get_parameters", "find_faults"),
        ("live_graph",),
    ),
)
BY_NAME = {route.name: route for route in ROUTES}

# The tools whose success is one of the checks.
CHECK_OF_TOOL = {
    "validate_command": "validate_command",
    "get_state": "measured_state",
    "tune": "tuning_trial",
    "tune_pid": "tuning_trial",
    "summarise_signal": "signal_figures",
    "signal_lag": "signal_figures",
    "sample_topic": "live_graph",
    "get_parameters": "live_graph",
    "find_faults": "live_graph",
    "list_controllers": "live_graph",
    "describe_topic": "live_graph",
    "locate_frame": "measured_state",
    "identify": "signal_figures",
    # These measure their own outcome, and fail if it is not what was asked for.
    "move_joints": "measured_state",
    "drive_to": "measured_state",
    "set_parameter": "live_graph",
    "run_experiment": "signal_figures",
    "workflow_advance": "tests",
}
# Actions that change nothing which a check before them had measured.
BOOKKEEPING_TOOLS = ("record_experience", "config", "sleep")


def routes_for_prompt(prompt: str, order: Sequence[str] = ()) -> list[str]:
    """All that fit: first those in `order`, then the others."""
    fitting = [route.name for route in ROUTES if re.search(route.words, prompt, re.I | re.A)]
    return sorted(fitting, key=lambda name: place_in(order, name))


def place_in(order: Sequence[str], *names: str) -> int:
    return min((order.index(name) for name in names if name in order), default=len(order))


def route_of_tools(tools: set[str]) -> str:
    return next((route.name for route in ROUTES if tools.intersection(route.tools)), "")
