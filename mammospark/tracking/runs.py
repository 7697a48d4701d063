"""Runs, and what is logged to them."""

from __future__ import annotations

import math
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mlflow
import pandas as pd
import pyarrow as pa
from mlflow.exceptions import MlflowException

from mammospark import __version__
from mammospark.formats.exports import write_table
from mammospark.learning.metrics import Estimate
from mammospark.records import InputError


def tracking_uri() -> str:
    """MLflow's convention, spelled out: it would hold on to the first working folder, or to an old `mlruns`."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path.cwd() / 'mlflow.db'}"


@contextmanager
def connected() -> Iterator[mlflow.MlflowClient]:
    given, uri = os.environ.get("MLFLOW_TRACKING_URI"), tracking_uri()
    mlflow.set_tracking_uri(uri)
    try:
        yield mlflow.MlflowClient()
    except MlflowException as error:
        raise InputError(f"MLflow at {shown(uri)}: {error.message.splitlines()[0]}") from None
    finally:
        if given is None:
            # MLflow copies the address into the environment.
            os.environ.pop("MLFLOW_TRACKING_URI", None)


def shown(uri: str) -> str:
    """
    >>> shown("postgresql://me:secret@host/db")
    'postgresql://host/db'
    """
    return re.sub(r"(?<=://)[^/]*@", "", uri)


@contextmanager
def run(job: str, name: str, parameters: Mapping[str, Any]) -> Iterator[str]:
    """A run, nested in the active one if there is one. Yields its id."""
    with connected():
        parent = mlflow.active_run()
        chosen = {"MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"} & os.environ.keys()
        experiment = parent.info.experiment_id if parent else None if chosen else _experiment()
        tags = {"mammospark.job": job, "mammospark.version": __version__, "mlflow.source.name": f"mammospark {job}"}
        with mlflow.start_run(run_name=name, experiment_id=experiment, nested=parent is not None, tags=tags) as active:
            mlflow.log_params({key: value for key, value in parameters.items() if value is not None})
            yield active.info.run_id


def _experiment() -> str:
    experiment = mlflow.get_experiment_by_name("mammospark")
    return experiment.experiment_id if experiment else mlflow.create_experiment("mammospark")


def log_estimates(estimates: Mapping[str, Estimate | float]) -> None:
    """An estimate becomes three metrics: NAME, NAME_low and NAME_high."""
    metrics: dict[str, float] = {}
    for name, estimate in estimates.items():
        key = re.sub(r"\W+", "_", name)[:200]
        if isinstance(estimate, Estimate):
            metrics |= {key: estimate.value, f"{key}_low": estimate.low, f"{key}_high": estimate.high}
        else:
            metrics[key] = estimate
    mlflow.log_metrics({key: value for key, value in metrics.items() if not math.isnan(value)})


def log_rows(name: str, rows: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(rows, preserve_index=False)
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, name), table.schema, [table])
        mlflow.log_artifact(str(Path(folder, name)))


log_figure, log_text = mlflow.log_figure, mlflow.log_text


def redacted(where: str | None) -> str | None:
    """A filter may name files or patients, which no run holds.

    >>> redacted("source LIKE '/scans/jane/%'"), redacted("device = 'A'")
    ('(names files or patients)', "device = 'A'")
    """
    private = where and re.search(r"\b(source|manifest|patient_id|study_id)\b", where, re.IGNORECASE)
    return "(names files or patients)" if private else where
