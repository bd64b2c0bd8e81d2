import os
import re
import subprocess
import sys

from manual_pages import ROOT


def test_version(cli):
    stated = re.search("<version>(.*)</version>", (ROOT / "package.xml").read_text())[1]
    assert cli("--version")[:2] == (0, f"meta-agent {stated}\n")


def test_a_shell_can_complete_a_command():
    asked = {
        "_META_AGENT_COMPLETE": "complete_bash",
        "COMP_WORDS": "meta-agent wir",
        "COMP_CWORD": "1",
    }
    run = sys.executable, "-c", "from meta_agent_ros.cli.main import main; main()"
    assert subprocess.check_output(run, env=os.environ | asked, text=True).split() == ["wiring"]
