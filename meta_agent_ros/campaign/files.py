"""The files that a campaign leaves: every point as CSV, and the report."""

import csv
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

from meta_agent_ros.campaign.records import Records, State
from meta_agent_ros.campaign.study import Conclusion, Results, Study
from meta_agent_ros.campaign.values import describe, labelled
from meta_agent_ros.provenance.fingerprints import content_hash
from meta_agent_ros.provenance.record import Provenance
from meta_agent_ros.provenance.store import ProvenanceStore
from meta_agent_ros.report.page import Block, Heading, Table, Text, write_page

MAX_ROWS = 50  # of a table in the report


def write_files(
    records: Records, state: State, study: Study, conclusion: Conclusion, results: Results
) -> None:
    folder = records.folder(state.id)
    folder.mkdir(parents=True, exist_ok=True)
    table, page = folder / "results.csv", folder / "report.html"
    _write_csv(table, results, study.units())
    began = datetime.fromtimestamp(state.created)
    blocks: list[Block] = [Text(conclusion.message, "good" if conclusion.success else "bad")]
    if state.status != "finished":
        blocks = [Text(f"Not finished: {state.status}. {state.message}", "bad")]
    blocks += [
        Text(
            f"Campaign {state.id}, from {state.source}, seed {study.seed}, {began:%F %R}", "aside"
        ),
        *([Text(study.notes)] if study.notes else []),
        *study.report(results),
        *_stages(results),
    ]
    write_page(page, study.name, blocks)
    state.csv_path, state.report_path = str(table), str(page)
    written = Provenance(
        tool="campaign_results",
        inputs={"campaign": state.id, "study": state.name},
        outputs=conclusion.message,
        parents=tuple(result.provenance for each in results.values() for result in each),
        wrote={str(path): content_hash(path) for path in (table, page)},
        task_id=state.id,
        workspace=str(state.folder),
    )
    state.provenance = ProvenanceStore(records.database).add(written).id


def _write_csv(path: Path, results: Results, units: Mapping[str, str]) -> None:
    rows = [(stage, result) for stage, each in results.items() for result in each]
    inputs = list(dict.fromkeys(name for _, result in rows for name in result.point))
    outputs = list(dict.fromkeys(name for _, result in rows for name in result.outputs))
    header = ["stage", "number", *(labelled(name, units) for name in (*inputs, *outputs))]
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_text, [*header, "failure", "seconds", "reused", "provenance"]))
        for stage, r in rows:
            values = *map(r.point.get, inputs), *map(r.outputs.get, outputs)
            about = r.error, round(r.seconds, 6), r.reused, r.provenance
            writer.writerow(map(_text, [stage, r.number, *values, *about]))


def _text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell


def _stages(results: Results) -> Iterator[Block]:
    yield Heading("Stages")
    rows = [
        [
            stage,
            len(each),
            sum(bool(r.error) for r in each),
            sum(r.reused for r in each),
            float(sum(r.seconds for r in each if not r.reused)),
        ]
        for stage, each in results.items()
    ]
    yield Table(["Stage", "Points", "Failed", "Already on record", "Evaluation time (s)"], rows)
    failed = [(stage, r) for stage, each in results.items() for r in each if r.error]
    if failed:
        yield Heading("Failed points", 3)
        shown = [[stage, describe(r.point), r.error] for stage, r in failed[:MAX_ROWS]]
        yield Table(["Stage", "Point", "Cause"], shown)
        if len(failed) > MAX_ROWS:
            yield Text(f"The first {MAX_ROWS} of {len(failed)}. The CSV has them all.", "aside")
