"""Talk to the user, keep a to-do list, and wait."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from meta_agent_ros.events import Event
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.permissions import WEEK
from meta_agent_ros.tools.text import urls_in
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

MAX_SLEEP = 600.0
_MARKS = {"pending": " ", "in_progress": ">", "done": "x"}

Sentence = Annotated[str, Field(min_length=1, max_length=2000)]


class Todo(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Sentence
    status: Literal["pending", "in_progress", "done"] = "pending"


@tool(risk="read_only", timeout=WEEK)
def ask_user(context: ToolContext, question: Sentence) -> str:
    """Ask the user for what only they can know or decide. An answer approves no tool call."""
    answer = context.ask(f"The model asks: {question}")
    context.known_urls.update(urls_in(answer or ""))
    return "[nobody answered]" if answer is None else f"The user answers: {answer}"


@tool(risk="read_only")
def send_message(context: ToolContext, text: Sentence) -> str:
    """Tell the user something now, without waiting for an answer or ending the task."""
    context.emit(Event("note", text))
    return "Sent"


@tool(risk="read_only")
def todo_write(context: ToolContext, todos: Annotated[list[Todo], Field(max_length=50)]) -> str:
    """Replace your to-do list. The user sees it, and it outlasts a shortened history."""
    text = "\n".join(f"[{_MARKS[todo.status]}] {todo.text}" for todo in todos)
    context.emit(Event("todo", text, {"todos": [todo.model_dump() for todo in todos]}))
    return text or "The list is empty"


# Not read-only: it would then run beside the reads that are meant to come after it.
@tool(risk="low", idempotent=True, timeout=MAX_SLEEP + 5)
def sleep(context: ToolContext, seconds: Annotated[float, Field(gt=0, le=MAX_SLEEP)]) -> str:
    """Wait, as for a motor to cool."""
    return "Woken early" if context.cancellation.event.wait(seconds) else f"Waited {seconds:g} s"


TOOLSET = Toolset(
    lambda context: [*([ask_user] if context.person else []), send_message, todo_write, sleep]
)
