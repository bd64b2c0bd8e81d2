"""The reference page of the profile."""

import json
import math
import re

import pytest

from meta_agent_ros.hardware.profile import Safety

from support.manual_pages import blocks, page

PAGE = page("profile")


def test_the_example_and_each_shipped_profile_are_shown(cli, tmp_path):
    introduction = PAGE.read_text().partition("```")[0]
    show = re.search("`meta-agent (.*) FILE`", introduction)[1].split()
    (tmp_path / "arm.yaml").write_text(*blocks(PAGE, "yaml"))
    code, out, err = cli(*show, tmp_path / "arm.yaml", "--json")
    assert (code, err) == (0, "")
    assert json.loads(out)["joints"]["elbow"]["max_velocity"] == pytest.approx(math.pi)
    assert json.loads(out)["controllers"]["arm"]["gains"]["elbow"]["kp"]["max"] == 600
    shipped = set(re.findall(r"`(\w+)`", introduction)) - {"notes"}
    assert len(shipped) == 4 and all(cli(*show, name)[1].startswith(name) for name in shipped)


def test_the_safety_defaults_are_those_in_force():
    section = PAGE.read_text().partition("## Safety")[2].partition("\n## ")[0]
    stated = dict(re.findall(r"^\|`(\w+)`\|(.*?)\|", section, re.MULTILINE))
    assert stated.keys() == Safety.model_fields.keys()
    sizes = {name: size for name, size in stated.items() if size[:1].isdigit()}
    assert Safety(**sizes) == Safety()
