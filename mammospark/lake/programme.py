"""The tables and views of a screening programme: outcomes, and a result for each breast."""

from __future__ import annotations

import pyarrow as pa

COLUMNS: dict[str, dict[str, pa.DataType]] = {}
VIEWS: dict[str, str] = {
    "outcome_rejects": "SELECT source, 'ingest' AS stage, reason FROM {stored_files} WHERE false",
}
"""Each may name those before it, and all of `views.VIEWS` but `rejects`."""
