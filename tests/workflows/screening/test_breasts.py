"""One row for each breast, whatever state its views are in."""

import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest

from mammospark.formats.phantom_archive import phantom_dataset
from mammospark.imaging import phantoms
from mammospark.records import Box, Frame, Greyscale
from mammospark.tracking.registry import resolve

MODEL = "models:/screen@champion"
SHAPE = (256, 200)


def view_of(seed, view):
    return phantoms.mammogram(seed, malignant=True, shape=SHAPE, view=view)


def write(folder, patient, seed, view, side="L", day=date(2020, 1, 1)):
    dataset = phantom_dataset(view_of(seed, view), "MG", patient_id=patient, view=view, study_date=day)
    dataset.ImageLaterality = side
    if not side:
        dataset.PatientOrientation = ""
    path = folder / f"{patient}-{seed}-{view}.dcm"
    dataset.save_as(path, enforce_file_format=True)
    return path


@pytest.fixture(scope="module")
def clinic(collections, new_lake, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clinic")
    both = {"whole": 1, "damaged": 2, "spotted": 3, "": 4}
    files = {name: [write(folder, name, 900 + seed, view) for view in ("CC", "MLO")] for name, seed in both.items()}
    files["damaged"][1].write_bytes(files["damaged"][1].read_bytes()[:-30_000])
    for view in ("CC", "MLO"):
        write(folder, "sideless", 905, view, side="")
    shutil.copy(write(folder, "single", 906, "CC"), folder / "copy.dcm")
    rows = [{"image": write(folder, "spotted", 907, "CC").name, "kind": "spot"}]
    rows += [{"image": "never-sent.dcm", "patient_id": "lost", "laterality": "R", "modality": "MG"}]
    pd.DataFrame(rows).to_csv(folder.with_name("clinic.csv"), index=False)
    shutil.move(folder.with_name("clinic.csv"), folder / "manifest.csv")
    lake = new_lake()
    lake.run("ingest", folder, folder / "manifest.csv")
    lake.printed = lake.run("score", "--model", MODEL)
    lake.breasts, lake.files = lake.export("breasts"), files
    return lake


def test_each_breast_says_how_much_of_it_was_seen(clinic):
    rows = clinic.breasts.fillna({"patient_id": "nobody", "laterality": "?"})
    assert sorted(rows[["patient_id", "laterality", "status", "views_scored", "views_failed"]].to_numpy().tolist()) == [
        ["damaged", "L", "partial", 1, 1],
        ["lost", "R", "unscored", 0, 1],
        ["nobody", "L", "complete", 2, 0],
        *[["sideless", "?", "partial", 1, 0]] * 2,
        ["single", "L", "partial", 1, 0],
        ["spotted", "L", "complete", 2, 0],
        ["whole", "L", "complete", 2, 0],
    ]
    scored = rows["status"] != "unscored"
    assert rows["suspicion"].notna().equals(scored)
    assert rows["breast_density"].between(1, 4).equals(scored)
    assert rows["p_malignant"].isna().all()
    assert (rows["mass"] == "assessed").equals(scored)
    assert set(rows["calcification"]) == {"not assessed"}
    assert not rows.loc[scored, "trained_on"].any()
    assert {"study_id", "study_date", "model_version"} <= set(rows)
    assert "Skipped 1 frame: the image's kind is spot" in clinic.printed


def test_a_plain_python_process_gives_the_same_breast(clinic, tmp_path):
    model, views = resolve(MODEL, tmp_path).model, [view_of(901, view) for view in ("CC", "MLO")]
    frames = [(Frame(view.pixels, Greyscale((0, 4095), (0, 1)), "MG", view.spacing, "L"), []) for view in views]
    result, [row] = model.breast(model.analyse(frames)), clinic.breasts.query("patient_id == 'whole'").itertuples()
    assert (result.suspicion, result.breast_density) == pytest.approx((row.suspicion, row.breast_density), abs=1e-3)


def test_a_late_view_updates_its_breast_and_neither_a_later_study_nor_a_mark_changes_any(clinic, tmp_path):
    lake, before = clinic.copy(tmp_path), clinic.breasts
    late = [write(tmp_path, "single", 906, "MLO"), write(tmp_path, "whole", 908, "CC", day=date(2022, 1, 1))]
    with lake.without_pixels():
        lake.run("ingest", *late)
        printed = lake.run("score", "--model", MODEL)
    assert "Scored 2 new frames" in printed
    assert "Gave 2 new or changed breasts" in printed
    marks = [Box.around(view_of(901, "CC").mask), Box(5, 5, 30, 30)]
    rows = [{"image": clinic.files["whole"][0], "pathology": "malignant", **vars(box)} for box in marks]
    pd.DataFrame(rows).to_csv(tmp_path / "marks.csv", index=False)
    lake.run("ingest", tmp_path / "marks.csv")
    printed = lake.run("score", "--model", MODEL)
    assert "Scored 1 new frame " in printed
    assert "changed breast" not in printed
    after = lake.export("breasts")
    assert after.query("patient_id == 'single'")[["status", "views_scored"]].to_numpy().tolist() == [["complete", 2]]
    others = [
        rows[(rows["patient_id"] != "single") & (rows["study_date"] != date(2022, 1, 1))] for rows in (before, after)
    ]
    np.testing.assert_array_equal(*(rows["suspicion"] for rows in others))


def test_a_patient_is_known_across_lakes_unless_both_name_other_issuers(collections, tmp_path):
    def named(*pairs):
        rows = [{"patient": f"{one}^^^{issuer}" if issuer else one, "patient_id": one} for one, issuer in pairs]
        return pd.DataFrame(rows).assign(image_id=None)

    model = resolve(MODEL, tmp_path).model.having_seen(named(("a", None), ("b", "north")))
    asked = named(("a", None), ("a", "south"), ("b", None), ("b", "north"), ("b", "south"), ("c", None))
    assert model.trained_on(asked).tolist() == [True, True, True, True, False, False]
    # The 40 with a marked mass, and the 7 with a label alone.
    assert len(model.reference) == 47
    assert (model.reference["confidence"] > 0.3).sum() >= 36
