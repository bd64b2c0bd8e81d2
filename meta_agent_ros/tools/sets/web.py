"""Read a web page, and search through the configured service."""

import os
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from meta_agent_ros.errors import MetaAgentError
from meta_agent_ros.tools.context import ToolContext
from meta_agent_ros.tools.text import urls_in
from meta_agent_ros.tools.tool import tool
from meta_agent_ros.tools.toolset import Toolset

_ROOM_FOR_NOTES = 150


def _composed(context: ToolContext, arguments: Mapping[str, Any]) -> str:
    known = arguments["url"].strip().partition("#")[0] in context.known_urls
    return "" if known else "the model composed this address, which could carry data out"


@tool(risk="read_only", traced=True, concern=_composed)
def web_fetch(
    context: ToolContext,
    url: Annotated[str, Field(max_length=2000)],
    offset: Annotated[int, Field(ge=0, description="In characters")] = 0,
) -> str:
    """Read a public web page as text. An address that you were not given needs approval."""
    from meta_agent_ros.tools.web import MAX_BYTES, fetch

    page = fetch(url, context.settings.private_hosts, context.cancellation.cancelled)
    context.known_urls.update(urls_in(f"{url} {page.url} {page.text}"))
    end = offset + max(50, context.permissions().max_result_chars - len(page.url) - _ROOM_FOR_NOTES)
    cut = "" if page.whole else f"\n[only the first {MAX_BYTES // 2**20} MiB were fetched]"
    more = f"\n[more follows: go on with offset {end}]" if end < len(page.text) else cut
    return f"[{page.url}]\n{page.text[offset:end]}{more}"


@tool(risk="read_only")
def web_search(
    context: ToolContext,
    query: Annotated[str, Field(min_length=1, max_length=400)],
    limit: Annotated[int, Field(ge=1, le=20)] = 8,
) -> list[dict[str, str]]:
    """Search the web."""
    import httpx

    from meta_agent_ros.tools.web import TIMEOUT, html_text

    search = context.settings.search
    assert search is not None
    key, brave = os.environ.get(search.key_variable, "").strip(), search.service == "brave"
    if search.key_variable and not key:
        raise MetaAgentError(f"the search service needs a key: set {search.key_variable}")
    headers = {"X-Subscription-Token": key} if brave else {"Authorization": f"Bearer {key}"}
    try:
        response = httpx.get(
            search.url,
            params={"q": query} | ({"count": str(limit)} if brave else {"format": "json"}),
            headers=headers if key else {},
            timeout=TIMEOUT,
        )
        if not response.is_success:
            raise MetaAgentError(f"the search service answered {response.status_code}")
        found = response.json().get("web", {"results": []}) if brave else response.json()
        results = [
            {
                "title": html_text(each["title"]),
                "url": each["url"],
                "text": html_text(each.get("description") or each.get("content") or "")[:500],
            }
            for each in found["results"][:limit]
        ]
        context.known_urls.update(*(urls_in(each["url"]) for each in results))
        return results
    except (httpx.HTTPError, ValueError, KeyError, TypeError, AttributeError) as error:
        # Only its type, because the text of an error may quote the key.
        raise MetaAgentError(f"{search.service} at {search.url}: {type(error).__name__}") from None


TOOLSET = Toolset(
    lambda context: [web_fetch, web_search] if context.settings.search else [web_fetch]
)
