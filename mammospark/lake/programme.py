"""The tables and views of a screening programme: outcomes, and a result for each breast."""

from __future__ import annotations

import pyarrow as pa

from mammospark.lake.sql import newest

_TEXT, _DATE, _REAL, _FLAG = pa.string(), pa.date32(), pa.float64(), pa.bool_()
OUTCOME = {
    **dict.fromkeys(("patient_id", "stated_issuer", "site", "study_id"), _TEXT),
    "study_date": _DATE,
    **dict.fromkeys(("laterality", "result", "label_source"), _TEXT),
    **dict.fromkeys(("diagnosis_date", "follow_up_end"), _DATE),
}

COLUMNS: dict[str, dict[str, pa.DataType]] = {
    # The rows of one `source` table for one patient are replaced together. `content` is a hash of them.
    "outcomes": {"source": _TEXT, "line": pa.int32(), "content": _TEXT, **OUTCOME, "reason": _TEXT},
    "breasts": {
        "method": _TEXT,
        "inputs": _TEXT,
        "suspicion": _REAL,
        "p_malignant": _REAL,
        "recalled": _FLAG,
        "breast_density": pa.int32(),
        "trained_on": _FLAG,
    },
    # The tables' revisions, as `inputs`, when a model had nothing left to score.
    "settled": {"method": _TEXT, "inputs": _TEXT},
}

_MATCHES = """(o.site IS NULL OR o.site = p.site)
    AND (o.stated_issuer IS NULL OR o.stated_issuer = p.stated_issuer OR o.stated_issuer = p.site)"""
_LOOSE = "result IS NOT NULL AND study_id IS NULL AND study_date IS NULL AND diagnosis_date IS NULL"
_FAULT = "SELECT source, 'ingest' AS stage, concat('row ', CAST(line AS STRING), ': ', {}) AS reason"

VIEWS: dict[str, str] = {
    "breast_scores": newest("breasts", "method, inputs"),
    "outcomes": newest("outcomes", "source, patient_id, stated_issuer, site"),
    "known_studies": """
        SELECT patient, patient_id, site, stated_issuer, study, study_date FROM {images} WHERE patient IS NOT NULL
        UNION SELECT patient, patient_id, site, stated_issuer, study, study_date FROM {unread}
        WHERE patient IS NOT NULL""",
    # Each outcome whose patient is in the lake. It is used only if there is one such.
    "matched_outcomes": f"""
        SELECT o.*, patient, namesakes FROM {{outcomes}} AS o JOIN (
            SELECT source, line, o.revision, min(patient) AS patient, count(DISTINCT patient) AS namesakes
            FROM {{outcomes}} AS o JOIN {{known_studies}} AS p ON o.patient_id = p.patient_id AND {_MATCHES}
            GROUP BY source, line, o.revision
        ) AS m ON o.source = m.source AND o.line = m.line AND o.revision = m.revision""",
    "outcome_rejects": f"""
        {_FAULT.format("reason")} FROM {{outcomes}} WHERE reason IS NOT NULL
        UNION ALL
        {_FAULT.format("'several issuers or sites use this patient_id: add an issuer column, or give --site'")}
        FROM {{matched_outcomes}} WHERE reason IS NULL AND namesakes > 1
        UNION ALL
        {_FAULT.format("'the patient has several rounds: say which by a study_id or study_date, or give dates'")}
        FROM {{matched_outcomes}} AS o JOIN (
            SELECT patient FROM {{known_studies}} GROUP BY patient
            HAVING count(DISTINCT coalesce(CAST(study_date AS STRING), study)) > 1
        ) AS r ON o.patient = r.patient
        WHERE reason IS NULL AND namesakes = 1 AND {_LOOSE} AND (result = 'malignant' OR follow_up_end IS NULL)""",
}
"""Each may name those before it, and all of `views.VIEWS` but `rejects`."""
