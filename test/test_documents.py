import json

from hypothesis import example, given
from hypothesis import strategies as st

from meta_agent_ros.documents import parse_document


@given(st.text(), st.booleans())
@example("😀 \\ud83d\\ude00 \\😀", True)
@example("\x7f \x85 \x9f \u2028 ", False)
def test_any_text_in_json_is_read_as_it_was_written(text, ascii_only):
    written = json.dumps({"text": text}, ensure_ascii=ascii_only)
    assert parse_document(written, "given").data == {"text": text}
