import random

import psutil
import pytest

from meta_agent_ros.campaign.records import Records
from meta_agent_ros.campaign.runner import cancel
from meta_agent_ros.store.database import Database

from support.campaign_runs import (
    calls,
    finish,
    recorded,
    run_on_dask,
    run_with_kills,
    start,
    wait_for,
    write_study,
)

STAGES = [{"design": "sobol", "points": 32}, {"design": "adaptive", "points": 8}]


@pytest.fixture(scope="module", autouse=True)
def _no_charts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("meta_agent_ros.campaign.doe.study.DoeStudy.report", lambda *_: ())
        yield


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    write_study(folder, STAGES, pause=0)
    finish(folder, workers=1)
    results = recorded(folder, STAGES)
    assert len(results) == 40 and any(error for *_, error in results)
    return results


def test_kills_at_random_moments_change_no_result_and_repeat_no_finished_point(tmp_path, unbroken):
    write_study(tmp_path, STAGES)
    assert run_with_kills(tmp_path, STAGES, random.Random(1), 2, 12) == (2, 0)
    assert recorded(tmp_path, STAGES) == unbroken


def test_a_dask_cluster_that_loses_a_worker_gives_the_same_results(tmp_path, unbroken, cli):
    pytest.importorskip("distributed")
    write_study(tmp_path, STAGES, pause=0)
    assert run_on_dask(tmp_path, cli) < len(unbroken)
    assert recorded(tmp_path, STAGES) == unbroken


@pytest.mark.parametrize("ending", ["cancelled", "interrupted"])
def test_no_worker_outlives_a_cancel_or_a_kill(tmp_path, ending):
    process = start(
        tmp_path, "run", write_study(tmp_path, [{"levels": 2}], pause=500), "--workers", 1
    )
    wait_for(lambda: calls(tmp_path))
    (worker,) = psutil.Process(process.pid).children(recursive=True)
    with Database(tmp_path / "data") as database:
        records = Records(database)
        assert records.find("last").status == "running"
        cancel(records, "last", 100) if ending == "cancelled" else process.kill()
        assert process.wait(100) != 0 and records.find("last").status == ending
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
