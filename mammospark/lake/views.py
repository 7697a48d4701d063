"""The current rows of a lake, in the SQL of `lake.sql`."""

from __future__ import annotations

import re
from functools import cache

from mammospark.lake import programme
from mammospark.lake.sql import SPARK, each, exact, key, newest, spelled
from mammospark.lake.tables import ABOUT_IMAGE, ABOUT_MARK, COLUMNS, HEADER, SCREENING
from mammospark.records import KINDS

# A spacing that was given with `--modality MG` is not that of the ultrasound images in the same folder.
_SPACING = "CASE WHEN coalesce(coalesce(g.modality, f.modality) = default_modality, true) THEN default_spacing_mm END"
_DEFAULTS = {
    "modality": "default_modality",
    "row_spacing_mm": _SPACING,
    "column_spacing_mm": _SPACING,
    "kind": f"'{KINDS[0]}'",
}
_STATED = [name for name in HEADER if name != "issuer"]
_FACTS = ", ".join(f"coalesce(g.`{name}`, f.`{name}`, {_DEFAULTS.get(name, 'NULL')}) AS `{name}`" for name in _STATED)
_OF_A_VIEW = ["patient_id", "study_id", "study_date", "modality", "laterality", "view", "kind"]


def _identified(rows: str) -> str:
    """With each row's patient and study. One with no patient_id is no patient, and so is never grouped with another."""
    study = key("coalesce(patient, issuer)", "coalesce(study_id, CAST(study_date AS STRING))")
    return f"""
        SELECT *, CASE WHEN coalesce(patient_id, study_id) IS NOT NULL THEN {study} END AS study FROM (
            SELECT *, patient_id || coalesce('^^^' || issuer, '') AS patient FROM ({rows}) AS issued
        ) AS named"""


_NAMESAKES = "OVER (PARTITION BY site, coalesce(patient_id, source))"
# Some of a hospital's machines name the issuer, and some do not. Those are one patient, unless two issuers use the id.
_SOLE_ISSUER = (
    f"CASE WHEN min(stated_issuer) {_NAMESAKES} = max(stated_issuer) {_NAMESAKES} "
    f"THEN min(stated_issuer) {_NAMESAKES} END"
)
_PICTURE = key(
    "i.image_id",
    "f.frame",
    "greyscale_id",
    "modality",
    "kind",
    "laterality",
    exact("row_spacing_mm"),
    exact("column_spacing_mm"),
)
_POSITION = "coalesce(slice_position_mm, 0) + f.frame * coalesce(slice_distance_mm, 0)"
_SLICE = key(
    "coalesce(study, manifest)",
    "given_series",  # not the header's: scanners give each sweep a series of its own
    "laterality",
    f"CAST(round(({_POSITION}) * 100) AS BIGINT)",
    "CASE WHEN slice_distance_mm IS NULL THEN f.frame END",
)
_CLAIMED = [name for name in COLUMNS["marks"] if name != "image_id"]
_READ = [name for name in ABOUT_MARK if name != "label_source"]
_USED = "CASE WHEN u.reading THEN s.inputs_and_reading ELSE s.inputs END"

VIEWS = {
    "files": newest("files", "source"),
    "frames": newest("frames", "image_id, frame"),
    "claims": f"SELECT {each('{0}', _CLAIMED)} FROM ({newest('marks', 'claim')}) AS c",
    "entries": newest("entries", "manifest, source"),
    "methods": newest("methods", "kind, method"),
    "features": newest("features", "method, inputs"),
    "samples": newest("samples", "method, inputs"),
    "drawings": newest("drawings", "method, inputs"),
    "scores": newest("scores", "method, inputs"),
    "lesions": newest("lesions", "method, inputs"),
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
        SELECT coalesce(s.claim, l.claim) AS claim, source, s.image_id, manifest, line, precedence, reading, opinion,
            {each("s.{0}", [*HEADER, *ABOUT_IMAGE, *ABOUT_MARK])}
        FROM {{statements}} AS s LEFT JOIN {{located}} AS l
        ON s.claim IS NULL AND s.image_id = l.image_id AND s.lesion_id = l.lesion_id""",
    "given": f"""
        SELECT source, coalesce(LATEST(listed_in), LATEST(manifest)) AS manifest,
            {each("LATEST({0}) AS {0}", [*HEADER, *ABOUT_IMAGE])}, LATEST(unlocated) AS image_pathology
        FROM (
            SELECT *, CASE WHEN claim IS NULL THEN pathology END AS unlocated,
                CASE WHEN coalesce(label_source, '') <> 'reader' THEN manifest END AS listed_in
            FROM {{attached}}
        ) AS s GROUP BY source""",
    "described": f"""
        SELECT f.source, f.image_id, `rows`, `columns`, frames, greyscale, greyscale_id, {_FACTS}, site,
            coalesce(g.issuer, CASE WHEN coalesce(g.patient_id, f.patient_id) = f.patient_id THEN f.issuer END)
                AS stated_issuer,
            CASE WHEN g.row_spacing_mm IS NOT NULL THEN 'manifest' WHEN f.row_spacing_mm IS NOT NULL
                THEN spacing_source WHEN {_SPACING} IS NOT NULL THEN '--spacing-mm' END AS spacing_source,
            {each("{0}", ABOUT_IMAGE)}, image_pathology, manifest, g.series_id AS given_series
        FROM {{files}} AS f LEFT JOIN {{given}} AS g ON f.source = g.source
        LEFT JOIN (SELECT DISTINCT mask_file FROM {{entries}}) AS m ON f.source = m.mask_file
        WHERE f.image_id IS NOT NULL AND (m.mask_file IS NULL OR g.source IS NOT NULL)""",
    "images": _identified(
        f"SELECT *, nullif(concat_ws('/', site, coalesce(stated_issuer, {_SOLE_ISSUER})), '') AS issuer "
        "FROM {described}"
    ),
    "unread_files": f"""
        SELECT source, {each("LATEST({0}) AS {0}", [*_OF_A_VIEW, "site", "default_modality"])},
            LATEST(issuer) AS stated_issuer
        FROM (
            SELECT source, CAST(0 AS BIGINT) AS precedence, site, issuer, default_modality, {each("{0}", _OF_A_VIEW)}
            FROM {{files}} AS f LEFT JOIN (
                SELECT DISTINCT instance_id AS resent FROM {{files}} WHERE image_id IS NOT NULL
            ) AS whole ON instance_id = resent
            WHERE reason IS NOT NULL AND skipped IS NOT TRUE AND resent IS NULL
            UNION ALL
            SELECT e.source, e.revision AS precedence, e.site, e.issuer, default_modality, {each("e.{0}", _OF_A_VIEW)}
            FROM {{entries}} AS e LEFT JOIN {{files}} AS f ON e.source = f.source
            WHERE f.image_id IS NULL AND skipped IS NOT TRUE
        ) AS told GROUP BY source""",
    # Views that are missing or could not be read, as far as a header or a manifest says whose they are.
    "unread": _identified(
        f"""SELECT source, u.patient_id, study_id, study_date, coalesce(modality, default_modality) AS modality,
            laterality, `view`, coalesce(kind, '{KINDS[0]}') AS kind, u.site, stated_issuer,
            nullif(concat_ws('/', u.site, coalesce(stated_issuer, sole)), '') AS issuer
        FROM {{unread_files}} AS u LEFT JOIN (
            SELECT site, patient_id, min(stated_issuer) AS sole FROM {{images}}
            GROUP BY site, patient_id HAVING min(stated_issuer) = max(stated_issuer)
        ) AS i ON u.patient_id = i.patient_id AND coalesce(u.site, '') = coalesce(i.site, '')
        WHERE coalesce(u.patient_id, study_id) IS NOT NULL"""
    ),
    # A box that only readers drew is no mark once they have rejected it.
    "marks": f"""
        SELECT * FROM (
            SELECT mark_id, image_id, frame, x, y, width, height, mask_x, mask_y, max(mask) AS mask,
                {each("LATEST({0}) AS {0}", [*_READ, "reading", "opinion"])},
                nullif(LATEST(proof), '') AS label_source, min(pathology) <> max(pathology) AS disputed,
                count(CASE WHEN label_source = 'reader' THEN 1 END) = count(*) AS by_reader
            FROM (
                SELECT s.*, mark_id, frame, x, y, width, height, mask_x, mask_y, mask,
                    CASE WHEN pathology IS NOT NULL THEN coalesce(label_source, '') END AS proof
                FROM {{attached}} AS s JOIN {{claims}} AS c ON s.claim = c.claim WHERE mark_id IS NOT NULL
            ) AS claimed GROUP BY mark_id, image_id, frame, x, y, width, height, mask_x, mask_y
        ) AS m WHERE NOT (by_reader AND coalesce(opinion, '') = 'rejected')""",
    "labels": """
        SELECT source, s.image_id, frame, mark_id, x, y, width, height, lesion_id, lesion_type,
            pathology, opinion, label_source, manifest, line
        FROM {attached} AS s LEFT JOIN {claims} AS c ON s.claim = c.claim
        WHERE coalesce(pathology, opinion) IS NOT NULL AND c.reason IS NULL""",
    "frame_marks": f"""
        SELECT image_id, frame, JOINED(typed) AS marks_key, JOINED(linked) AS lesions_key, JOINED(seen) AS reading_key
        FROM (
            SELECT image_id, frame, mark_id AS precedence, {key("mark_id", "lesion_type")} AS typed,
                {key("mark_id", "lesion_id")} AS linked, {key("mark_id", "reading")} AS seen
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
            SELECT DISTINCT slice_id, {key("picture", exact("sweep_offset_mm"), "lesions_key")} AS precedence
            FROM {{placed_frames}} WHERE slice_id IS NOT NULL
        ) AS parts GROUP BY slice_id""",
    # One row for each source and frame.
    "pictures": f"""
        SELECT p.*, slice_key, {key("picture", "slice_key", "marks_key")} AS inputs,
            {key("picture", "slice_key", "marks_key", "reading_key")} AS inputs_and_reading
        FROM {{placed_frames}} AS p LEFT JOIN {{slices}} AS s ON p.slice_id = s.slice_id""",
    # One row for each source and mark.
    "marked": f"""
        SELECT source, p.image_id, p.frame, mark_id, {key("picture", "slice_key", "mark_id")} AS inputs,
            {key("picture", "slice_key", "mark_id", "reading")} AS inputs_and_reading,
            CASE WHEN lesion_id IS NULL OR study IS NULL THEN {key("picture", "mark_id")}
                ELSE {key("study", "modality", "laterality", "lesion_id")} END AS lesion,
            coalesce(slice_id, picture) AS place
        FROM {{pictures}} AS p JOIN {{marks}} AS m ON p.image_id = m.image_id AND p.frame = m.frame""",
    "marked_features": f"""
        SELECT u.method, source, s.image_id, frame, s.mark_id, s.inputs, names, `values`, reason
        FROM {{marked}} AS s CROSS JOIN {{methods}} AS u
        JOIN {{features}} AS r ON r.method = u.method AND r.inputs = {_USED}""",
    "picture_scores": f"""
        SELECT u.method, source, s.image_id, s.frame, r.inputs, status, {each("{0}", SCREENING)}, findings, reason
        FROM {{pictures}} AS s CROSS JOIN {{methods}} AS u
        JOIN {{scores}} AS r ON r.method = u.method AND r.inputs = {_USED}""",
    **programme.VIEWS,
    "last_methods": newest("methods", "kind"),
    "rejects": """
        SELECT source, 'ingest' AS stage, reason FROM {files} WHERE reason IS NOT NULL
        UNION ALL
        SELECT source, 'ingest' AS stage,
            concat(manifest, ', row ', CAST(line AS STRING), ': ', coalesce(e.reason, c.reason)) AS reason
        FROM {entries} AS e LEFT JOIN {claims} AS c ON e.claim = c.claim WHERE coalesce(e.reason, c.reason) IS NOT NULL
        UNION ALL
        SELECT source, stage, reason FROM {outcome_rejects}
        UNION ALL
        SELECT source, 'extract' AS stage, reason FROM {marked_features} AS r
        JOIN {last_methods} AS u ON r.method = u.method WHERE reason IS NOT NULL
        UNION ALL
        SELECT source, 'score' AS stage, reason FROM {picture_scores} AS r
        JOIN {last_methods} AS u ON r.method = u.method WHERE reason IS NOT NULL""",
}


def named_in(sql: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\{(\w+)\}", sql)))


@cache
def built_on(name: str) -> frozenset[str]:
    """A view, and every view and table beneath it."""
    return frozenset({name}).union(*map(built_on, named_in(VIEWS.get(name, ""))))


def for_spark(sql: str) -> str:
    return spelled(sql, SPARK)
