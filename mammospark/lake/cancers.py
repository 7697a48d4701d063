"""The breasts that a programme's outcomes give a cancer, judged on the executors."""

from __future__ import annotations

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from mammospark.analysis.outcomes import judged
from mammospark.lake.breasts import members
from mammospark.lake.spark import Lake

_SCHEMA = pa.schema({"study": pa.string(), "laterality": pa.string(), "diagnosed": pa.bool_(), "unsided": pa.bool_()})
_GROUPS = 32
"""Of patients: `judged` takes as long for one as for thousands."""


def diagnosed_sides(lake: Lake) -> DataFrame:
    """A row for each study and side that is `diagnosed`, or `unsided`: its study has a cancer, which may be in it."""
    if not lake.files("outcomes"):
        return lake.from_rows([], _SCHEMA)
    outcomes = lake["matched_outcomes"].where("namesakes = 1")
    ill = outcomes.where("result = 'malignant' OR diagnosis_date IS NOT NULL").select("patient")
    sides = members(lake).select("patient", "study", "study_id", "study_date", "laterality")
    sides = sides.dropDuplicates(["study", "laterality"])

    def judge(sides: pd.DataFrame, outcomes: pd.DataFrame) -> pd.DataFrame:
        rows = judged(sides.assign(pathology=None), outcomes)
        rows = rows.assign(diagnosed=rows["cancer"] == 1)
        return rows.loc[rows["diagnosed"] | rows["unsided"], _SCHEMA.names]

    group = F.pmod(F.xxhash64("patient"), _GROUPS)
    seen, told = (
        rows.join(ill, "patient", "semi").withColumn("group", group).groupBy("group") for rows in (sides, outcomes)
    )
    return seen.cogroup(told).applyInPandas(judge, from_arrow_schema(_SCHEMA))
