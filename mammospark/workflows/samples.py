"""Results that training reads back from the lake, so that training again reads no pixels."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pyspark.sql import DataFrame

from mammospark.records import InputError
from mammospark.stages.stage import Stage
from mammospark.workflows.job import Job
from mammospark.workflows.summary import Summary

MOST_SAMPLES = 4000
"""An outliner or a detector is fitted in one task, on at most this many."""


def stored_results(job: Job, table: str, method: str, inputs: pd.Series, summary: Summary) -> pd.Series:
    """The stored result for each of these inputs that has one."""
    stored = {row["inputs"]: row for row in job.lake.lookup(table, method=[method], inputs=inputs).to_pylist()}
    results = inputs.map(stored)
    reasons = results.map(lambda result: result["reason"]).dropna()
    if len(reasons) * 2 > len(inputs):
        raise InputError(f"{len(reasons)} of {len(inputs)} could not be measured, most often: {reasons.mode()[0]}")
    if len(reasons):
        summary.say(f"Left out {len(reasons)} that could not be measured, most often: {reasons.mode()[0]}")
    return results.drop(reasons.index)


def samples(
    job: Job, label: str, method: str, inputs: pd.Series, work: DataFrame, stage: Callable[[], Stage], summary: Summary
) -> pd.Series:
    """Packed, for `unpacked` to open in the task that fits on them."""
    job.complete(label, "samples", method, work, stage)
    return stored_results(job, "samples", method, inputs, summary).map(lambda result: result["sample"])


def unpacked(packed: Iterable[bytes]) -> list[NDArray[Any]]:
    return [np.load(io.BytesIO(sample)) for sample in packed]
