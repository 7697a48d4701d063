"""The current rows of a lake, in SQL that both Spark and delta-rs run, so that `status` needs no JVM.

`{name}` stands for another view, or as `{stored_name}` for a table. Two aggregates are spelled differently by the two:
in order of `precedence`, `LATEST(column)` is the last value that is not null, and `JOINED(column)` is all as one text.
"""

from __future__ import annotations

import re
from collections.abc import Iterable

from mammospark.lake.tables import ABOUT_IMAGE, ABOUT_MARK, HEADER, SCREENING

_SPARK = {
    "LATEST": r"max_by(\1, precedence) FILTER (WHERE \1 IS NOT NULL)",
    "JOINED": r"listagg(\1, ',') WITHIN GROUP (ORDER BY precedence)",
}
_DELTA = {
    "LATEST": r"last_value(\1 ORDER BY precedence) FILTER (WHERE \1 IS NOT NULL)",
    "JOINED": r"string_agg(\1, ',' ORDER BY precedence)",
}


def _newest(table: str, key: str) -> str:
    ranked = f"SELECT *, rank() OVER (PARTITION BY {key} ORDER BY revision DESC) AS recency FROM {{stored_{table}}}"
    return f"SELECT * FROM ({ranked}) AS ranked WHERE recency = 1"


def _key(*parts: str) -> str:
    """Spelled out, since delta-rs has no hash function."""
    return "concat_ws('|', " + ", ".join(f"coalesce(CAST({part} AS STRING), '')" for part in parts) + ")"


def _exact(millimetres: str) -> str:
    """The engines print fractions differently, and whole numbers alike."""
    return f"CAST(round({millimetres} * 1e9) AS BIGINT)"


def _each(template: str, columns: Iterable[str]) -> str:
    return ", ".join(template.format(f"`{column}`") for column in columns)


_DEFAULTS = {
    "modality": "default_modality",
    "row_spacing_mm": "default_spacing_mm",
    "column_spacing_mm": "default_spacing_mm",
}
_FACTS = ", ".join(f"coalesce(g.`{name}`, f.`{name}`, {_DEFAULTS.get(name, 'NULL')}) AS `{name}`" for name in HEADER)
_STUDY = _key("patient_id", "coalesce(study_id, CAST(study_date AS STRING))")
_PICTURE = _key(
    "i.image_id",
    "f.frame",
    "greyscale_id",
    "modality",
    "laterality",
    _exact("row_spacing_mm"),
    _exact("column_spacing_mm"),
)
_POSITION = "coalesce(slice_position_mm, 0) + f.frame * coalesce(slice_distance_mm, 0)"
_SLICE = _key(
    "coalesce(study, manifest)",
    "given_series",  # not the header's: scanners give each sweep a series of its own
    "laterality",
    f"CAST(round(({_POSITION}) * 100) AS BIGINT)",
    "CASE WHEN slice_distance_mm IS NULL THEN f.frame END",
)
_USED = "CASE WHEN u.reading THEN s.inputs_and_reading ELSE s.inputs END"

VIEWS = {
    "files": _newest("files", "source"),
    "frames": _newest("frames", "image_id, frame"),
    "claims": _newest("marks", "claim"),
    "entries": _newest("entries", "manifest, source"),
    "methods": _newest("methods", "kind, method"),
    "features": _newest("features", "method, inputs"),
    "samples": _newest("samples", "method, inputs"),
    "drawings": _newest("drawings", "method, inputs"),
    "scores": _newest("scores", "method, inputs"),
    "lesions": _newest("lesions", "method, inputs"),
    # What a manifest said of a file holds only while the file shows the same pixels.
    "statements": """
        SELECT e.*, e.revision * 4294967296 + e.ordinal AS precedence
        FROM {entries} AS e JOIN {files} AS f ON e.source = f.source AND e.image_id = f.image_id
        WHERE e.reason IS NULL""",
    "located": """
        SELECT DISTINCT image_id, lesion_id, claim FROM {statements}
        WHERE claim IS NOT NULL AND lesion_id IS NOT NULL""",
    # A row with no box, as a list of biopsies has them, speaks of the image's mark with the same lesion_id.
    "attached": f"""
        SELECT coalesce(s.claim, l.claim) AS claim, source, s.image_id, manifest, precedence, reading,
            {_each("s.{0}", [*HEADER, *ABOUT_IMAGE, *ABOUT_MARK])}
        FROM {{statements}} AS s LEFT JOIN {{located}} AS l
        ON s.claim IS NULL AND s.image_id = l.image_id AND s.lesion_id = l.lesion_id""",
    "given": f"""
        SELECT source, LATEST(manifest) AS manifest, {_each("LATEST({0}) AS {0}", [*HEADER, *ABOUT_IMAGE])},
            LATEST(unlocated) AS image_pathology
        FROM (SELECT *, CASE WHEN claim IS NULL THEN pathology END AS unlocated FROM {{attached}}) AS s
        GROUP BY source""",
    "images": f"""
        SELECT *, CASE WHEN coalesce(patient_id, study_id) IS NOT NULL THEN {_STUDY} END AS study FROM (
            SELECT f.source, f.image_id, `rows`, `columns`, frames, greyscale, greyscale_id, {_FACTS},
                CASE WHEN g.row_spacing_mm IS NOT NULL THEN 'manifest' WHEN f.row_spacing_mm IS NOT NULL
                    THEN spacing_source WHEN default_spacing_mm IS NOT NULL THEN '--spacing-mm' END AS spacing_source,
                {_each("{0}", ABOUT_IMAGE)}, image_pathology, manifest, g.series_id AS given_series
            FROM {{files}} AS f LEFT JOIN {{given}} AS g ON f.source = g.source
            WHERE f.image_id IS NOT NULL
        ) AS merged""",
    "marks": f"""
        SELECT mark_id, image_id, frame, x, y, width, height, mask_x, mask_y, max(mask) AS mask,
            {_each("LATEST({0}) AS {0}", [*ABOUT_MARK, "reading"])},
            min(pathology) <> max(pathology) AS disputed
        FROM {{attached}} AS s JOIN {{claims}} AS c ON s.claim = c.claim
        WHERE mark_id IS NOT NULL
        GROUP BY mark_id, image_id, frame, x, y, width, height, mask_x, mask_y""",
    "frame_marks": f"""
        SELECT image_id, frame, JOINED(typed) AS marks_key, JOINED(linked) AS lesions_key, JOINED(seen) AS reading_key
        FROM (
            SELECT image_id, frame, mark_id AS precedence, {_key("mark_id", "lesion_type")} AS typed,
                {_key("mark_id", "lesion_id")} AS linked, {_key("mark_id", "reading")} AS seen
            FROM {{marks}}
        ) AS keyed GROUP BY image_id, frame""",
    "placed_frames": f"""
        SELECT i.*, f.frame, file, row_group, marks_key, lesions_key, reading_key, {_PICTURE} AS picture,
            CASE WHEN sweep_offset_mm IS NOT NULL THEN {_SLICE} END AS slice_id
        FROM {{images}} AS i JOIN {{frames}} AS f ON i.image_id = f.image_id
        LEFT JOIN {{frame_marks}} AS m ON f.image_id = m.image_id AND f.frame = m.frame""",
    # A frame in a sweep is seen stitched to the others of its slice, so they are among its inputs.
    "slices": f"""
        SELECT slice_id, JOINED(precedence) AS slice_key FROM (
            SELECT DISTINCT slice_id, {_key("picture", _exact("sweep_offset_mm"), "lesions_key")} AS precedence
            FROM {{placed_frames}} WHERE slice_id IS NOT NULL
        ) AS parts GROUP BY slice_id""",
    # One row for each source and frame.
    "pictures": f"""
        SELECT p.*, slice_key, {_key("picture", "slice_key", "marks_key")} AS inputs,
            {_key("picture", "slice_key", "marks_key", "reading_key")} AS inputs_and_reading
        FROM {{placed_frames}} AS p LEFT JOIN {{slices}} AS s ON p.slice_id = s.slice_id""",
    # One row for each source and mark.
    "marked": f"""
        SELECT source, p.image_id, p.frame, mark_id, {_key("picture", "slice_key", "mark_id")} AS inputs,
            {_key("picture", "slice_key", "mark_id", "reading")} AS inputs_and_reading,
            CASE WHEN lesion_id IS NULL OR study IS NULL THEN {_key("picture", "mark_id")}
                ELSE {_key("study", "modality", "laterality", "lesion_id")} END AS lesion,
            coalesce(slice_id, picture) AS place
        FROM {{pictures}} AS p JOIN {{marks}} AS m ON p.image_id = m.image_id AND p.frame = m.frame""",
    "marked_features": f"""
        SELECT u.method, source, s.image_id, frame, s.mark_id, s.inputs, names, `values`, reason
        FROM {{marked}} AS s CROSS JOIN {{methods}} AS u
        JOIN {{features}} AS r ON r.method = u.method AND r.inputs = {_USED}""",
    "picture_scores": f"""
        SELECT u.method, source, s.image_id, s.frame, r.inputs, status, {_each("{0}", SCREENING)}, findings, reason
        FROM {{pictures}} AS s CROSS JOIN {{methods}} AS u
        JOIN {{scores}} AS r ON r.method = u.method AND r.inputs = {_USED}""",
    "last_methods": _newest("methods", "kind"),
    "rejects": """
        SELECT source, 'ingest' AS stage, reason FROM {files} WHERE reason IS NOT NULL
        UNION ALL
        SELECT source, 'ingest' AS stage,
            concat(manifest, ', row ', CAST(line AS STRING), ': ', coalesce(e.reason, c.reason)) AS reason
        FROM {entries} AS e LEFT JOIN {claims} AS c ON e.claim = c.claim WHERE coalesce(e.reason, c.reason) IS NOT NULL
        UNION ALL
        SELECT source, 'extract' AS stage, reason FROM {marked_features} AS r
        JOIN {last_methods} AS u ON r.method = u.method WHERE reason IS NOT NULL
        UNION ALL
        SELECT source, 'score' AS stage, reason FROM {picture_scores} AS r
        JOIN {last_methods} AS u ON r.method = u.method WHERE reason IS NOT NULL""",
}


def named_in(sql: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\{(\w+)\}", sql)))


def built_on(name: str) -> set[str]:
    """A view, and every view and table beneath it."""
    return {name}.union(*map(built_on, named_in(VIEWS.get(name, ""))))


def _spelled(sql: str, dialect: dict[str, str]) -> str:
    for aggregate, spelling in dialect.items():
        sql = re.sub(rf"{aggregate}\(([\w`]+)\)", spelling, sql)
    return sql


def for_spark(sql: str) -> str:
    return _spelled(sql, _SPARK)


def standalone(sql: str) -> str:
    """For delta-rs: the query, with the views as common table expressions."""
    needed = set().union(*map(built_on, named_in(sql)))
    expressions = ", ".join(f"{name} AS ({view})" for name, view in VIEWS.items() if name in needed)
    return re.sub(r"\{(\w+)\}", r"\1", _spelled(f"WITH {expressions} {sql}" if expressions else sql, _DELTA))
