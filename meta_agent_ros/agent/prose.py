"""Judges a reply that ends a task without saying whether its goal was met."""

import re
from collections.abc import Collection, Sequence

from meta_agent_ros.agent.result import ToolCallRecord

_ADVERB = r"(?:\w+ly |just |still |currently )?"
_UNABLE = (
    rf"\b(?:i|we)(?: am| was| are| were|['’]m|['’]re)? {_ADVERB}"
    r"(?:can ?not|can['’]t|could not|couldn['’]t|unable|not able|won['’]t|will not|failed to"
    r"|not allowed|not permitted|refuse|(?:must|have to) decline|lack|have no (?:tool|way|access)"
    r"|(?:do not|don['’]t) have|wasn['’]t able)\b"
    r"(?! (?:to )?(?:find|see|detect) (?:any|a fault|a problem))"
    r"|^\W*(?:unable to|cannot|can['’]t|could not|failed to)\b"
    r"|\b(?:that|this|it)(?: is|['’]s) (?:not possible|impossible|beyond)"
    r"|\b(?:that|this|it) (?:cannot|can['’]t) be done"
    r"|我.{0,4}(?:无法|不能|没法|做不到|没有.{0,8}(?:工具|权限))|^\W*无法"
)
_SORRY = r"^\W*(?:i['’ ]a?m |i )?(?:sorry|afraid|apolog|unfortunately)|^\W*很?(?:抱歉|对不起)"
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？\n]")
_ORDER = re.compile(
    r"^\W*(?:please |now )*(?:move|drive|tune|rotate|bend|swing|turn|raise|lower|park)\b"
    r"|^\W*请?(?:移动|整定|转动)",
    re.IGNORECASE,
)


def gives_up(answer: str) -> bool:
    """It opens by saying that the job cannot be done. This knows English and Chinese."""
    first, *rest = _SENTENCE_END.split(answer.strip()[:600], maxsplit=2)
    apologises = re.search(_SORRY, first, re.IGNORECASE)
    opening = " ".join([first, *rest[:1]]) if apologises else first
    return bool(re.search(_UNABLE, opening, re.IGNORECASE))


def prose_succeeds(
    answer: str, calls: Sequence[ToolCallRecord], tools: Collection[str], robot_job: str
) -> bool:
    """`robot_job` is the prompt, if there is a robot that it could order to move."""
    last = {call.tool: call.status for call in calls if call.changes}
    if any(status != "ok" for name, status in last.items() if name in tools) or gives_up(answer):
        return False
    if "ok" in last.values():
        return True
    excuses = any(re.search(each, answer[:600], re.IGNORECASE) for each in (_SORRY, _UNABLE))
    return not (last or excuses or (_ORDER.search(robot_job) and not calls))
