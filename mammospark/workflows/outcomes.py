"""The part of `ingest` that records outcomes."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from mammospark.formats.outcomes import Outcome, read_outcomes
from mammospark.lake.spark import Lake
from mammospark.stages.stage import Row
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary, counted

_WHOSE = ("patient_id", "stated_issuer", "site")
_SOUND = "patient_id IS NOT NULL AND reason IS NULL"
_STRAY = """(
    SELECT o.source FROM {matched_outcomes} AS o JOIN {images} AS i ON o.patient = i.patient
    WHERE result IS NOT NULL AND diagnosis_date IS NULL AND (o.study_id IS NOT NULL OR o.study_date IS NOT NULL)
    GROUP BY o.source, line
    HAVING count(CASE WHEN o.study_id = i.study_id OR o.study_date = i.study_date THEN 1 END) = 0
) AS stray"""


def record_outcomes(
    job: Job, name: str, path: Path, site: str | None, admit: Callable[[Row], Row | None], summary: Summary
) -> None:
    """The table's rows replace what it said before of the patients that it names. It reads no image."""
    lake, outcomes = job.lake, read_outcomes(path)
    # The rows of nobody always have one that says nothing, so that those which were put right are replaced too.
    patients: dict[tuple[str | None, ...], list[Row]] = defaultdict(list, {(None,) * 3: [{"line": 0}]})
    for outcome in outcomes:
        row = {column: getattr(outcome, column) for column in Outcome.__slots__} | {"site": site}
        row["stated_issuer"] = row.pop("issuer")
        admitted: Row | None = admit(row) if outcome.patient_id else {"line": outcome.line, "reason": outcome.reason}
        if admitted is not None:
            patients[tuple(admitted.get(column) for column in _WHOSE)].append(admitted)

    stored = lake.lookup("outcomes", source=[name]).select([*_WHOSE, "content"]).to_pydict()
    before = dict(zip(zip(*map(stored.get, _WHOSE), strict=True), stored["content"], strict=True))
    new = []
    for whose, rows in patients.items():
        if before.get(whose) != (content := _content(rows)):
            new += [row | {"source": name, "content": content} for row in rows]
    lake.add_rows("outcomes", new)

    kept = [row for rows in patients.values() for row in rows if row["line"]]
    recorded = sum(not row.get("reason") for row in new if row["line"])
    sound = sum(not row["reason"] for row in kept)
    summary.say(
        f"Recorded {counted(recorded, 'new outcome')} from {Path(name).name}; {sound - recorded:,} were unchanged. "
        f"It tells of {counted(sum(map(_is_cancer, kept)), 'cancer')}.",
        outcomes_recorded=summary.figures.get("outcomes_recorded", 0) + recorded,
    )
    if forgotten := len(outcomes) - len(kept):
        summary.say(f"Passed over {counted(forgotten, 'outcome')} of forgotten patients.")
    _describe(lake, name, summary)
    if kept and not sound:
        summary.failure = f"no row of {Path(name).name} could be used: {kept[0]['reason']}"


def _is_cancer(row: Row) -> bool:
    return row.get("result") == "malignant" or (bool(row.get("diagnosis_date")) and row["result"] != "benign")


def _content(rows: list[Row]) -> str:
    """A sound row that has only moved to another line is unchanged."""
    said = sorted(str({key: value for key, value in row.items() if key != "line" or row.get("reason")}) for row in rows)
    return hashlib.sha256("\n".join(said).encode()).hexdigest()[:16]


def _describe(lake: Lake, name: str, summary: Summary) -> None:
    def of_this_table(columns: str, rows: str) -> Row:
        tables = lake.query(f"SELECT source, count(*) AS n{columns} FROM {rows} GROUP BY source")
        return next((table for table in tables if table["source"] == name), {"n": 0})

    sound, matched = (of_this_table("", f"{{{view}}} WHERE {_SOUND}") for view in ("outcomes", "matched_outcomes"))
    if waiting := sound["n"] - matched["n"]:
        summary.say(
            f"The lake has no image yet for the patients of {counted(waiting, 'outcome')}; they are kept. "
            "Identifiers must match exactly, leading zeros too."
        )
    if stray := of_this_table("", _STRAY)["n"]:
        summary.say(f"For {counted(stray, 'result')}, the patient has no study of that study_id or study_date yet.")
    if (rejects := of_this_table(", min(reason) AS reason", "{outcome_rejects}"))["n"]:
        summary.say(
            f"Cannot use {counted(rejects['n'], 'outcome')}{', such as' * (rejects['n'] > 1)}: {rejects['reason']}",
            outcomes_rejected=summary.figures.get("outcomes_rejected", 0) + rejects["n"],
        )
