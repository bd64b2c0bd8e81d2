import pytest

from meta_agent_ros.errors import InputError
from meta_agent_ros.validation.hooks import ENTRY_POINT_GROUP, Action, Hook, HookChain, Stage
from meta_agent_ros.validation.verdict import Finding, Response, Severity

ACTION = Action("trajectory", "arm", {})


def finds(name, severity, **options):
    return Hook(name, lambda action: [Finding(name, severity)], **options)


@pytest.mark.parametrize(
    ("severity", "response", "unasked", "approved"),
    [
        (Severity.INFO, Response.CONTINUE, True, True),
        (Severity.WARNING, Response.WARN, True, True),
        (Severity.ERROR, Response.PAUSE, False, True),
        (Severity.CRITICAL, Response.ABORT, False, False),
    ],
)
def test_severity_decides_what_follows(severity, response, unasked, approved):
    chain = HookChain([finds("only", severity)])
    verdict = chain.run(Stage.BEFORE, ACTION)
    assert (verdict.response, verdict.accepted) == (response, unasked)
    assert chain.run(Stage.BEFORE, ACTION, ask=lambda verdict: True).accepted == approved
    assert chain.run(Stage.BEFORE, ACTION, ask=lambda verdict: False).accepted == unasked


def test_matching_hooks_run_in_order_until_one_aborts():
    hooks = [
        finds("never", Severity.INFO, order=3),
        finds("abort", Severity.CRITICAL, order=2),
        finds("first", Severity.INFO, order=1),
        finds("later", Severity.INFO, order=0, stage=Stage.AFTER),
        finds("tools", Severity.INFO, order=0, kinds=("tool",)),
    ]
    assert [f.hook for f in HookChain(hooks).run(Stage.BEFORE, ACTION).findings] == [
        "first",
        "abort",
    ]


@pytest.mark.parametrize("check", [lambda action: 1 / 0, lambda action: ["fine"], lambda action: 5])
def test_hook_that_raises_or_returns_nonsense_aborts(check):
    assert HookChain([Hook("bad", check)]).run(Stage.BEFORE, ACTION).response is Response.ABORT


def test_entry_point_adds_a_hook_and_a_broken_one_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "site_rules.py").write_text(
        "from meta_agent_ros.validation.hooks import Hook\nrule = Hook('rule', lambda action: None)"
    )
    (info := tmp_path / "site_rules-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: site_rules\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{ENTRY_POINT_GROUP}]\nrule = site_rules:rule\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "rule" in [hook.name for hook in HookChain.installed().hooks]
    (info / "entry_points.txt").write_text(f"[{ENTRY_POINT_GROUP}]\nrule = site_rules:gone\n")
    with pytest.raises(InputError, match="site_rules:gone"):
        HookChain.installed()
