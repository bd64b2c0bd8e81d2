"""The one hook chain, run around robot commands, tuning trials and tool calls."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from importlib.metadata import entry_points
from typing import Any

from meta_agent_ros.errors import InputError
from meta_agent_ros.validation.verdict import Finding, Response, Severity, Verdict

ENTRY_POINT_GROUP = "meta_agent_ros.hooks"


class Stage(StrEnum):
    BEFORE = "before"
    AFTER = "after"
    BEFORE_COMPACTION = "before_compaction"
    SESSION_END = "session_end"


@dataclass(frozen=True)
class Action:
    """What a hook is shown."""

    kind: str  # trajectory, stream, gains, trial, tool, evaluation or session
    name: str  # of the controller, joint or tool
    inputs: Mapping[str, Any]
    outputs: Mapping[str, Any] = field(default_factory=dict)  # empty before the action
    profile: Any = None  # the HardwareProfile, where there is a robot


@dataclass(frozen=True)
class Hook:
    name: str
    check: Callable[[Action], Iterable[Finding] | None]
    stage: Stage = Stage.BEFORE
    kinds: tuple[str, ...] = ()  # empty means every kind
    order: int = 100  # lower runs first


class HookChain:
    def __init__(self, hooks: Iterable[Hook] = ()) -> None:
        self.hooks = tuple(sorted(hooks, key=lambda hook: hook.order))

    @classmethod
    def installed(cls, extra: Iterable[Hook] = ()) -> "HookChain":
        """`extra` and the entry points' hooks. One that does not load is an error, not skipped."""
        hooks = list(extra)
        for entry in entry_points(group=ENTRY_POINT_GROUP):
            try:
                hook = entry.load()
            except Exception as error:
                raise InputError(f"hook {entry.name} ({entry.value}): {error!r}") from error
            if not isinstance(hook, Hook):
                raise InputError(f"hook {entry.name} ({entry.value}) is not a Hook")
            hooks.append(hook)
        return cls(hooks)

    def select(self, stage: Stage, kind: str) -> list[Hook]:
        return [h for h in self.hooks if h.stage == stage and (not h.kinds or kind in h.kinds)]

    def run(
        self,
        stage: Stage,
        action: Action,
        ask: Callable[[Verdict], bool] | None = None,
        on_hook_error: Severity = Severity.CRITICAL,
    ) -> Verdict:
        """Run hooks in order until one aborts. A pause is put to `ask`."""
        findings: list[Finding] = []
        for hook in self.select(stage, action.kind):
            try:
                findings += [
                    replace(finding, hook=hook.name, severity=Severity(finding.severity))
                    for finding in hook.check(action) or ()
                ]
            except Exception as error:
                cause = f"hook {hook.name} raised {error!r}"
                findings.append(Finding(cause, on_hook_error, quantity="hook", hook=hook.name))
            if any(finding.severity is Severity.CRITICAL for finding in findings):
                break
        verdict = Verdict(tuple(findings))
        if ask and verdict.response is Response.PAUSE:
            return replace(verdict, approved=ask(verdict))
        return verdict
