"""Lists the commands by job, the robot's first."""

from typing import Any

from typer.core import TyperGroup

_GROUPS = {
    "Set up a robot": "demo profile wiring doctor bringup",
    "Guard it": "stop reset status watch check replay move-tool",
    "Find out what happened": "explain incidents signals",
    "Tune and commission it": "tune identify calibrate baseline",
    "Work with a model": "ask campaign experience mcp",
}


class CommandsByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        groups = {title: names.split() for title, names in _GROUPS.items()}
        groups["More"] = sorted(set(self.commands).difference(*groups.values()))
        for title, names in groups.items():
            with formatter.section(title):
                summaries = (self.commands[name].get_short_help_str(150) for name in names)
                formatter.write_dl(list(zip(names, summaries, strict=True)))
