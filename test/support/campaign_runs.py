"""Campaigns as users run them, with an evaluator that logs each call to a file."""

import json
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from meta_agent_ros.campaign.records import Records
from meta_agent_ros.campaign.resources import Resources
from meta_agent_ros.campaign.runner import Campaign
from meta_agent_ros.experience.store import ExperienceStore
from meta_agent_ros.store.database import Database

MODEL = """
import json, pathlib, random, time

def evaluate(x, y, pause):
    with open("calls.log", "a") as log:
        log.write(json.dumps([x, y]) + "\\n")
    time.sleep(pause)
    number = pathlib.Path("calls.log").read_text().count("]")
    while any(number >= int(hold.suffix[1:]) for hold in pathlib.Path().glob("hold.*")):
        time.sleep(0.01)
    if x > 9.5:
        raise ValueError("too far")
    return {"near": x * x + y + random.random(), "far": (x - 5) ** 2 - y}
"""


def write_study(folder, stages, pause=0.02):
    folder.mkdir(exist_ok=True)
    (folder / "model.py").write_text(MODEL)
    study = {
        "name": "sweep",
        "seed": 7,
        "factors": {"x": [0, 10], "y": [0, 5]},
        "objectives": {"near": "minimize", "far": "minimize"},
        "evaluator": {
            "kind": "python",
            "function": "model.py:evaluate",
            "inputs": {"pause": pause},
        },
        "stages": stages,
    }
    (folder / "study.yaml").write_text(json.dumps(study))
    return folder / "study.yaml"


def start(folder, *arguments):
    line = [sys.executable, "-m", "meta_agent_ros", "campaign", *map(str, arguments)]
    with (folder / "output.log").open("a") as log:
        return subprocess.Popen(
            [*line, "--data-dir", folder / "data"], stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )


def finish(folder, identity="", **means):
    """Runs the study, or resumes a campaign, in this process: it has the libraries loaded."""
    with Database(folder / "data") as database:
        resources = Resources(ExperienceStore(database), **means)
        begin = Campaign.load if identity else Campaign.from_file
        state = begin(resources, identity or folder / "study.yaml").run()
    assert state.success, state.message


def calls(folder):
    log = folder / "calls.log"
    lines = log.read_text().splitlines() if log.exists() else ()
    return Counter(tuple(json.loads(line)) for line in lines if line.endswith("]"))


@contextmanager
def held_at(folder, number):
    """That call and later ones wait, so that the campaign cannot outrun a slow test."""
    (hold := folder / f"hold.{number}").touch()
    try:
        yield
    finally:
        hold.unlink()


def recorded(folder, stages):
    """Each finished point, without its timing."""
    with Database(folder / "data") as database:
        records = Records(database)
        campaign = records.find("last").id
        found = [(s["design"], r) for s in stages for r in records.results(campaign, s["design"])]
    return [(stage, r.number, r.point, r.outputs, r.error) for stage, r in found]


def wait_for(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, "the condition did not come true in time"
        time.sleep(0.005)


def run_with_kills(folder, stages, random, kills, most_calls):
    """Returns how many kills hit, and how often a finished point ran again."""
    command, finished, hits = ("run", folder / "study.yaml"), {}, 0
    for _ in range(kills):
        goal = calls(folder).total() + random.randint(1, most_calls)
        with held_at(folder, goal + 4):
            process = start(folder, *command, "--workers", 2)
            wait_for(lambda: calls(folder).total() >= goal or process.poll() is not None)  # noqa: B023
            time.sleep(random.uniform(0, 0.03))
            hits += process.poll() is None
            process.kill()
            process.wait()
        command, counts = ("resume",), calls(folder)
        for _, _, point, _, _ in recorded(folder, stages):
            finished.setdefault(key := (point["x"], point["y"]), counts[key])
    finish(folder, "last")
    counts = calls(folder)
    return hits, sum(counts[key] - count for key, count in finished.items())


@contextmanager
def dask_cluster(folder):
    """A scheduler and two workers on loopback. Gives the address and the workers' processes."""
    import distributed

    def dask(name, *arguments):
        line = [sys.executable, "-m", f"distributed.cli.dask_{name}", "--host", "127.0.0.1"]
        shared = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", place]
        with (folder / "dask.log").open("a") as log:
            return subprocess.Popen([*line, *shared, *arguments], stdout=log, stderr=log)

    place = folder / "scheduler.json"
    processes = [dask("scheduler", "--port", "0")]
    try:
        processes += [dask("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        wait_for(place.exists)
        with distributed.Client(scheduler_file=str(place), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def run_on_dask(folder, cli):
    """One of the two workers is killed amid a point. Returns how many calls had been made."""
    with dask_cluster(folder) as (address, workers), ThreadPoolExecutor(1) as thread:
        with held_at(folder, 10):
            line = "run", folder / "study.yaml", "--cluster", address, "--data-dir", folder / "data"
            running = thread.submit(cli, "campaign", *line)
            wait_for(lambda: calls(folder).total() >= 11 or running.done())  # both are held
            workers[0].kill()
            at_kill = calls(folder).total()
        code, _, complaint = running.result(200)
        assert code == 0, complaint
    return at_kill
