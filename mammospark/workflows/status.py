"""`status`: what a lake holds. It starts no JVM."""

from __future__ import annotations

from pathlib import Path

from mammospark.lake.store import Store
from mammospark.workflows.doubts import SHARED_IMAGES
from mammospark.workflows.summary import Summary, counted, table


def status(folder: str | Path) -> Summary:
    lake, summary = Store(folder), Summary()
    images = lake.query(
        "SELECT coalesce(modality, 'unknown modality') AS modality, count(*) AS files, "
        "count(DISTINCT image_id) AS images, count(DISTINCT patient) AS patients FROM {images} GROUP BY 1 ORDER BY 1"
    )
    rows = [
        [
            row["modality"],
            ", ".join(counted(row[f"{noun}s"], noun) for noun in ("image", "file", "patient")),
        ]
        for row in images
    ] or [["images", "none"]]

    if shared := lake.query(f"SELECT count(*) AS n FROM (SELECT 1 AS one {SHARED_IMAGES}) AS shared")[0]["n"]:
        rows.append(["conflicts", f"{counted(shared, 'image')} filed under several patients"])

    marks = lake.query(
        "SELECT coalesce(pathology, 'unlabelled') AS kind, count(*) AS n FROM {marks} GROUP BY 1 ORDER BY 1"
    )
    total = sum(row["n"] for row in marks)
    disputed = lake.query("SELECT 'of them disputed' AS kind, count(*) AS n FROM {marks} WHERE disputed GROUP BY 1")
    rows.append(["marks", _listed(marks + disputed)])

    measured = lake.query(
        "SELECT method, count(DISTINCT mark_id) AS n FROM {marked_features} WHERE reason IS NULL GROUP BY 1"
    )
    scored = lake.query(
        "SELECT method, status AS kind, count(DISTINCT inputs) AS n FROM {picture_scores} GROUP BY 1, 2 ORDER BY 2"
    )
    [frames] = lake.query("SELECT count(DISTINCT inputs) AS n FROM {pictures}")
    for used in lake.query("SELECT * FROM {methods} ORDER BY kind DESC, revision"):
        if used["kind"] == "recipe":
            done = sum(row["n"] for row in measured if row["method"] == used["method"])
            rows.append([f"recipe {used['name']}", f"{done:,} of {counted(total, 'mark')} measured"])
        else:
            own = [row for row in scored if row["method"] == used["method"]]
            waiting = frames["n"] - sum(row["n"] for row in own)
            own += [{"kind": "not yet scored", "n": waiting}] if waiting > 0 else []
            model = (
                f"model {used['name']} version {used['version']}" if used["version"] else f"{used['name']}, untrained"
            )
            rows.append([model, f"frames: {_listed(own)}"])

    rejects = lake.query("SELECT concat('in ', stage) AS kind, count(*) AS n FROM {rejects} GROUP BY 1 ORDER BY 1")
    rows.append(["rejects", _listed(rejects)])
    summary.lines = [f"Lake {lake.folder}", *table(rows)]
    summary.figures = {"images": sum(row["images"] for row in images), "marks": total}
    summary.figures["rejects"] = sum(row["n"] for row in rejects)
    return summary


def _listed(counts: list[dict[str, int]]) -> str:
    return ", ".join(f"{row['n']:,} {row['kind']}" for row in counts) or "none"
