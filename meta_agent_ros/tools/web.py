"""Fetches public web pages, and nothing on this machine or its network."""

import ipaddress
import re
import socket
import ssl
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from html.parser import HTMLParser
from urllib.parse import urljoin

import httpx

from meta_agent_ros.errors import InputError, MetaAgentError
from meta_agent_ros.tools.permissions import RejectedError

MAX_BYTES = 2**22
MAX_REDIRECTS = 5
TIMEOUT = 15.0
_HEADERS = {"User-Agent": "meta_agent_ros", "Accept-Encoding": "gzip"}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class Page:
    url: str  # after redirects
    text: str
    whole: bool


def fetch(address: str, private_hosts: Collection[str], cancelled: Callable[[], bool]) -> Page:
    try:
        url = httpx.URL(address.strip())
        for _ in range(MAX_REDIRECTS + 1):
            # No proxy, and a new client for each hop: it keeps neither cookies nor connections.
            with httpx.Client(trust_env=False, verify=_trust(), timeout=TIMEOUT) as client:
                response = _get(client, url, private_hosts)
                if not response.has_redirect_location:
                    return _page(url, response, cancelled)
                url = url.join(response.headers["location"])
    except (httpx.InvalidURL, UnicodeError) as error:
        raise InputError(f"url: {error}") from None
    except (httpx.HTTPError, OSError) as error:
        raise MetaAgentError(f"{address[:200]}: {error}") from None
    raise MetaAgentError(f"{address[:200]} redirects more than {MAX_REDIRECTS} times")


def is_public(address: str) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        if ip.is_site_local:
            return False
        ip = ip.ipv4_mapped or ip.sixtofour or translated or ip
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def html_text(html: str, base: str = "") -> str:
    """Links are made absolute from `base`, so that the model need not compose them."""
    parser = _Text(base)
    parser.feed(html)
    parser.close()
    lines = (line.rstrip() for line in "".join(parser.parts).splitlines())
    return "\n".join(filter(None, lines))


@cache
def _trust() -> ssl.SSLContext:
    """Reading the certificates takes longer than many a request."""
    return httpx.create_ssl_context(trust_env=False)


def _get(client: httpx.Client, url: httpx.URL, private_hosts: Collection[str]) -> httpx.Response:
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"url: {str(url)[:200]} must begin with http:// or https://")
    host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    addresses = [str(each[4][0]) for each in found]
    allowed = {host, f"{host}:{port}", f"[{host}]:{port}"} & {h.lower() for h in private_hosts}
    if not (allowed or all(map(is_public, addresses))):
        raise RejectedError(f"{host}:{port} is a private address, and not in private_hosts")
    # To the very address that was checked, since a second look-up could give another.
    requests = (
        client.build_request(
            "GET",
            url.copy_with(host=address),
            headers=_HEADERS | {"Host": url.netloc.decode()},
            extensions={"sni_hostname": host},
        )
        for address in addresses
    )
    failure = httpx.ConnectError("no address")
    for request in requests:
        try:
            return client.send(request, stream=True)
        except httpx.ConnectError as error:
            failure = error
    raise failure


def _page(url: httpx.URL, response: httpx.Response, cancelled: Callable[[], bool]) -> Page:
    if not response.is_success:
        raise MetaAgentError(f"{url} answered {response.status_code} {response.reason_phrase}")
    kind = response.headers.get("content-type", "text/plain").split(";")[0].lower()
    packing = response.headers.get("content-encoding", "identity").lower()
    if not re.search(r"^text/|json|xml|yaml", kind) or packing not in ("identity", "gzip"):
        raise MetaAgentError(f"{url} is not text, but {kind} ({packing})")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk[: MAX_BYTES + 1 - len(body)]
        if len(body) > MAX_BYTES or cancelled():
            break
    text = body[:MAX_BYTES].decode(response.encoding or "utf-8", "replace")
    return Page(
        str(url), html_text(text, str(url)) if "html" in kind else text, len(body) <= MAX_BYTES
    )


def _absolute(base: str, link: str) -> str:
    try:
        return urljoin(base, link)
    except ValueError:
        return ""


class _Text(HTMLParser):
    _UNSEEN = frozenset({"script", "style", "template", "svg"})
    _INLINE = frozenset({"a", "b", "i", "em", "strong", "code", "span", "sub", "sup", "td", "th"})

    def __init__(self, base: str) -> None:
        super().__init__()
        self._base = base
        self.parts: list[str] = []
        self._unseen, self._preformatted, self._link = 0, False, ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._unseen += tag in self._UNSEEN
        self._preformatted |= tag == "pre"
        if tag == "a":
            link = dict(attrs).get("href") or ""
            self._link = _absolute(self._base, link) if link and not link.startswith("#") else ""
        self.parts.append(" | " if tag in ("td", "th") else "" if tag in self._INLINE else "\n")

    def handle_endtag(self, tag: str) -> None:
        self._unseen = max(0, self._unseen - (tag in self._UNSEEN))
        self._preformatted &= tag != "pre"
        if tag == "a" and self._link:
            self.handle_data(f" ({self._link[:200]})")
        self.parts.append("" if tag in self._INLINE else "\n")

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.parts.append(data if self._preformatted else re.sub(r"\s+", " ", data))
