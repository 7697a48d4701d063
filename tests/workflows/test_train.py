import re
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mammospark.cli import main
from mammospark.formats.phantom_archive import write_phantom_archive

QUICK = 'extends = "standard"\noutline = "box"\nfeatures = ["own_methods:brightness"]\nclassifier = "lda"\n'


def logged(name, version=1):
    """A model's run, and the folder of its artifacts."""
    run = mlflow.get_run(mlflow.MlflowClient().get_model_version(name, version).run_id)
    return run, Path(run.info.artifact_uri.removeprefix("file://"))


def test_the_run_holds_what_its_figures_can_be_checked_from(trained, ultrasound):
    run, artifacts = logged("echo")
    assert {file.name for file in artifacts.iterdir()} == {
        "model_card.md",
        "recipe.toml",
        "out_of_fold.csv",
        "roc.png",
        "calibration.png",
        "worst_errors.png",
        "worst_errors.csv",
    }
    scores, metrics = pd.read_csv(artifacts / "out_of_fold.csv"), run.data.metrics
    assert len(scores) == 40
    assert scores.groupby("patient")["fold"].nunique().max() == 1
    assert metrics["auc"] == pytest.approx(roc_auc_score(scores["pathology"] == "malignant", scores["p_malignant"]))
    assert metrics["auc_low"] < metrics["auc"] <= metrics["auc_high"]
    assert metrics["sensitivity"] == pytest.approx(scores.query("pathology == 'malignant'")["flagged"].mean())
    assert metrics["loose_dice"] > metrics["loose_ellipse_dice"] + 0.1
    assert f"{metrics['auc']:.3f}" in trained.printed
    assert run.data.params["data_version"]
    everything = str(run.to_dictionary()["data"]) + (artifacts / "out_of_fold.csv").read_text()
    assert "phantom-us" not in everything
    assert str(ultrasound.parent) not in everything


def test_training_again_reads_no_pixels_and_leaves_the_champion(trained, tmp_path):
    lake = trained.copy(tmp_path)
    before = lake.sizes()
    with lake.without_pixels():
        printed = lake.run("train", "--name", "echo", "--where", "patient_id < 'phantom-us-0-0020'")
    assert "models:/echo/2" in printed
    assert lake.sizes() | {"uses": 0} == before | {"uses": 0}
    assert int(mlflow.MlflowClient().get_model_version_by_alias("echo", "champion").version) == 1
    first, second = (logged("echo", version)[0].data for version in (1, 2))
    assert second.metrics == pytest.approx(first.metrics)
    assert second.params["data_version"] == first.params["data_version"]


def test_no_outliner_draws_a_patient_that_it_was_fitted_on(trained, tmp_path, recipe):
    lake = trained.copy(tmp_path)
    memorising = recipe(QUICK + 'outliner = "memoriser:outline"')
    lake.run("train", "--name", "memoriser", "--recipe", memorising)
    drawings = lake.table("drawings").nlargest(56, "revision")["drawings"].explode()
    assert len(drawings) == 56 * 6
    assert {dict(zip(one["names"], one["values"], strict=True))["brightness_area"] for one in drawings} == {1}


def test_shuffled_labels_give_an_interval_that_covers_chance(lake, tmp_path, edited, recipe):
    manifest = write_phantom_archive(tmp_path, patients=60, modality="MG", masks=False)

    def shuffle(rows):
        labels = rows.groupby("patient_id")["pathology"].first()
        labels[:] = np.random.default_rng(0).permutation(labels)
        return rows.assign(pathology=rows["patient_id"].map(labels))

    lake.run("ingest", edited(manifest, shuffle))
    lake.run("train", "--name", "shuffled")
    metrics = logged("shuffled")[0].data.metrics
    assert metrics["auc_low"] < 0.5 < metrics["auc_high"]
    assert metrics["breast_auc_low"] < 0.5 < metrics["breast_auc_high"]


def test_a_site_that_gives_the_label_away_is_reported_and_can_be_held_out(
    screened, mammograms, tmp_path, edited, recipe
):
    lake = screened.copy(tmp_path)

    def change(rows):
        test = rows["patient_id"] >= "phantom-mg-0-0018"
        return rows.assign(device=rows["pathology"], split=np.where(test, "test", "train"), site=rows.index // 4 % 3)

    lake.run("ingest", edited(mammograms, change))
    printed = lake.run("train", "--name", "site", "--recipe", recipe(QUICK), "--hold-out", "site")
    run, artifacts = logged("site")
    assert run.data.metrics["auc_of_device"] == 1
    assert "Kept 2 patients of the test split out" in printed
    assert pd.read_csv(artifacts / "out_of_fold.csv")["fold"].value_counts().tolist() == [12, 12, 12]
    assert pd.read_csv(artifacts / "subgroups.csv")["marks"].tolist() == [12, 12, 12]


def test_weights_reach_the_executors_and_travel_in_the_model(trained, tmp_path, recipe):
    lake = trained.copy(tmp_path)
    family = '{ method = "weighted:measure_batch", prefix = "net", gain = 3 }'
    lake.run("train", "--name", "net", "--recipe", recipe(QUICK.replace('["', f'[{family}, "')))
    assert set(lake.export("features")["net_gain"]) == {3}
    lake.run("score", "--model", "models:/net@champion")
    reasons = lake.export("findings")["reasons"].explode()
    assert "net" in {reason["feature"] for reason in reasons}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--where", "patient_id < 'phantom-mg-0-0006'"], 1, "too few cases: 3 patients with a malignant mark and 3"),
        (["--where", "pathology = 'benign'"], 1, "one class only"),
        (["--where", "devise = 'A'"], 2, "devise.*Columns: .*device"),
        (["--where", "width >"], 2, "--where width >: Syntax error"),
        (["--where", "width > 5000"], 2, "no mark matches"),
        (["--recipe", "standrad"], 2, "Did you mean 'standard'"),
        (["--hold-out", "hospital"], 2, "unknown column 'hospital'"),
    ],
)
def test_a_training_that_cannot_work_gives_one_message(screened, arguments, status, message):
    [line] = screened.run("train", "--name", "never", *arguments, status=status).splitlines()
    assert re.search(message, line)


def test_training_refuses_to_guess_the_patients(lake, tmp_path):
    from PIL import Image

    Image.fromarray(np.random.default_rng(0).integers(50, 255, (40, 40), np.uint8)).save(tmp_path / "a.png")
    (tmp_path / "marks.csv").write_text("image,modality,x,y,width,height,pathology\na.png,US,5,5,20,20,benign\n")
    lake.run("ingest", tmp_path / "marks.csv")
    assert "1 image has no patient_id" in lake.run("train", "--name", "never", status=1)


def test_descriptors_alone_train_from_a_table_and_then_score_a_lake(screened, tmp_path):
    random = np.random.default_rng(0)
    malignant = random.random(200) < 0.5
    margin = np.where(malignant ^ (random.random(200) < 0.1), "spiculated", "circumscribed")
    table = {"shape": random.choice(["oval", "irregular"], 200), "margin": margin}
    pd.DataFrame(table | {"pathology": np.where(malignant, "M", "B")}).to_csv(tmp_path / "cases.csv", index=False)
    assert main(["train", "--table", str(tmp_path / "cases.csv"), "--name", "reader"]) == 0
    assert 0.8 < logged("reader")[0].data.metrics["auc"] < 0.97
    asked = pd.DataFrame({"shape": ["oval", "oval"], "margin": ["circumscribed", "spiculated"]})
    low, high = mlflow.pyfunc.load_model("models:/reader@champion").predict(asked)["p_malignant"]
    assert low < 0.3 < 0.7 < high
    lake = screened.copy(tmp_path)
    with lake.without_pixels():
        lake.run("score", "--model", "models:/reader@champion")
    assert lake.export("findings")["p_malignant"].min() == pytest.approx(low, abs=0.1)


def test_recipes_are_compared_on_the_same_folds(screened, tmp_path, recipe):
    mixed = recipe('extends = "cascade"\noutline = "laws-em"', "mixed")
    printed = screened.copy(tmp_path).run("compare", "--recipe", "standard", "laws-em", mixed)
    runs = mlflow.search_runs(experiment_names=["mammospark"], output_format="list")
    [parent] = [run for run in runs if run.info.run_name == "compare standard, laws-em, mixed"]
    children = [run for run in runs if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    folder = {run.info.run_name: Path(run.info.artifact_uri.removeprefix("file://")) for run in [parent, *children]}
    scores = {name: pd.read_csv(folder[name] / "out_of_fold.csv") for name in ("standard", "laws-em", "mixed")}
    assert all(own[["mark_id", "fold"]].equals(scores["mixed"][["mark_id", "fold"]]) for own in scores.values())
    aucs = {name: roc_auc_score(own["pathology"] == "malignant", own["p_malignant"]) for name, own in scores.items()}
    pairs = pd.read_csv(folder[parent.info.run_name] / "paired_differences.csv")
    assert pairs["value"].tolist() == pytest.approx(
        [aucs[pair.first] - aucs[pair.second] for pair in pairs.itertuples()]
    )
    assert len(pairs) == 3
    assert (folder[parent.info.run_name] / "roc.png").exists()
    assert "paired" in printed
