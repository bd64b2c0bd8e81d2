"""Runs the calls of one reply: reads side by side, actions one by one and on record."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

from meta_agent_ros.agent.run import Run
from meta_agent_ros.events import Event
from meta_agent_ros.llm.model import Message, ToolCall
from meta_agent_ros.redaction import redact
from meta_agent_ros.tools import vetoes
from meta_agent_ros.tools.cancellation import start
from meta_agent_ros.tools.permissions import Risk
from meta_agent_ros.tools.text import as_text, truncate
from meta_agent_ros.tools.tool import Tool, ToolResult

MAX_PARALLEL = 8
MAX_CALLS = 64  # in one reply
_UNKNOWN = (
    "The agent stopped while this ran, so it may be done, partly done or not done. It was not"
    " run again. Check the state. The next call of this tool needs a person's approval"
)


def message_event(thread: str, message: Message) -> Event:
    return Event("message", data={"thread": thread, **message.to_dict()})


def stop_unrecorded(run: Run, calls: Sequence[ToolCall]) -> None:
    """Runs those of the calls that stop the robot. A stop never waits for the store."""
    for call in calls:
        tool = run.gateway.tools.get(call.name)
        if tool and tool.unconditional and tool.idempotent and call.id not in run.early_results:
            run.early_results[call.id] = run.gateway.call(call)


def run_next_calls(run: Run, name: str, offered: frozenset[str]) -> None:
    """Answers at least the first pending call of the thread."""
    thread = run.state.threads[name]
    first = thread.pending[0]
    tool = run.gateway.tools.get(first.name)
    if early := run.early_results.pop(first.id, None):
        _finish(run, name, [(first, early)])
        return
    if thread.started:
        _finish(run, name, [(first, ToolResult("interrupted", _UNKNOWN, ran=True))])
        return

    if reads := list(takewhile(partial(_only_reads, run), thread.pending[:MAX_PARALLEL])):
        read = partial(
            run.gateway.call,
            vetoes=[vetoes.offered(offered)],
            starting=lambda tool: run.emit(_started(name, tool)),
        )
        others = [start(partial(read, call)) for call in reads[1:]]
        results = [read(first), *(each.result() for each in others)]
        _finish(run, name, list(zip(reads, results, strict=True)))
    elif thread.halted and not (tool and tool.unconditional):
        text = "Not run, because an earlier action of the same reply failed"
        _finish(run, name, [(first, ToolResult("denied", text))])
    else:
        own = [vetoes.offered(offered), vetoes.repeating(run.state.in_doubt)]
        result = run.gateway.call(first, own, lambda tool: run.record(_started(name, tool)))
        _finish(run, name, [(first, result)])


def _only_reads(run: Run, call: ToolCall) -> bool:
    tool = run.gateway.tools.get(call.name)
    return tool is not None and tool.risk is Risk.READ_ONLY


def _started(thread: str, tool: Tool) -> Event:
    data = {"thread": thread, "tool": tool.name, "idempotent": tool.idempotent}
    return Event(
        "tool_started",
        "" if tool.risk is Risk.READ_ONLY else f"{tool.name.replace('_', ' ')} ...",
        data,
    )


def _finish(run: Run, thread: str, results: list[tuple[ToolCall, ToolResult]]) -> None:
    events = []
    for call, result in results:
        tool = run.gateway.tools.get(call.name)
        arguments, parsed = truncate(as_text(call.arguments), 10_000), call.parsed()
        data = {
            "thread": thread,
            "idempotent": bool(tool and tool.idempotent),
            "id": call.id,
            "tool": call.name,
            "step_id": run.state.current_step,
            "arguments": parsed
            if arguments == call.arguments and parsed is not None
            else arguments,
            "status": result.status,
            "output": result.text,
            "summary": result.summary,
            "changes": not _only_reads(run, call),
            "ran": result.ran,
            "verdicts": [verdict.to_dict() for verdict in result.verdicts if verdict.findings],
            "provenance": result.provenance,
            "duration": result.duration,
        }
        failed = result.status != "ok"
        line = (
            f"{call.name[:64]} {redact(arguments)[:200]}: {result.text[:400] if failed else 'ok'}"
        )
        answer = Message(
            "tool", result.text, call_id=call.id, is_error=failed, images=result.images
        )
        events += [Event("tool_finished", line, data), message_event(thread, answer)]
    run.record(*events)
