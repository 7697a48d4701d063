"""Registering a model, and finding one by its URI."""

from __future__ import annotations

import importlib.metadata
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import mlflow
from mlflow.exceptions import MlflowException

import mammospark
from mammospark.analysis.model import Model
from mammospark.records import InputError, WrongCall
from mammospark.tracking import packaging, runs

CHAMPION = "champion"
_NOT_FOR_PREDICTING = {"pyspark", "deltalake", "matplotlib", "tqdm"}


@dataclass(frozen=True)
class RegisteredModel:
    id: str
    """MLflow's model id, which keys the results."""
    name: str
    version: str | None
    """None for a recipe that is run with no training."""
    model: Model
    weights: Path | None

    def __str__(self) -> str:
        return f"{self.name} version {self.version}" if self.version else f"the recipe {self.name}, untrained"


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,199}", name):
        raise WrongCall(
            f"--name {name}: use letters, digits, '.', '_' and '-', so that models:/NAME@champion can name it"
        )


def register(name: str, model: Model, weights: Path | None) -> tuple[str, bool]:
    """Log the model to the active run as a new version. Returns that, and whether it became the champion."""
    with runs.connected() as client, tempfile.TemporaryDirectory() as folder:
        data, code = Path(folder, "model"), Path(folder, "mammospark")
        packaging.save(model, weights, data)
        # With its own code, the model is served by MLflow wherever its requirements are installed.
        shutil.copytree(Path(mammospark.__file__).parent, code, ignore=shutil.ignore_patterns("__pycache__"))
        logged = mlflow.pyfunc.log_model(
            name="model",
            loader_module="mammospark.tracking.pyfunc",
            data_path=str(data),
            code_paths=[str(code)],
            pip_requirements=_requirements(deep=weights is not None),  # inferring them is 20 times slower
            metadata={"format": packaging.FORMAT},
        )
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name)
        version = client.create_model_version(name, logged.model_uri, logged.run_id, model_id=logged.model_id).version
        first = CHAMPION not in client.get_registered_model(name).aliases
        if first:
            client.set_registered_model_alias(name, CHAMPION, str(version))
    return str(version), first


def _requirements(deep: bool) -> list[str]:
    lines = [
        line
        for line in importlib.metadata.requires("mammospark") or []
        if "extra" not in line or (deep and "deep" in line)
    ]
    names = [re.split(r"[^\w.-]", line)[0] for line in lines]
    return [
        f"{name}=={importlib.metadata.version(name).partition('+')[0]}"
        for name in names
        if name not in _NOT_FOR_PREDICTING
    ]


def resolve(uri: str, folder: Path) -> RegisteredModel:
    """Fetch a model into `folder`. An alias is looked up once, so a promotion during a job does not mix two models."""
    parts = re.fullmatch(r"models:/([^/@]+)(?:@([\w-]+)|/(\d+|latest))", uri)
    if parts is None:
        raise WrongCall(f"--model {uri}: expected models:/NAME@champion or models:/NAME/VERSION")
    name, alias, version = parts.groups()
    store = runs.tracking_uri()
    if store.startswith("sqlite:///") and not Path(store.removeprefix("sqlite:///")).exists():
        raise InputError(
            f"there is no model {uri}, and no MLflow store at {store}; train one, or set MLFLOW_TRACKING_URI"
        )
    with runs.connected() as client:
        try:
            if alias:
                version = client.get_model_version_by_alias(name, alias).version
            elif version == "latest":
                version = max(int(entry.version) for entry in client.get_registered_model(name).latest_versions)
            client.get_model_version(name, str(version))
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            raise InputError(f"there is no model {uri} in {runs.shown(store)}; {_on_offer(client)}") from None
        target = tempfile.mkdtemp(dir=folder)
        fetched = Path(mlflow.artifacts.download_artifacts(f"models:/{name}/{version}", dst_path=target))
    try:
        model, weights = packaging.load(fetched / "data" / "model")
    except InputError as error:
        raise InputError(f"{uri} cannot be used: {error}") from None
    return RegisteredModel(str(mlflow.models.Model.load(fetched).model_id), name, str(version), model, weights)


def _on_offer(client: mlflow.MlflowClient) -> str:
    models = client.search_registered_models(max_results=20)
    uris = [f"models:/{model.name}@{alias}" for model in models for alias in model.aliases]
    return f"it has {', '.join(uris)}" if uris else "train one, or set MLFLOW_TRACKING_URI"
