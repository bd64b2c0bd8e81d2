"""Tells a command from a prompt, wherever the options stand."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

from meta_agent_ros.cli.output import report_warning
from meta_agent_ros.errors import InputError

PROMPT_COMMAND = "ask"
_STOP = "stop"
# How like a command a word must be to count as a slip. Before other words it must be closer.
_ALIKE, _ALIKE_IN_A_SENTENCE = 0.75, 0.8


def command_first(arguments: Sequence[str], group: Any) -> list[str]:
    """The arguments, beginning with the command that they mean."""
    own = {"--help", *_options([group])}
    if arguments and arguments[0] in own:
        return list(arguments)
    asking = group.commands[PROMPT_COMMAND]
    known = _options(_all_commands(group)) | _options([asking, group.commands[_STOP]])
    parts = list(_grouped(arguments, known))
    words = [part[0] for part in parts if not part[0].startswith("-")]
    name = words[0].strip().lower() if words else ""
    if name.rstrip("!.") == _STOP:
        return _stop(parts, words, _options([group.commands[_STOP]]), _options([asking]))
    if name in group.commands:
        at = parts.index([words[0]])
        # An option belongs to the last subcommand, so it goes behind them all.
        before, after = (
            [a for part in each for a in part] for each in (parts[:at], parts[at + 1 :])
        )
        return [name, *after, *before]
    if name in ("help", "version") and len(words) == 1:
        return [f"--{name}"]
    _refuse_a_slip(name, len(words), group.commands)
    return [PROMPT_COMMAND, *arguments]


def _stop(
    parts: list[list[str]], words: list[str], own: Mapping[str, int], of_prompts: Mapping[str, int]
) -> list[str]:
    """More words, or a prompt's options, are no reason not to stop."""
    kept, ignored = [_STOP], words[1:]
    for part in parts:
        if (option := part[0].partition("=")[0]).startswith("-"):
            (ignored if option in of_prompts and option not in own else kept).extend(part)
    if ignored:
        report_warning(f"stopping the robot; ignored: {' '.join(ignored)}")
    return kept


def _refuse_a_slip(word: str, count: int, commands: Iterable[str]) -> None:
    likeness, command = max((SequenceMatcher(None, word, c).ratio(), c) for c in commands)
    doubtful = count == 1 or sorted(word) == sorted(command)
    if len(word.split()) == 1 and likeness >= (_ALIKE if doubtful else _ALIKE_IN_A_SENTENCE):
        raise InputError(
            f"there is no command {word!r}: did you mean `{command}`? To send it to the model,"
            f" write `meta-agent {PROMPT_COMMAND} {word} ...`"
        )


def _grouped(arguments: Sequence[str], values: Mapping[str, int]) -> Iterator[list[str]]:
    """Each option with its values, and each other word alone."""
    at = 0
    while at < len(arguments):
        end = at + 1 + values.get(arguments[at], 0)
        yield list(arguments[at:end])
        at = end


def _options(commands: Iterable[Any]) -> dict[str, int]:
    """How many values each option takes."""
    return {
        name: 0 if option.is_flag else option.nargs
        for command in commands
        for option in command.params
        for name in option.opts
        if name.startswith("-")
    }


def _all_commands(group: Any) -> Iterator[Any]:
    for command in getattr(group, "commands", {}).values():
        yield command
        yield from _all_commands(command)
