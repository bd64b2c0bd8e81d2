"""The most that a caller on the network may have: the settings file's rights and folders."""

from dataclasses import dataclass
from pathlib import Path

from meta_agent_ros.agent.config import AgentConfig, TaskConfig
from meta_agent_ros.errors import InputError
from meta_agent_ros.tools.files import PROJECT_FOLDER, Files
from meta_agent_ros.tools.secret_files import is_credential
from meta_agent_ros.workflow.definition import has_workflow

_LOWER_IS_TIGHTER = (
    *("max_turns", "max_steps", "max_step_turns", "max_corrections", "max_cost"),
    *("task_timeout", "tool_timeout", "max_result_chars", "audit_interval"),
    *("allow_high_risk", "allow_dangerous", "allow_new_steps", "experience"),
)
_HIGHER_IS_TIGHTER = ("plan_mode", "fail_on_hook_error", "fail_on_sink_error", "audit")
_MORE_IS_TIGHTER = ("disabled_tools", "approval_tools")
# These say how a task goes about its work, and grant nothing.
PREFERENCES = frozenset(
    {"planning", "reflection", "correction", "skip_failed_steps", "best_effort"}
    | {"first_request_tokens", "approval_timeout", "model_timeout"}
)


class NotAllowedError(InputError):
    """A goal asks for more than the settings give."""


def no_looser(name: str, old: TaskConfig, new: TaskConfig) -> bool:
    """Any change of a setting that has no rule here counts as looser."""
    was, now = getattr(old, name), getattr(new, name)
    if now == was:
        return True
    if name in _MORE_IS_TIGHTER:
        return set(now) >= set(was) and "stop" not in set(now) - set(was)
    if name == "only_tools":
        return bool(now) and (not was or set(now) <= set(was))
    if name in _LOWER_IS_TIGHTER:
        return now is not None and (was is None or now < was)
    return name in _HIGHER_IS_TIGHTER and now > was


@dataclass(frozen=True)
class Ceiling:
    config: AgentConfig
    data_dir: Path

    @property
    def default_workspace(self) -> Path:
        return (self.config.workspaces or (Path.cwd(),))[0].resolve()

    def check_config(self, wanted: TaskConfig) -> None:
        for name in TaskConfig.model_fields:
            if name not in PREFERENCES and not no_looser(name, self.config, wanted):
                stated = self.config.model_dump(mode="json", include={name})[name]
                raise NotAllowedError(
                    f"config: {name} is {stated} in the agent's settings, and a goal or a patch"
                    " can only narrow that"
                )

    def check_folder(self, folder: Path) -> None:
        folder = folder.resolve()
        if folder != self.default_workspace and not any(
            self._is_within(folder, root) for root in self._roots()
        ):
            listed = ", ".join(map(str, self._roots())) or "none"
            raise NotAllowedError(
                f"a goal may not work in {folder}. The `workspaces` of the agent's settings"
                f" are: {listed}"
            )

    def readable(self, file: Path) -> Path:
        file = file.resolve()
        self.check_folder(file.parent)
        return Files.of(file.parent, self.config, self.data_dir).readable(file)

    def _roots(self) -> list[Path]:
        if self.config.workspaces:
            return [path.resolve() for path in self.config.workspaces]
        # A node is often started in the home folder, which is no consent to all that is in it.
        here = Path.cwd().resolve()
        return [] if Path.home().resolve().is_relative_to(here) else [here]

    def _is_within(self, folder: Path, root: Path) -> bool:
        """Starting further down must not get round what holds at the root."""
        if not folder.is_relative_to(root):
            return False
        closed = (*self.config.hidden_paths, *self.config.protected_paths, self.data_dir)
        parts = folder.relative_to(root).parts
        return not (
            any(folder.is_relative_to(path.resolve()) for path in closed)
            or any(part in (".git", PROJECT_FOLDER) or is_credential(part) for part in parts)
            or any(has_workflow(up) for up in folder.parents if up.is_relative_to(root))
        )
