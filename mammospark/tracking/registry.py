"""Registering a model, and finding one by its URI.

Opening a model imports scikit-learn and skops, which takes seconds, so a job that has nothing to do never does.
"""

from __future__ import annotations

import importlib.metadata
import json
import re
import shutil
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import mlflow
from mlflow.exceptions import MlflowException

import mammospark
from mammospark.records import InputError, WrongCall
from mammospark.tracking import privacy, runs

if TYPE_CHECKING:
    from mammospark.analysis.model import Model

CHAMPION = "champion"
_NOT_FOR_PREDICTING = {"pyspark", "deltalake", "matplotlib", "tqdm", "highdicom", "jinja2"}
_LOADER = '''"""An installed mammospark comes first, as its kernels are compiled. Without one, the copy serves."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).with_name("mammospark_copy")))
from mammospark.tracking.pyfunc import _load_pyfunc
'''


class RegisteredModel:
    """`id` is MLflow's model id, which keys the results. `version` is None for a recipe that is run with no training.

    In place of the model and its weights, `model` may be a function that fetches both when either is first needed.
    """

    def __init__(
        self,
        id: str,
        name: str,
        version: str | None,
        model: Model | Callable[[], tuple[Model, Path | None]],
        weights: Path | None = None,
    ) -> None:
        self.id, self.name, self.version = id, name, version
        self._given = model, weights

    @cached_property
    def _opened(self) -> tuple[Model, Path | None]:
        model, weights = self._given
        return model() if callable(model) else (model, weights)

    @property
    def model(self) -> Model:
        return self._opened[0]

    @property
    def weights(self) -> Path | None:
        return self._opened[1]

    def __repr__(self) -> str:
        return f"{self.name} version {self.version}" if self.version else f"the recipe {self.name}, untrained"


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,199}", name):
        raise WrongCall(
            f"--name {name}: use letters, digits, '.', '_' and '-', so that models:/NAME@champion can name it"
        )


def register(name: str, model: Model, weights: Path | None) -> tuple[str, bool]:
    """Log the model to the active run as a new version. Returns that, and whether it became the champion.

    Its card is made from the run's parameters and metrics, so log those first.
    """
    from mammospark.tracking import card

    with runs.connected() as client:
        run = runs.current()
        job = run.data.tags["job"]
        diagnoses = ", ".join(sorted(modality for modality, parts in model.parts.items() if parts.interpreters))
        tags = {"recipe": model.recipe.name} | ({"diagnoses": diagnoses} if diagnoses else {})
        logged = _log(name, model, weights, tags | runs.origin(job))
        if not client.search_registered_models(f"name = '{name}'"):
            client.create_registered_model(name, description=_about(name))
        made = client.create_model_version(name, logged.model_uri, logged.run_id, tags, model_id=logged.model_id)
        version = str(made.version)

        named = {"model": name, "model_version": version}
        runs.set_tags(tags | named | {"mlflow.runName": f"{job} {name} version {version}"})
        written = partial(
            card.of_model, name, version, model, run.data.params, runs.validation(client, run.info.run_id)
        )
        runs.log_text(written(full=True), "model_card.md")
        short = written(full=False)
        client.update_model_version(name, version, short)
        runs.set_tags({runs.DESCRIPTION: short})
        # Without this tag the UI calls the model "not registered".
        listed = {"mlflow.modelVersions": json.dumps([{"name": name, "version": made.version}])}
        client.set_logged_model_tags(logged.model_id, named | listed | {runs.DESCRIPTION: short})
        client.delete_logged_model_tag(logged.model_id, runs.REPOSITORY)
        first = CHAMPION not in client.get_registered_model(name).aliases
        if first:
            client.set_registered_model_alias(name, CHAMPION, version)
    return version, first


def _about(name: str) -> str:
    return f"A mammospark model. Each version's description is its card. Jobs name it `models:/{name}@{CHAMPION}`."


def _log(name: str, model: Model, weights: Path | None, tags: dict[str, str]) -> mlflow.models.model.ModelInfo:
    from mammospark.tracking import packaging, pyfunc

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # one would be a patient's image
        data, loader, code = (Path(folder, part) for part in ("model", "mammospark_loader.py", "mammospark_copy"))
        packaging.save(replace(model, recipe=privacy.portable(model.recipe)), weights, data)
        loader.write_text(_LOADER, encoding="utf-8")
        package = Path(mammospark.__file__).parent
        shutil.copytree(package, code / "mammospark", ignore=shutil.ignore_patterns("__pycache__"))
        return mlflow.pyfunc.log_model(
            name=name.replace(".", "_"),  # a logged model's name may have no full stop
            loader_module=loader.stem,
            data_path=str(data),
            code_paths=[str(loader), str(code)],
            signature=pyfunc.signature(model),
            pip_requirements=_requirements(deep=weights is not None),  # inferring them is 20 times slower
            metadata={"format": packaging.FORMAT},
            tags=tags,
        )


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
    """An alias is looked up once, so a promotion during a job does not mix two models.

    The model's files are fetched into `folder` when they are first needed.
    """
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
            source = client.get_model_version(name, str(version)).source or ""
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                raise
            raise InputError(f"there is no model {uri} in {runs.shown(store)}; {_on_offer(client)}") from None
        exact = f"models:/{name}/{version}"
        # A version that was copied or registered by hand tells its id only in its files.
        own = re.fullmatch(r"models:/(m-\w+)", source)
        model_id = own[1] if own else str(mlflow.models.Model.load(exact).model_id)
    return RegisteredModel(model_id, name, str(version), partial(_fetched, store, exact, folder))


def _fetched(store: str, uri: str, folder: Path) -> tuple[Model, Path | None]:
    from mammospark.tracking import packaging

    with runs.connected(store):
        fetched = Path(mlflow.artifacts.download_artifacts(uri, dst_path=tempfile.mkdtemp(dir=folder)))
    try:
        return packaging.load(fetched / "data" / "model")
    except InputError as error:
        raise InputError(f"{uri} cannot be used: {error}") from None


def _on_offer(client: mlflow.MlflowClient) -> str:
    models = client.search_registered_models(max_results=20)
    uris = [f"models:/{model.name}@{alias}" for model in models for alias in model.aliases]
    return f"it has {', '.join(uris)}" if uris else "train one, or set MLFLOW_TRACKING_URI"
