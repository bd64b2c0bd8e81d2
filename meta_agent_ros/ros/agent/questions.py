"""Questions that wait for a person to answer through `agent/answer`."""

import threading
import time
import uuid
from dataclasses import dataclass, field

from meta_agent_ros.events import Event, EventSink


@dataclass
class Question:
    task_id: str
    text: str
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:8])
    answer: str | None = None
    answered: threading.Event = field(default_factory=threading.Event)


class Questions:
    def __init__(self) -> None:
        self.waiting: dict[str, Question] = {}

    def ask(
        self, question: Question, timeout: float, cancelled: threading.Event, emit: EventSink
    ) -> str | None:
        """The answer, or None if none came in time."""
        self.waiting[question.id] = question
        try:
            data = {"question_id": question.id, "timeout": timeout}
            emit(Event("question", question.text, data, question.task_id))
            deadline = time.monotonic() + timeout
            while time.monotonic() < deadline and not cancelled.is_set():
                if question.answered.wait(0.05):
                    return question.answer
            return None
        finally:
            self.waiting.pop(question.id, None)

    def answer(self, question_id: str, answer: str) -> bool:
        if question := self.waiting.pop(question_id, None):
            question.answer = answer
            question.answered.set()
        return question is not None
