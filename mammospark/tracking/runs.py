"""Runs, and what is logged to them."""

from __future__ import annotations

import math
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mlflow
import pandas as pd
import pyarrow as pa
from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelInput, Run
from mlflow.exceptions import MlflowException

from mammospark import __version__
from mammospark.formats.exports import write_table
from mammospark.records import InputError
from mammospark.tracking import privacy
from mammospark.tracking.privacy import redacted as redacted

if TYPE_CHECKING:
    from mammospark.learning.metrics import Estimate

DESCRIPTION = "mlflow.note.content"
REPOSITORY = "mlflow.source.git.repoURL"
"""MLflow fills it in from the working folder, whose remote may be a path."""
OF_THE_MODEL = ("model", "model_version", "recipe", "diagnoses")
"""Tags that a model's runs share, so that one filter finds them all."""
_EXPERIMENT = {
    DESCRIPTION: "Models for mammograms and breast ultrasound. Open a run for its figures, plots and worst errors.",
    "mlflow.experimentKind": "custom_model_development",  # else the UI opens on the traces of language models
}


def tracking_uri() -> str:
    """MLflow's convention, spelled out: it would hold on to the first working folder, or to an old `mlruns`."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{Path.cwd() / 'mlflow.db'}"


@contextmanager
def connected(uri: str | None = None) -> Iterator[mlflow.MlflowClient]:
    given, uri = os.environ.get("MLFLOW_TRACKING_URI"), uri or tracking_uri()
    mlflow.set_tracking_uri(uri)
    try:
        yield mlflow.MlflowClient()
    except MlflowException as error:
        raise InputError(f"MLflow at {shown(uri)}: {error.message.splitlines()[0]}") from None
    finally:
        # MLflow copies the address into the environment.
        if given is None:
            os.environ.pop("MLFLOW_TRACKING_URI", None)
        else:
            os.environ["MLFLOW_TRACKING_URI"] = given


def shown(uri: str) -> str:
    """
    >>> shown("postgresql://me:secret@host/db")
    'postgresql://host/db'
    """
    return re.sub(r"(?<=://)[^/]*@", "", uri)


@contextmanager
def run(job: str, name: str, parameters: Mapping[str, Any]) -> Iterator[str]:
    """A run, nested in the active one if there is one. Yields its id, and at its end describes what it holds.

    The parameter `model_id` links it to that model, and `data_version` names its data set.
    """
    given = {key: value for key, value in parameters.items() if value is not None}
    with connected() as client:
        parent = mlflow.active_run()
        chosen = {"MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"} & os.environ.keys()
        experiment = parent.info.experiment_id if parent else None if chosen else _experiment()
        model = client.get_logged_model(given["model_id"]) if "model_id" in given else None
        known = given | (model.tags if model else {})
        tags = {"job": job} | {key: str(known[key]) for key in OF_THE_MODEL if key in known} | origin(job)
        with mlflow.start_run(run_name=name, experiment_id=experiment, nested=parent is not None, tags=tags) as active:
            run_id = active.info.run_id
            mlflow.delete_tag(REPOSITORY)
            mlflow.log_params(given)
            models = [LoggedModelInput(model.model_id)] if model else []
            client.log_inputs(run_id, _datasets(job, given), models)
            yield run_id
            if DESCRIPTION not in (done := current()).data.tags:
                from mammospark.tracking import card

                trained = validation(client, model.source_run_id or "") if model else {}
                mlflow.set_tag(DESCRIPTION, card.of_run(job, done.data.params, done.data.metrics, trained))


def origin(job: str) -> dict[str, str]:
    """In place of the script's path and its repository, which MLflow would record."""
    return {"mammospark.version": __version__, "mlflow.source.name": f"mammospark {job}", REPOSITORY: ""}


def _experiment() -> str:
    experiment = mlflow.get_experiment_by_name("mammospark")
    return experiment.experiment_id if experiment else mlflow.create_experiment("mammospark", tags=_EXPERIMENT)


def _datasets(job: str, parameters: Mapping[str, Any]) -> list[DatasetInput]:
    if "data_version" not in parameters:
        return []
    name = "unseen patients" if parameters.get("patients") == "unseen patients" else "training patients"
    dataset = Dataset(name, parameters["data_version"][:36], "mammospark", "{}")
    return [DatasetInput(dataset, [InputTag("mlflow.data.context", job)])]


def current() -> Run:
    """The active run, with all that was logged to it so far."""
    active = mlflow.active_run()
    assert active is not None
    return mlflow.get_run(active.info.run_id)


def validation(client: mlflow.MlflowClient, run_id: str) -> dict[str, float]:
    """The metrics of the run that made a model, over those of the versions that it was made from."""
    own: dict[str, float] = {}
    with suppress(MlflowException):  # someone has deleted that run or version
        made = client.get_run(run_id).data
        own = dict(made.metrics)
        if "from_version" in made.params:
            name = made.params.get("from_model") or made.tags["model"]
            earlier = validation(client, client.get_model_version(name, made.params["from_version"]).run_id or "")
            refitted = ("breast", "study") if "breasts" in own else ()
            return {key: value for key, value in earlier.items() if not key.startswith(refitted)} | own
    return own


def diagnosed_modalities() -> list[str]:
    """Those of the model that the active run judges, if there is one."""
    return re.findall(r"\w+", current().data.tags.get("diagnoses", "")) if mlflow.active_run() else []


def log_estimates(estimates: Mapping[str, Estimate | float]) -> None:
    """An estimate becomes three metrics: NAME, NAME_low and NAME_high."""
    from mammospark.learning.metrics import Estimate

    metrics: dict[str, float] = {}
    for name, estimate in estimates.items():
        key = re.sub(r"\W+", "_", privacy.metric_name(name))[:200]
        if isinstance(estimate, Estimate):
            metrics |= {key: estimate.value, f"{key}_low": estimate.low, f"{key}_high": estimate.high}
        else:
            metrics[key] = estimate
    mlflow.log_metrics({key: value for key, value in metrics.items() if not math.isnan(value)})


def log_rows(name: str, rows: pd.DataFrame) -> None:
    """A table of subgroups has their `column` and `value`."""
    if {"column", "value"} <= set(rows):
        rows = rows.assign(value=list(map(privacy.subgroup, rows["column"], rows["value"])))
    table = pa.Table.from_pandas(rows, preserve_index=False)
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, name), table.schema, [table])
        mlflow.log_artifact(str(Path(folder, name)))


def log_text(text: str, name: str) -> None:
    mlflow.log_text(privacy.without_paths(text), name)


log_figure, set_tags = mlflow.log_figure, mlflow.set_tags
