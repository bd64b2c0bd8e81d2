import json
from pathlib import Path

import pytest
import yaml
from matplotlib import rc_context
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from meta_agent_ros.agent.config import AgentConfig
from meta_agent_ros.campaign.paper.claims import Claim
from meta_agent_ros.campaign.paper.text import read_pages
from meta_agent_ros.campaign.plugins import find_study
from meta_agent_ros.campaign.study import Result
from meta_agent_ros.errors import InputError

from support.scripted_model import ScriptedModel, call

LOOP = {"num": [1], "den": [1, 0], "delay": 1, "kp": 0.5, "ki": 0.0625}
MARGIN = {"statement": "Gain margin", "value": 2.96, "unit": "", "tolerance": 0.01, "page": 2}
MARGIN |= {"quote": "a gain margin of 2.96", "loop": LOOP, "output": "gain_margin"}


@pytest.fixture
def run(cli, tmp_path):
    return lambda *arguments: cli("campaign", *arguments, "--data-dir", tmp_path, "--json")


def test_published_figures_are_reproduced_and_a_wrong_one_is_not(run, tmp_path):
    study = yaml.safe_load(find_study("simc_robustness").read_text())
    study["claims"] += [
        study["claims"][0] | {"statement": "<b>Wrong</b>", "value": 1.4},
        {"statement": "On a real plant", "value": "3 s", "tolerance": "5 %"},
    ]
    (path := tmp_path / "claims.yaml").write_text(json.dumps(study))
    code, out, _ = run("run", path)
    findings = [claim["finding"] for claim in json.loads(out)["claims"]]
    assert code == 1 and findings == [*["reproduced"] * 4, "not reproduced", "not tried"]
    assert "&lt;b&gt;Wrong" in Path(json.loads(out)["report_path"]).read_text()


def test_a_models_claims_are_held_against_the_pdf_and_wait_for_a_person(
    cli, run, tmp_path, monkeypatch
):
    with rc_context({"pdf.fonttype": 42}), PdfPages(tmp_path / "paper.pdf") as pdf:
        for text in "A rule for PI control", "The rule gives a gain\nmargin of 2.96.":
            (figure := Figure()).text(0.1, 0.5, text)
            pdf.savefig(figure)
    invented = MARGIN | {"statement": "Ms", "value": 1.2, "quote": "Ms is 1.2", "output": "ms"}
    model = ScriptedModel(
        call("submit_claims", claims=[MARGIN | {"tolerance": "wide"}]),
        call("submit_claims", claims=[MARGIN, invented]),
    )
    monkeypatch.setattr(AgentConfig, "model_client", lambda self: model)
    code, _, err = cli(
        "campaign", "claims", tmp_path / "paper.pdf", "-o", path := tmp_path / "c.yaml"
    )
    assert (code, err) == (0, "warning: claim 2: its quote is not on page 2\n")
    assert "claims.0.tolerance" in model.requests[1].messages[-1].text
    waiting = json.loads(run("run", path)[1])
    assert waiting["status"] == "waiting" and waiting["message"].count("CHECK") == 1
    assert "its quote is not on page 2" in waiting["message"]
    done = json.loads(run("approve", waiting["id"][:6])[1])
    assert [claim["finding"] for claim in done["claims"]] == ["reproduced", "not reproduced"]


@pytest.mark.parametrize(
    ("value", "tolerance", "measured", "finding"),
    [
        ("61.4 deg", "0.1", 1.0708, "reproduced"),
        ("61.4 deg", "0.01 deg", 1.0708, "not reproduced"),
        ("20 ms", "±5 %", 0.021, "reproduced"),
        ("20 ms", "5 %", 0.0211, "not reproduced"),
        ("4.1 %", 0.1, 0.0405, "reproduced"),
        ("70 degC", "2 K", 71.5, "reproduced"),
        ("9.4 dB", "0.1 dB", 9.6, "not reproduced"),
    ],
)
def test_a_claim_is_judged_in_its_own_unit(value, tolerance, measured, finding):
    claim = Claim(statement="s", value=value, tolerance=tolerance, experiment="e")
    assert claim.judge(Result(0, {}, {"y": measured})).finding == finding


@pytest.mark.parametrize(
    ("content", "cause"), [(b"%PDF-1.4 torn", "not a readable PDF"), (b" \f ", "no text")]
)
def test_a_paper_that_cannot_be_read_is_refused(tmp_path, content, cause):
    (tmp_path / "paper").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_pages(tmp_path / "paper")
