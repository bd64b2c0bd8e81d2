"""Images in each vendor's format, and what Gemini, Ollama and DeepSeek each do their own way."""

import base64
import io
import json
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from meta_agent_ros.errors import InputError
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.images import camera_image
from meta_agent_ros.tools.tool import tool

from support.scripted_model import make_agent
from support.vendor_server import VENDORS, Turn, VendorServer, no_real_vendor  # noqa: F401

LOOK, DONE = Turn(calls=[("look", "{}")]), Turn("Seen")


@tool(risk="read_only")
def look(context: ToolContext) -> str:
    Image.new("RGB", (2048, 1024), "blue").save(file := io.BytesIO(), "PNG")
    context.show(file.getvalue())
    return "a picture"


def run(folder, vendor, *turns, prompt="look", loaded_context=None, **model):
    events = []
    with VendorServer(turns) as server:
        server.loaded_context = loaded_context
        config = {"model": server.settings(vendor, **model)}
        agent = make_agent(folder, config=config, tools=[look], toolsets=(), sinks=[events.append])
        result = agent.run(prompt)
    assert server.refusals == []
    return result, server.requests, events


def image_in(request):
    """Held to the vendor's own SDK's types."""
    import anthropic.types as claude
    from openai.types import chat, responses
    from pydantic import TypeAdapter

    if "input" in request:
        part = request["input"][-1]["output"][1]
        url = TypeAdapter(responses.ResponseInputImageContentParam).validate_python(part)[
            "image_url"
        ]
    elif (last := request["messages"][-1]["content"])[0]["type"] == "tool_result":
        source = TypeAdapter(claude.ImageBlockParam).validate_python(last[0]["content"][1])[
            "source"
        ]
        url = f"data:{source['media_type']};base64,{source['data']}"
    else:
        part = TypeAdapter(chat.ChatCompletionContentPartImageParam).validate_python(last[1])
        url = part["image_url"]["url"]
    return Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/png;base64,"))))


@pytest.mark.parametrize("vendor", [name for name in VENDORS if name != "deepseek"])
def test_image_reaches_the_server(tmp_path, vendor):
    result, requests, _ = run(tmp_path, vendor, LOOK, DONE)
    picture = image_in(requests[1])
    assert (result.answer, picture.size) == ("Seen", (1024, 512))
    assert picture.getpixel((5, 5)) == (0, 0, 255)


def test_model_that_takes_no_images_is_told_so(tmp_path):
    refusal = Turn(status=400, error="image input is not supported")
    for vendor, turns in ("deepseek", [LOOK, DONE]), ("compatible", [LOOK, refusal, DONE]):
        result, requests, _ = run(tmp_path, vendor, *turns)
        last = json.dumps(requests[-1])
        assert result.success and "not shown the image" in last and "base64" not in last


def test_thinking_is_not_sent_back_behind_a_message_that_lost_its_image(tmp_path, monkeypatch):
    monkeypatch.setattr("meta_agent_ros.llm.client.MAX_IMAGES", 2)
    _, requests, _ = run(tmp_path, "anthropic", *[LOOK] * 3, DONE)
    assert [json.dumps(each).count('"signature"') for each in requests] == [0, 1, 2, 0]


def test_a_thinking_budget_spans_tool_calls_and_an_unlisted_model_is_not_sent_disabled(tmp_path):
    with VendorServer([DONE, DONE]) as server:
        for name, thinking in ("claude-haiku-4-5", 2048), ("claude-future", "off"):
            config = {"model": server.settings("anthropic", name=name, thinking=thinking)}
            assert make_agent(tmp_path, config=config).run("go").success
    assert server.betas == ["interleaved-thinking-2025-05-14", None]
    assert "thinking" not in server.requests[1]


def test_deepseek_streams_its_reasoning(tmp_path):
    _, _, events = run(tmp_path, "deepseek", LOOK, DONE)
    assert [e.data["text"] for e in events if e.kind == "reasoning"] == ["thought 1", "thought 2"]


def test_ollama_is_switched_its_own_way_and_a_cut_prompt_is_not_used(tmp_path):
    _, (request,), _ = run(tmp_path, "ollama", DONE, thinking="off")
    assert request["reasoning_effort"] == "none" and "chat_template_kwargs" not in request
    result, _, _ = run(tmp_path, "ollama", *[LOOK] * 5, prompt="word " * 5000, loaded_context=4096)
    assert not result.success and result.tool_calls == ()
    assert "OLLAMA_CONTEXT_LENGTH" in result.answer


@pytest.mark.parametrize(
    "encoding, pixel, colour",
    [
        ("rgb8", [200, 0, 40], (200, 0, 40)),
        ("bgra8", [40, 0, 200, 255], (200, 0, 40)),
        ("mono8", [90], (90, 90, 90)),
        ("yuv422_yuy2", [128, 128], (128, 128, 128)),
    ],
)
def test_camera_encodings(encoding, pixel, colour):
    row = [*pixel * 16, 7, 7]  # with padding
    message = SimpleNamespace(header=SimpleNamespace(frame_id="c"), encoding=encoding)
    vars(message).update(height=8, width=16, step=len(row), is_bigendian=0, data=bytes(row * 8))
    shown = Image.open(io.BytesIO(base64.b64decode(camera_image(message)[0].data)))
    assert np.asarray(shown).reshape(-1, 3).mean(0) == pytest.approx(colour, abs=3)
    message.data = message.data[:-9]
    with pytest.raises(InputError, match="bytes"):
        camera_image(message)
