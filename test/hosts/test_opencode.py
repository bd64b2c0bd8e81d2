import io
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.hosts import adapter
from meta_agent_ros.hosts.adapter import HostAdapter, HostEvent
from meta_agent_ros.store.database import Database

LESSON = "the encoder cable snags past 2 rad"


@pytest.fixture
def store(tmp_path):
    with Database(tmp_path / "data") as database:
        ExperienceStore(database).add(Record(kind="note", summary=LESSON))
        yield ExperienceStore(database)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_adapter_passes_its_policy_through_and_keeps_a_bounded_log(store, tmp_path, monkeypatch):
    monkeypatch.setattr(adapter, "MAX_EVENTS", 3)
    (tmp_path / "mine.yaml").write_text("name: mine")
    host, task = HostAdapter(store), {"host": "any", "session": "s", "prompt": "fix the cable"}
    for kind in "task_start", "compaction":
        packet = host.handle(HostEvent(kind=kind, policy=tmp_path / "mine.yaml", **task))
        assert LESSON in packet["text"] and packet["policy"] == "mine"
    ended = host.handle(
        HostEvent(kind="task_end", outcome="failure", calls=[("edit", "error")], **task)
    )
    host.handle(HostEvent(kind="event", detail="x" * 10**6, **task))
    assert "edit error" in store.get(ended["record"]).failure_reason
    assert [event["kind"] for event in host.events()] == ["compaction", "task_end", "event"]
    assert len(json.dumps(host.events())) < 3000


def test_install_and_upgrade_touch_one_file_and_a_dry_run_none(cli, tmp_path):
    project, options = tmp_path / "p", ("opencode", "--project", tmp_path / "p")
    (project / ".opencode/plugins").mkdir(parents=True)
    (project / "opencode.jsonc").write_text('{ // mine\n "plugin": ["other"], }')
    before, plugin = files(project), project / ".opencode/plugins/meta-agent.js"
    assert "would write" in cli("host", "install", *options, "--dry-run")[1]
    assert cli("host", "upgrade", *options)[0] == 2 and files(project) == before
    cli("host", "install", *options, "--data-dir", tmp_path / 'a "b" $c')
    installed = plugin.read_bytes()
    assert files(project) == before | {plugin: installed}
    plugin.write_bytes(installed + b"// older\n")
    assert "host upgrade" in cli("host", "doctor", *options)[1]
    cli("host", "upgrade", *options)
    assert (
        plugin.read_bytes() == installed and b"older" in plugin.with_suffix(".js.bak").read_bytes()
    )
    checks = json.loads(cli("host", "doctor", *options, "--json")[1])["checks"]
    assert [check["passed"] for check in checks[1:]] == [True, True]
    plugin.write_text("export const Theirs = 1")
    assert cli("host", "install", *options)[0] == 2 and "Theirs" in plugin.read_text()


@pytest.mark.skipif(not shutil.which("opencode"), reason="needs OpenCode: npm package opencode-ai")
def test_real_opencode_shows_its_model_the_packet_and_leaves_a_record(cli, store, tmp_path):
    asked = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            choice = {"index": 0, "delta": {"content": "done"}, "finish_reason": "stop"}
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(
                f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode()
            )

    project = tmp_path / "project"
    cli("host", "install", "opencode", "--project", project, "--data-dir", store.database.data_dir)
    with ThreadingHTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = {"baseURL": f"http://127.0.0.1:{server.server_port}/v1"}
        local = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        config = {"provider": {"local": local}, "enabled_providers": ["local"], "model": "local/m"}
        (project / "opencode.json").write_text(json.dumps(config))
        homes = {f"XDG_{n}_HOME": str(tmp_path / n) for n in ("CONFIG", "DATA", "CACHE", "STATE")}
        quiet = {
            f"OPENCODE_DISABLE_{n}": "1" for n in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS")
        }
        done = subprocess.run(
            ["opencode", "run", "reroute the encoder cable"],
            cwd=project,
            env=os.environ | homes | quiet | {"PWD": str(project), "npm_config_offline": "true"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=220,
        )
        server.shutdown()
    assert done.returncode == 0, done.stderr
    assert any(LESSON in request for request in asked)
    assert [event["kind"] for event in HostAdapter(store).events()] == ["task_start", "task_end"]
    assert "reroute the encoder cable" in store.recent(kind="task")[0].summary


def test_event_is_any_json_and_anything_else_is_refused(cli, store, monkeypatch):
    def tell(text):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        return cli("host", "event", "--data-dir", store.database.data_dir)

    event = {"host": "any", "kind": "task_start", "session": "s", "prompt": "cable \U0001f600\x7f"}
    for escaped in True, False:
        assert LESSON in tell(json.dumps(event, ensure_ascii=escaped))[1]
    assert [tell(text)[0] for text in ("", "{", "[]", "[" * 10**5, '{"host": 1}')] == [2] * 5
