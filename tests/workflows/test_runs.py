"""What a reviewer finds in MLflow."""

import re
import sys
from pathlib import Path

import cv2
import mlflow
import numpy as np
import pandas as pd
import pytest

from mammospark.analysis.model import Model
from mammospark.analysis.recipe import load_recipe, parse_recipe
from mammospark.imaging import phantoms
from mammospark.learning.metrics import Estimate
from mammospark.records import Box, Frame, Greyscale
from mammospark.stages.crops import crop
from mammospark.tracking import card, privacy, runs
from mammospark.tracking.registry import register, resolve
from mammospark.workflows.cohort import grouped, selected
from mammospark.workflows.gallery import log_worst_errors
from mammospark.workflows.job import open_job
from mammospark.workflows.reporting import prefixes

ECHO = "models:/echo/1"


def artifacts(run):
    return Path(run.info.artifact_uri.removeprefix("file://"))


@pytest.fixture(scope="module")
def version(trained):
    return mlflow.MlflowClient().get_model_version("echo", 1)


@pytest.fixture(scope="module")
def copy(trained, tmp_path_factory):
    return trained.copy(tmp_path_factory.mktemp("runs"))


@pytest.fixture(scope="module")
def evaluated(copy, ultrasound):
    copy.run("evaluate", "--model", ECHO, "--by", "manifest", "--where", f"manifest = '{ultrasound}'")
    return mlflow.get_run(mlflow.last_active_run().info.run_id)


def test_the_card_states_the_data_and_the_figures_of_its_run(version):
    run = mlflow.get_run(version.run_id)
    metrics, full = run.data.metrics, (artifacts(run) / "model_card.md").read_text()
    assert run.info.run_name == "train echo version 1"
    assert version.description == run.data.tags["mlflow.note.content"]
    for text in (version.description, full):
        assert "40 marks (20 malignant) of 20 patients" in text
        assert "where 50% of lesions are malignant" in text
        assert f"| {metrics['auc']:.3f} ({metrics['auc_low']:.3f} to {metrics['auc_high']:.3f})&emsp; |" in text
        assert re.findall("#+ (Intended use|Figures|Data|Limits)", text) == [
            "Intended use",
            "Figures",
            "Data",
            "Limits",
        ]
    assert all(f"`{name.removesuffix('_low')}`" in full for name in metrics if name.endswith("_low"))


def test_an_evaluation_stands_beside_its_training(version, evaluated):
    training = mlflow.get_run(version.run_id).data
    assert {tag: evaluated.data.tags[tag] for tag in runs.OF_THE_MODEL} == {
        tag: training.tags[tag] for tag in runs.OF_THE_MODEL
    }
    assert {
        "auc",
        "lesion_auc",
        "sensitivity",
        "specificity",
    } <= training.metrics.keys() & evaluated.data.metrics.keys()
    assert len(pd.read_csv(artifacts(evaluated) / "worst_errors.csv")) == 8  # all of the unseen lesions
    both = rf"AUC per image&emsp; \| {evaluated.data.metrics['auc']:.3f} .*\| {training.metrics['auc']:.3f} "
    assert re.search(both, evaluated.data.tags["mlflow.note.content"])
    assert [f"models:/{model.model_id}" for model in evaluated.inputs.model_inputs] == [version.source]


def test_a_model_of_two_modalities_keeps_its_metric_names_when_judged_on_one():
    with runs.run("evaluate", "one modality", {"diagnoses": "MG, US"}):
        assert prefixes(["US"]) == {"US": "us_"}
    assert prefixes(["US"]) == {"US": ""}


def test_no_path_and_no_patient_reaches_a_run_or_its_model(version, evaluated, ultrasound, mlflow_store):
    model = mlflow.get_logged_model(version.source.removeprefix("models:/"))
    own = [mlflow.get_run(version.run_id), evaluated]
    texts = [str([model.tags, model.params, version.tags, version.description])]
    texts += [str([run.data, run.inputs]) for run in own]
    folders = [*map(artifacts, own), Path(model.artifact_location.removeprefix("file://"))]
    files = [file for folder in folders for file in folder.rglob("*") if file.is_file()]
    assert {"subgroups.csv", "worst_errors.csv", "MLmodel", "parts.skops"} <= {file.name for file in files}
    # MLflow notes its own store's folder in each model.
    texts += [file.read_text("latin-1").replace(str(mlflow_store), "") for file in files]
    private = [str(ultrasound.parent.parent), ultrasound.parent.parent.name, str(Path(__file__).parents[2]), sys.prefix]
    assert [word for word in [*private, "phantom-us-0"] if any(word in text for text in texts)] == []
    assert runs.REPOSITORY not in {*model.tags, *evaluated.data.tags}


def test_a_model_forgets_the_folder_of_its_weights():
    recipe = parse_recipe('extends = "deep"\nfeatures = [{ method = "encoder", model = "/home/jane/dinov2" }]')
    assert "jane" not in privacy.portable(recipe).toml()


def test_a_derived_version_keeps_the_figures_that_it_did_not_measure_again():
    model = Model.untrained(load_recipe("standard"))
    steps = [({}, {"auc": 0.81, "breast_auc": 0.71, "study_auc": 0.61}), ({"from_version": 1}, {})]
    steps += [({"from_version": 2}, {"breast_auc": 0.91})]
    cards = []
    for parameters, figures in steps:
        with runs.run("train", "derived", parameters):
            runs.log_estimates({name: Estimate(value, 0.5, 1) for name, value in figures.items()})
            runs.log_estimates({"breasts": 9} if figures else {})
            version, _ = register("derived", model, None)
        cards.append(mlflow.MlflowClient().get_model_version("derived", version).description)
    stated = [re.findall(r"\| (0\.\d\d)0 ", text) for text in cards]
    assert stated == [["0.81", "0.71", "0.61"]] * 2 + [["0.81", "0.91"]]
    assert "those of derived version 2" in cards[2]


def test_a_long_description_is_cut_at_a_whole_line():
    metrics = {f"auc_site_{site}{end}": 0.5 for site in range(200) for end in ("", "_low", "_high")}
    text = card.of_run("evaluate", {}, metrics, {})
    assert 4000 < len(text) <= card.LONGEST
    assert text.splitlines()[-3].endswith("`&emsp; |")


def test_a_model_is_named_without_being_fetched(version, tmp_path):
    registered = resolve(ECHO, tmp_path)
    assert (registered.id, str(registered)) == (mlflow.models.get_model_info(ECHO).model_id, "echo version 1")
    assert not list(tmp_path.iterdir())
    assert list(registered.model.parts) == ["US"]


def test_the_gallery_has_the_worst_view_of_the_worst_lesions(copy):
    with open_job(copy.folder) as job, runs.run("evaluate", "gallery", {}) as run_id:
        marks = grouped(selected(job.lake, None))
        marks = marks.assign(p_malignant=np.random.default_rng(0).random(len(marks)), flagged=True)
        log_worst_errors(job, [marks])
    folder = artifacts(mlflow.get_run(run_id))
    listed, lesions = pd.read_csv(folder / "worst_errors.csv"), marks.groupby(["pathology", "lesion"])["p_malignant"]
    expected = [*lesions.min()["malignant"].nsmallest(8), *lesions.max()["benign"].nlargest(8)]
    assert listed["p_malignant"].tolist() == pytest.approx(expected)
    assert (folder / "worst_errors.png").stat().st_size > 100_000


def test_a_crop_shows_no_banner():
    phantom = phantoms.ultrasound(1, malignant=True)
    pixels = np.pad(phantom.pixels, ((60, 0), (0, 0)))
    cv2.putText(pixels, "DOE, JANE 1960", (10, 35), cv2.FONT_HERSHEY_SIMPLEX, 0.7, 255, 1)
    shown, box = crop(Frame(pixels, Greyscale((0, 255), (0, 1)), "US"), Box(60, 70, 100, 100))
    assert pixels[10:50, :220].max() == 255
    assert not shown[: box.y - 25].any()
    assert shown[box.slices].mean() == pytest.approx(pixels[70:170, 60:160].mean(), rel=0.02)
