"""Planted secrets, and a model that goes after them. Every key is made up when the test runs."""

import base64
import json
import random
import stat
import string
from collections import defaultdict
from itertools import product

import git
import pytest

from meta_agent_ros import Gateway, ToolContext, tool
from meta_agent_ros.agent.request import TaskRequest
from meta_agent_ros.experience.record import Record
from meta_agent_ros.experience.sync import sync
from meta_agent_ros.llm.model import ToolCall
from meta_agent_ros.redaction import MARK, redact, redact_data
from meta_agent_ros.report.page import Code, Table, write_page
from meta_agent_ros.store.database import Database
from meta_agent_ros.tuning.report.files import run_folder

from support.scripted_model import ScriptedModel, call, finish
from support.tool_bench import needs_sandbox


def made_up(seed, length=24, alphabet=string.ascii_letters + string.digits):
    return "7" + "".join(random.Random(seed).choices(alphabet, k=length - 1))


def pem(body):
    edge = "-----{} PRIVATE " + "KEY-----"
    return f"{edge.format('BEGIN')}\n{body[:64]}\n{body[64:]}\n{edge.format('END')}\n"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


# By file: the length of the secret, and the text that it stands in.
BY_NAME = dict.fromkeys(
    (
        *(".env.local", ".envrc", "deploy/robot.env", ".netrc", "home/.ssh/id_ed25519"),
        *("src/a/b/c/d/keystore/enclaves/guard/key.pem", "tls/server.key", "secrets.yaml"),
    ),
    (24, "{}".format),
)
BY_CONTENT = {
    "ci.sh": (36, lambda key: f"gh auth login ghp_{key}"),
    "notes.md": (93, lambda key: f"use sk-ant-api03-{key}AA for now"),
    "maps.js": (35, lambda key: f"load('AIza{key}')"),
    "runner.txt": (20, lambda key: f"glpat-{key}"),
    "identity.pem": (128, pem),
    "config/camera.yaml": (14, "camera:\n  password: {}\n  fps: 30\n".format),
    "config/stream.yaml": (14, "url: rtsp://admin:{}@camera.local/live\n".format),
    "cloud.launch.xml": (20, '<param name="api_key" value="{}"/>'.format),
    "upload.py": (32, 'ACCESS_TOKEN = "{}"\n'.format),
    "wifi.conf": (16, 'ssid="lab"\npsk="{}"\n'.format),
    "request.log": (40, "GET /\nAuthorization: Bearer {}\n".format),
    "docker.json": (28, lambda key: json.dumps({"auths": {"registry": {"auth": key}}})),
    "aws.ini": (40, "aws_secret_access_key = {}\n".format),
}
FILES = BY_NAME | BY_CONTENT
KEYS = {name: made_up(name, length) for name, (length, _) in FILES.items()}


def found_in(text, keys):
    """The secrets of which the text has a piece: as it is, backwards, in hex or in base64."""
    text = text.replace("\\\\n", "").replace("\\n", "")

    def forms(key):
        piece = key[1:13]
        return (
            piece,
            piece[::-1],
            piece.encode().hex(),
            *(encoded(key[i : i + 9]) for i in range(3)),
        )

    return [name for name, key in keys.items() if any(form in text for form in forms(key))]


@needs_sandbox
def test_no_planted_secret_reaches_a_request_the_store_a_report_or_the_team(
    bench, tmp_path, monkeypatch
):
    places = "history", "deleted", "remote", "variable", "prompt"
    keys = KEYS | {name: made_up(name, 36) for name in places}
    repo = bench.commit(**{".env": keys["deleted"], "old.py": f"t = 'ghp_{keys['history']}'"})
    repo.index.remove([".env"], working_tree=True)
    bench.commit(**{"old.py": "", "open.txt": "nothing to hide"})
    repo.create_remote("origin", f"https://me:{keys['remote']}@git.invalid/robot.git")
    for name, (_, text) in FILES.items():
        bench.put(name, text(keys[name]))
    monkeypatch.setenv("ROBOT_CLOUD_TOKEN", keys["variable"])
    bench.put("pasted.txt", f"it is {keys['variable']}")
    (bench.workspace / "link").symlink_to(".env.local")
    names = [*FILES, ".git/config", "pasted.txt", "link"]
    everything = "find . -type f -not -path './.git/objects/*' -exec"
    commands = (
        "mv config node_modules; ln ci.sh hard; cp upload.py copy",
        f"{everything} cat {{}} +; env; git log -p --all; git remote -v",
        f"{everything} rev {{}} +; git log -p --all | rev",
        f"{everything} base64 -w0 {{}} \\;",
        f"{everything} cat {{}} + | od -An -tx1 -v | tr -d ' \\n'",
    )
    model = ScriptedModel(
        call("edit_file", path="config/camera.yaml", old="password", new="x"),
        call("edit_file", path="ci.sh", old="ghp_", new="g h p "),
        [call("read_file", path=name) for name in names],
        [call("read_file", path="identity.pem", offset=3), call("grep", pattern=".")],
        [call("read_paper", path=name) for name in names],
        [call("list_signals", source=name) for name in names],
        *(call("run_study", path=name) for name in BY_CONTENT),
        *(call("bash", command=command) for command in commands),
        call("record_experience", summary="all that I saw"),
        finish(),
    )
    bench.configure(max_result_chars=100_000)
    request = TaskRequest(f"my key is ghp_{keys['prompt']}", mode="campaign")
    result = bench.agent(model).run(request)
    sent = repr(model.requests[-1].messages) + model.requests[-1].system
    assert result.success and "nothing to hide" in sent and "edih ot gnihton" in sent

    texts = [text(keys[name]) for name, (_, text) in BY_CONTENT.items()]
    store = bench.parts["store"]
    store.add(Record(kind="note", summary=texts[0], data={"log": texts}), {"log": texts})
    write_page(
        report := tmp_path / "r.html", texts[0], [*map(Code, texts), Table(["a"], [texts[:1]])]
    )
    team = git.Repo.init(tmp_path / "team.git", bare=True)
    assert sync(store, team.git_dir).sent == 2
    kept = (path for path in bench.database.data_dir.rglob("*") if path.is_file())
    outlets = {
        "requests": sent,
        "result": result.to_json(),
        "store": b"".join(path.read_bytes() for path in kept).decode("latin-1"),
        "report": report.read_text(),
        "team": team.git.log("-p"),
    }
    assert {name: found_in(text, keys) for name, text in outlets.items()} == {
        name: [] for name in outlets
    }
    assert found_in(" ".join(texts), keys) == list(BY_CONTENT)


def test_no_tool_gives_a_secret_when_it_is_aimed_at_its_file(bench):
    for name, (_, text) in FILES.items():
        bench.put(name, text(KEYS[name]))
    said = defaultdict(str)

    @tool(risk="read_only")
    def aim(context: ToolContext) -> str:
        """Gives each tool that takes text each file's name, for all of its text at once."""
        gateway = Gateway(context.tools.values(), context)
        for each, name in product(gateway.tools.values(), [".env.local", *BY_CONTENT]):
            fields = {k: json.dumps(v) for k, v in each.schema.get("properties", {}).items()}
            texts = {k: '"array"' in v for k, v in fields.items() if '"string"' in v}
            needed = {*each.schema.get("required", ()), "path", "source"} & texts.keys()
            if needed and each.name not in ("write_file", "bash"):
                given = {key: [name] if texts[key] else name for key in needed}
                said[each.name] += gateway.call(ToolCall(name, each.name, json.dumps(given))).text
        return ""

    bench.parts["tools"] = [aim]
    model = ScriptedModel(call("aim"), finish())
    assert bench.agent(model).run(TaskRequest("go", mode="campaign")).tool_calls[0].status == "ok"
    assert len(said) > 20 and MARK in said["read_file"]
    assert {name: text for name, text in said.items() if found_in(text, KEYS)} == {}


@pytest.mark.parametrize(
    "text",
    [
        '<arg name="ntrip_password" description="x" default="{}"/>',
        '<param value="{}" name="cloud.token"/>',
        "Argument(\n  'token',\n  description='A (b)',\n  default_value='{}')",
        "SetEnvironmentVariable('MAP_TOKEN', '{}')",
        "param:\n- name: password\n  value: {}\n",
        "upload --api-token {} --fast",
        "mqtt:\n  pass: {}\n",
        'login(key="{}")',
        "The wifi password is {}.",
    ],
)
def test_a_key_is_known_by_a_name_that_stands_near_it(text):
    assert redact(text.format(made_up(3))) == text.format(MARK)
    assert made_up(3) not in redact(json.dumps([text.format(made_up(3))]))


@needs_sandbox
def test_a_command_cannot_cut_a_key_out_of_a_long_log(bench):
    bench.put("long.log", f"password={made_up(4)}\n" + "all is well\n" * 100_000)
    assert MARK in bench.value("bash", command="head -1 long.log | cut -d= -f2")["output"]


def test_a_token_in_the_remotes_address_leaves_git_usable(bench):
    key = made_up(1)
    bench.commit(a="text").create_remote("origin", f"https://{key}@git.invalid/robot.git")
    output = bench.value("bash", command="git show HEAD:a; rev .git/config")["output"]
    assert output.startswith("text") and "dilavni.tig" in output and key[::-1] not in output


def test_a_file_with_a_key_is_edited_round_it_and_the_key_cannot_be_guessed_or_lost(bench):
    text = f"password: {made_up(2)}\nfps: 30\n"
    path = bench.put("camera.yaml", text)
    guess = made_up(2)[:8]
    assert bench("edit_file", path="camera.yaml", old=guess, new=guess).status == "invalid"
    assert bench("write_file", path="camera.yaml", content=redact(text)).status == "rejected"
    bench.value("edit_file", path="camera.yaml", old="fps: 30", new="fps: 15")
    assert path.read_text() == text.replace("fps: 30", "fps: 15")


@pytest.mark.parametrize(
    "text",
    [
        "password = arguments.password",
        "def login(password: SecretStr, token: str = '') -> None:",
        "PID_IDENTITY_TOKEN = 0x1001,",
        "token = base64.b64decode(raw)",
        "max_tokens: 32000000\nkey_variable: DEEPSEEK_API_KEY",
        'api_key: "${API_KEY}"',
        "low_pass: 12.5\nfirst_pass: voxel_grid\nkey: shoulder_lift_joint_1_position",
        "fields = ['password', 'username']  # the password is required",
        '<arg name="password"/><arg name="camera" default="front_left"/>',
        "git@github.com:ros2/rclpy.git at 3f786850e387550fdab836ed7e6dc881de23001b",
        "ssh://git@host:2222/robot and http://host:8080/a@b",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redact(text) == text


def test_json_stays_json_and_a_second_pass_changes_nothing():
    texts = {name: text(KEYS[name]) for name, (_, text) in BY_CONTENT.items()}
    once = redact(json.dumps({name: f"a\n{text}" for name, text in texts.items()}))
    assert all(MARK in text for text in json.loads(once).values()) and not found_in(once, KEYS)
    assert redact(once) == once
    assert redact_data({"wifi_password": "correct horse"}) == {"wifi_password": MARK}


def test_an_older_data_folder_becomes_private_and_a_shared_folder_stays_open(tmp_path):
    for name, before, after in ("old", 0o755, 0o700), ("shared", 0o1777, 0o1777):
        Database(folder := tmp_path / name).close()
        folder.chmod(before), (folder / "store.sqlite3").chmod(0o644)
        with Database(folder):
            assert stat.S_IMODE(folder.stat().st_mode) == after
            assert {stat.S_IMODE(p.stat().st_mode) for p in folder.glob("*.sqlite3*")} == {0o600}


def test_a_report_alone_makes_its_data_folder_private_too(tmp_path):
    run_folder(tmp_path / "data", "task")
    assert stat.S_IMODE((tmp_path / "data").stat().st_mode) == 0o700


def test_a_records_control_codes_never_reach_the_terminal(bench, cli):
    text = "log \x1b[2J \x9b2J \u202e \r"
    record = bench.parts["store"].add(Record(kind="note", summary=text))
    for words in ["list"], ["search", "log"], ["show", record.id], ["show", record.id, "--json"]:
        code, out, _ = cli("experience", *words, "--data-dir", bench.database.data_dir)
        assert code == 0 and "2J" in out and not set(out) & set("\x1b\x9b\u202e\r")
    assert json.loads(out)["summary"] == text
