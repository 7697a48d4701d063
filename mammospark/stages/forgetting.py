"""Which stored rows belong to forgotten patients."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mammospark.lake.privacy import Tombstones
from mammospark.stages.stage import Row

_PATIENT = ("patient_id", "site", "issuer", "stated_issuer")
_IMAGE_ID = 32
"""Characters, with which the `inputs` of an image's results begin."""


def without_forgotten(tombstones: Tombstones, table: str, rows: pa.Table) -> pa.Table:
    def where(test: Callable[[Row], bool], *names: str) -> NDArray[np.bool_]:
        present = rows.select([name for name in names if name in rows.column_names])
        return np.array([test(row) for row in present.to_pylist()], bool)

    names = set(rows.column_names)
    hers = where(tombstones.has_patient, *_PATIENT) if "patient_id" in names else np.zeros(len(rows), bool)
    if {"source", "image_id"} <= names:
        gone = where(lambda row: tombstones.has("copy", row["source"], row["image_id"]), "source", "image_id")
        if table == "files":
            # A header may name her on a file that a manifest has given to someone else.
            nameless = pc.if_else(pa.array(hers), pa.scalar(None, pa.string()), rows["patient_id"])
            rows = rows.set_column(rows.column_names.index("patient_id"), "patient_id", nameless)
            hers[:] = False
    else:
        gone = np.zeros(len(rows), bool)
        for name in names & {"image_id", "inputs"}:
            gone |= where(lambda row: tombstones.has("image", (next(iter(row.values())) or "")[:_IMAGE_ID]), name)
    return rows.filter(pa.array(~(gone | hers)))
