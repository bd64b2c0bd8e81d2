import json

import pytest

from meta_agent_ros.campaign.resources import Resources
from meta_agent_ros.campaign.runner import Campaign
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.store.database import Database
from meta_agent_ros.validation.hooks import HookChain

SQUARE = {
    "name": "square",
    "factors": {"x": [0, 4]},
    "objectives": {"cost": "minimize"},
    "evaluator": {"kind": "formula", "outputs": {"cost": "(x - 1)^2"}},
}


@pytest.fixture
def store(tmp_path):
    with Database(tmp_path / "data") as database:
        yield ExperienceStore(database)


@pytest.fixture
def campaign(store, tmp_path, monkeypatch):
    """Makes one from the keys by which its study differs from SQUARE. It draws no charts."""
    monkeypatch.setattr("meta_agent_ros.campaign.doe.study.DoeStudy.report", lambda *_: ())

    def create(resources=(), fresh=False, **keys):
        study = {key: value for key, value in (SQUARE | keys).items() if value is not None}
        (path := tmp_path / "study.yaml").write_text(json.dumps(study, indent=1))
        given = {"workers": 1, "hooks": HookChain()} | dict(resources)
        return Campaign.from_file(Resources(store, **given), path, fresh)

    return create
