"""What `ingest` says about labels and patients that do not fit together."""

from __future__ import annotations

from mammospark.lake.store import Store
from mammospark.workflows.summary import Summary, counted

SHARED_IMAGES = "FROM {images} GROUP BY image_id HAVING count(DISTINCT patient) > 1"
_MARKED = "FROM {marks} AS m JOIN {images} AS i ON m.image_id = i.image_id"
_DOUBTS = {
    f"{_MARKED} WHERE disputed GROUP BY m.image_id": (
        "Conflict on {}: rows disagree on a mark's pathology. The latest wins."
    ),
    f"{_MARKED} WHERE image_pathology = 'normal' AND NOT by_reader GROUP BY m.image_id": (
        "Conflict on {}: one manifest says normal, and another marks a lesion. The mark stays."
    ),
    "FROM {attached} AS s JOIN {claims} AS c ON s.claim = c.claim WHERE lesion_id IS NOT NULL "
    "GROUP BY image_id, frame, lesion_id HAVING count(DISTINCT mark_id) > 1 AND count(DISTINCT manifest) > 1": (
        "Conflict on {}: two manifests mark one lesion_id differently, and both marks stay. "
        "To correct a mark, ingest its own manifest again."
    ),
    f"{_MARKED} WHERE image_pathology <> 'normal' AND pathology IS NULL AND NOT by_reader GROUP BY m.image_id": (
        "On {}, a row with no box gives a pathology that labels no mark. Give it the mark's lesion_id, or its box."
    ),
}


def about_labels(lake: Store, summary: Summary) -> None:
    for condition, message in _DOUBTS.items():
        _say(lake, summary, condition, "image", message)


def about_patients(lake: Store, summary: Summary) -> None:
    message = "Conflict on {}: the same pixels belong to several patients, who stay on one side of every split."
    _say(lake, summary, SHARED_IMAGES, "image", message)
    namesakes = "FROM {images} GROUP BY patient_id HAVING count(DISTINCT patient) > 1"
    _say(lake, summary, namesakes, "identifier", "Several sites or issuers use {}. Each has its own patient.")
    nameless = "FROM {images} WHERE patient IS NULL GROUP BY image_id"
    _say(lake, summary, nameless, "image", "No patient is named, or only by a placeholder, on {}.")


def about_lapsed_rows(lake: Store, summary: Summary) -> None:
    lapsed = (
        "FROM (SELECT e.source FROM {entries} AS e JOIN {files} AS f ON e.source = f.source "
        "WHERE e.image_id <> f.image_id) AS lapsed GROUP BY source"
    )
    message = "The pixels of {}, have changed, so what a manifest said of them has lapsed, marks included. "
    _say(lake, summary, lapsed, "file", message + "Check it, and ingest it again.")


def about_reused_paths(lake: Store, revision: int, summary: Summary) -> None:
    replaced = (
        "FROM (SELECT f.source FROM {files} AS f JOIN {stored_files} AS old ON f.source = old.source "
        f"WHERE f.revision >= {revision} AND f.patient_id <> old.patient_id AND f.image_id <> old.image_id) AS reused "
        "GROUP BY source"
    )
    message = "Another patient's image has taken the place of {}. The earlier one has left the tables: "
    _say(lake, summary, replaced, "file", message + "to keep it, ingest it under a path of its own.")


def _say(lake: Store, summary: Summary, groups: str, noun: str, message: str) -> None:
    [found] = lake.query(
        f"SELECT count(*) AS n, min(source) AS source FROM (SELECT min(source) AS source {groups}) AS g"
    )
    if found["n"]:
        summary.say(message.format(f"{counted(found['n'], noun)}, such as {found['source']}"))
