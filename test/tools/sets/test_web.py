"""Every request here goes to a server that the test starts on loopback."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml

from meta_agent_ros.tools.web import MAX_BYTES, is_public

from support.manual_pages import blocks, page
from support.scripted_model import ScriptedModel, call, finish
from support.vendor_server import no_real_vendor  # noqa: F401

HTML = {"content-type": "text/html; charset=utf-8"}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.seen.append(self)
        status, headers, body = self.server.pages[urlsplit(self.path).path]
        self.send_response(status)
        for name, value in (headers | {"content-length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(autouse=True)
def _approving(bench):
    bench.parts["person"] = lambda question, timeout: "yes"


@pytest.fixture
def serve():
    servers = []

    def serve(**pages):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.pages, server.seen = {f"/{name}": page for name, page in pages.items()}, []
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"])
def test_private_address_is_refused_however_it_is_written_and_after_a_redirect(bench, serve, host):
    inner = serve(page=(200, {}, b"secret"))
    target = f"http://{host}:{inner.server_port}/page"
    outer = serve(hop=(302, {"location": target}, b""))
    bench.configure(private_hosts=[outer.host])
    for url in target, f"http://{outer.host}/hop":
        record = bench("web_fetch", url=url)
        assert record.status == "rejected" and "private address" in record.output
    assert (len(outer.seen), inner.seen) == (1, [])


def test_only_an_address_that_the_model_composed_needs_approval(bench, serve):
    server = serve(start=(200, HTML, b"<a href='next'>on</a>"), next=(200, {}, b"end"))
    bench.configure(private_hosts=[server.host])
    bench.parts["person"], site = None, f"http://{server.host}"
    leak = f"{site}/next?data=1"
    calls = [call("web_fetch", url=url) for url in (f"{site}/start", f"{site}/next", leak)]
    laundering = call("write_file", path="a", content=leak), call("read_file", path="a")
    model = ScriptedModel(*laundering, *calls, finish())
    result = bench.agent(model).run(f"Read {site}/start.")
    assert [each.status for each in result.tool_calls[2:]] == ["ok", "ok", "denied"]
    assert [request.path for request in server.seen] == ["/start", "/next"]


def test_addresses_are_classified():
    private = "10.0.0.1 192.168.1.1 100.64.0.1 0.0.0.0 224.0.0.1 ::1 fe80::1 fd00::1 fec0::1"
    wrapped = "::ffff:10.0.0.1 2002:a00:1:: 64:ff9b::a00:1"
    assert not any(map(is_public, f"{private} {wrapped}".split()))
    assert all(map(is_public, ["93.184.215.14", "2606:4700::1", "64:ff9b::5db8:d70e"]))


def test_configured_host_is_read_as_text_through_a_relative_redirect(bench, serve):
    page = "<h1>PID</h1><script>x()</script><p>20 °C &amp;\n <a href='/b'>more</a><pre>a\n  b</pre>"
    server = serve(hop=(301, {"location": "page"}, b""), page=(200, HTML, page.encode()))
    name = f"localhost:{server.server_port}"
    bench.configure(private_hosts=name)
    text = bench.text("web_fetch", url=f"http://{name}/hop")
    assert text == f"[http://{name}/page]\nPID\n20 °C & more (http://{name}/b)\na\n  b"
    assert server.seen[-1].headers["host"] == name


def test_loops_bombs_binaries_and_other_schemes_end_with_a_reason(bench, serve, tmp_path):
    (secret := tmp_path / "secret").write_text("x")
    server = serve(
        loop=(302, {"location": "/loop"}, b""),
        file=(302, {"location": secret.as_uri()}, b""),
        image=(200, {"content-type": "image/png"}, b"PNG"),
        gone=(404, {}, b""),
        bomb=(200, {"content-encoding": "gzip"}, gzip.compress(b"a" * 4 * MAX_BYTES, 1)),
    )
    bench.configure(private_hosts=[server.host])
    causes = {"loop": "redirects more", "file": "http://", "image": "not text", "gone": "404"}
    for name, cause in causes.items():
        record = bench("web_fetch", url=f"http://{server.host}/{name}")
        assert record.status != "ok" and cause in record.output
    end = bench.text("web_fetch", url=f"http://{server.host}/bomb", offset=MAX_BYTES - 2)
    assert end.endswith("]\naa\n[only the first 4 MiB were fetched]")


@pytest.mark.parametrize("service", ["searxng", "brave"])
def test_search_sends_the_query_as_text_and_keeps_the_key_out(bench, serve, service, monkeypatch):
    hit = {"title": "A <strong>b</strong>", "url": "u"}
    searxng = {"results": [hit | {"content": "c"}]}
    body = searxng if service == "searxng" else {"web": {"results": [hit | {"description": "c"}]}}
    server = serve(search=(200, {}, json.dumps(body).encode()))
    assert "no tool" in bench("web_search", query="x").output
    (shown,) = map(yaml.safe_load, blocks(page("tools"), "yaml"))
    shown["search"]["url"] = f"http://{server.host}/search"
    shown["search"] |= {"service": service} if service == "brave" else {}
    bench.configure(**shown)
    assert "set SEARCH_API_KEY" in bench("web_search", query="x").output
    monkeypatch.setenv("SEARCH_API_KEY", "sk-9")
    assert bench.value("web_search", query="a&b=c") == [{"title": "A b", "url": "u", "text": "c"}]
    assert parse_qs(urlsplit(server.seen[0].path).query)["q"] == ["a&b=c"]
    assert "sk-9" in str(server.seen[0].headers)
    server.pages["/search"] = (401, {}, b"bad key sk-9")
    assert bench("web_search", query="x").output == "Failed: the search service answered 401"
