import json
import re
import shutil

import cv2
import mlflow
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mammospark.formats.images import read_mask
from mammospark.formats.phantom_archive import write_phantom_archive
from mammospark.lake import engine
from mammospark.learning.metrics import dice

ECHO = "models:/echo@champion"


@pytest.fixture(scope="module")
def findings(trained):
    return trained.export("findings")


def with_labels(findings, manifest):
    rows = pd.read_csv(manifest)
    rows["source"] = [str(manifest.parent / image) for image in rows["image"]]
    return findings.merge(rows, on="source", suffixes=("", "_given"))


def test_findings_hold_the_contracts_columns_and_explain_themselves(findings, ultrasound):
    contract = "source image_id frame patient_id study_id mark_id lesion_id origin lesion_type x y width height outline"
    assert {*contract.split(), "confidence", "p_malignant", "lesion_p_malignant", "model_version"} <= set(findings)
    rows = with_labels(findings, ultrasound)
    assert len(rows) == 56
    assert (rows["x"] == rows["x_given"]).all()
    assert rows.groupby("lesion_id")["lesion_p_malignant"].nunique().max() == 1
    assert rows.groupby("lesion_id")["p_malignant"].nunique().min() == 2
    pathology = rows.set_index("mark_id")["pathology"]
    for row in rows.itertuples():
        assert all(pathology[case["mark_id"]] == case["pathology"] for case in row.similar_cases)
        assert len(row.reasons) == len(row.similar_cases) == 5
    assert (rows["predicted_shape"] == rows["shape"]).mean() > 0.6


def test_another_lake_is_scored_from_rough_boxes_with_no_labels(trained, lake, tmp_path, edited):
    manifest = write_phantom_archive(tmp_path, patients=3, modality="US", seed=5)

    def rough(rows):
        return rows.assign(x=rows.x - 3, y=rows.y - 6, width=rows.width + 12, height=rows.height + 8)

    lake.run("ingest", edited(manifest, lambda rows: rough(rows)[["image", "x", "y", "width", "height"]]))
    lake.run("score", "--model", ECHO)
    lake.run("export", "findings", "--out", tmp_path / "findings.csv")
    rows = with_labels(pd.read_csv(tmp_path / "findings.csv"), manifest)
    assert len(rows) == 6
    for row in rows.itertuples():
        truth = read_mask((tmp_path / row.mask).read_bytes())
        drawn = cv2.fillPoly(np.zeros(truth.shape, np.uint8), [np.round(json.loads(row.outline)).astype(np.int32)], 1)
        assert dice(drawn > 0, truth) > 0.88

    # The same scores without Spark, and one row out for a corrupt image too.
    asked = rows[["x", "y", "width", "height"]].assign(image=[(tmp_path / name).read_bytes() for name in rows["image"]])
    asked.loc[5, "image"] = b"corrupt"
    answers = mlflow.pyfunc.load_model(ECHO).predict(asked)
    np.testing.assert_allclose(answers["p_malignant"], [*rows["p_malignant"][:5], np.nan], rtol=1e-6)
    assert "not an image" in answers["error"][5]


def test_only_new_images_are_read_and_a_late_view_updates_its_lesion(trained, findings, tmp_path, edited):
    lake, manifest = trained.copy(tmp_path), write_phantom_archive(tmp_path, patients=2, modality="US", seed=6)
    before = lake.sizes()
    with lake.without_pixels():
        lake.run("score", "--model", ECHO)
        assert lake.sizes() == before
        lake.run("ingest", edited(manifest, lambda rows: rows.head(3)))
        assert "Scored 3 new frames and 2 marked lesions" in lake.run("score", "--model", ECHO)
    with lake.without_pixels():
        lake.run("ingest", manifest)
        assert "Scored 1 new frame and 1 marked lesion " in lake.run("score", "--model", ECHO)
    after = lake.export("findings")
    assert len(after) == 60
    assert after.groupby("lesion_id")["lesion_p_malignant"].nunique(dropna=False).max() == 1
    assert after.merge(findings, on=["mark_id", "p_malignant", "lesion_p_malignant"]).shape[0] == 56


def test_a_copy_is_listed_under_both_names_and_is_no_second_view(trained, findings, ultrasound, tmp_path):
    lake, first = trained.copy(tmp_path), findings.iloc[0]
    shutil.copy(first["source"], tmp_path / "copy.dcm")
    lake.run("ingest", tmp_path / "copy.dcm")
    with lake.without_pixels():
        assert "Scored 0 new frames and 0 marked lesions" in lake.run("score", "--model", ECHO)
    copies = lake.export("findings").query("mark_id == @first.mark_id")
    assert set(copies["source"]) == {first["source"], str(tmp_path / "copy.dcm")}
    assert set(copies["lesion_p_malignant"]) == {first["lesion_p_malignant"]}


def test_a_large_lake_is_planned_on_spark_with_the_same_result(trained, findings, monkeypatch):
    monkeypatch.setattr(engine, "SMALL", 0)
    pd.testing.assert_frame_equal(trained.export("findings"), findings)


def test_a_modality_that_the_model_never_saw_is_refused(trained, screened, mammograms, tmp_path):
    [line] = screened.run("score", "--model", ECHO, status=1).splitlines()
    assert "trained on US and never saw the modality MG" in line
    mixed = trained.copy(tmp_path)
    mixed.run("ingest", next((mammograms.parent / "images").iterdir()))
    assert "never saw the modality MG" in mixed.run("score", "--model", ECHO)
    assert "1 failed, 56 scored" in mixed.run("status")


@pytest.mark.parametrize("uri", ["models:/nothing@champion", "models:/echo@challenger", "models:/echo/99"])
def test_a_missing_model_is_named_with_those_that_exist(trained, uri):
    [line] = trained.run("score", "--model", uri, status=1).splitlines()
    assert f"there is no model {uri}" in line
    assert ECHO in line


def test_evaluate_leaves_out_the_training_patients(trained, findings, ultrasound):
    printed = trained.run("evaluate", "--model", ECHO, "--by", "device")
    assert "Left out 20 patients with 40 images" in printed
    unseen = with_labels(findings, ultrasound).query("patient_id >= 'phantom-us-0-0020'")

    def area(rows):
        return f"{roc_auc_score(rows['pathology'] == 'malignant', rows['p_malignant']):.3f}"

    assert re.search(rf"AUC per image +{area(unseen)}", printed)
    for device, rows in unseen.groupby("device"):
        assert re.search(rf"{device} +8 +4 +{area(rows)}", printed)


def test_evaluate_on_the_training_patients_gives_their_out_of_fold_results(trained):
    printed = trained.run("evaluate", "--model", ECHO, "--where", "patient_id < 'phantom-us-0-0020'")
    assert "results from validation" in printed
    assert re.search("AUC per image.*", printed)[0] in trained.printed


def test_a_model_from_one_hospital_scores_another(lake, new_lake, real_data, edited):
    lake.run("ingest", edited(real_data / "bus-bra" / "manifest.csv", lambda rows: rows.head(240)))
    printed = lake.run("train", "--name", "brazil")
    assert float(re.search(r"AUC per image +(\S+)", printed)[1]) > 0.8
    manifest, other = real_data / "breast-usg" / "manifest.csv", new_lake()
    other.run(
        "ingest", edited(manifest, lambda rows: rows.drop(columns=["pathology", "shape", "assessment"]), "usg.csv")
    )
    other.run("score", "--model", "models:/brazil@champion")
    rows = with_labels(other.export("findings"), manifest)
    assert len(rows) == 8
    assert roc_auc_score(rows["pathology"] == "malignant", rows["p_malignant"]) > 0.7
