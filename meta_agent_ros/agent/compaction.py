"""Shortens a conversation that nears the model's context limit."""

from collections.abc import Sequence

from meta_agent_ros.agent.run import HookError, Run
from meta_agent_ros.agent.task_text import action_lines
from meta_agent_ros.events import Event
from meta_agent_ros.llm.model import Message, ModelError, Request
from meta_agent_ros.tools.text import truncate
from meta_agent_ros.validation.hooks import Stage

COMPACT_AT = 0.8  # of the input limit
KEPT_SHARE = 0.3  # of the room for messages: recent ones, kept word for word
SUMMARY_SHARE = 0.2


def cut_point(messages: Sequence[Message], keep_tokens: float) -> int:
    """How many to drop. What is kept starts with a reply, so no result loses its call."""
    cut, size = len(messages), 0
    for index in range(len(messages) - 1, 0, -1):
        size += messages[index].tokens
        if size > keep_tokens:
            break
        if messages[index].role == "assistant":
            cut = index
    return cut


def compact(run: Run, name: str, room: int) -> None:
    """The limits are in the system prompt and the contract in the opening; both are kept."""
    thread = run.state.threads[name]
    if len(thread.messages) == 1:
        return
    cut = cut_point(thread.messages, room * KEPT_SHARE)
    dropped = [message.to_dict() for message in thread.messages[:cut]]
    verdict = run.run_hooks(Stage.BEFORE_COMPACTION, messages=dropped)
    if not verdict.accepted:
        raise HookError(verdict.message)
    size = max(200, int(room * SUMMARY_SHARE))  # in characters, each perhaps a token
    transcript = "\n".join(map(_line, thread.messages[:cut]))
    asked = Message("user", f"{truncate(transcript, max(size, room))}\n\n{run.prompts.compaction}")
    try:
        reply, call = run.ask_model(Request(run.prompts.system, [asked], purpose="compaction"))
        summary, events = reply.message.text.strip() or transcript, [call]
    except ModelError as error:
        summary, events = transcript, [Event("error", f"compaction: {error}")]
    # Plain code lists the actions, so that a careless summary cannot lead to one being repeated.
    actions = "\n".join(f"- {line}" for line in action_lines(thread.calls))
    parts = [thread.opening, f"Summary of the conversation so far:\n{truncate(summary, size)}"]
    parts += [f"Actions already taken:\n{truncate(actions, size)}"] if actions else []
    todos = [each.output for each in thread.calls if each.tool == "todo_write" and each.ran]
    parts += [f"Your to-do list:\n{truncate(todo, size)}" for todo in todos[-1:]]
    parts += [f"Keep in mind: {truncate(verdict.message, size)}"] if verdict.findings else []
    data = {"thread": name, "dropped": cut, "text": "\n\n".join(parts)}
    run.record(*events, Event("compacted", f"compacted {cut} messages", data))


def _line(message: Message) -> str:
    calls = "".join(f" [{call.name} {call.arguments[:300]}]" for call in message.calls)
    return f"{message.role}: {message.text}{calls}"
