"""Each paper's recipe goes through the jobs like any other."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mammospark.imaging import phantoms
from mammospark.records import Box


def test_slices_are_combined_before_the_classifier_sees_them(trained, tmp_path):
    lake = trained.copy(tmp_path)
    lake.run("train", "--name", "lee", "--recipe", "ultrasound-2.5d", "--where", "patient_id < 'phantom-us-0-0020'")
    assert "AUC per lesion" in lake.run("evaluate", "--model", "models:/lee@champion")
    from mammospark.tracking.registry import resolve

    model = resolve("models:/lee@champion", tmp_path).model
    diagnosis = model.parts["US"].interpreters["mask"].diagnosis
    lake.run("extract", "--model", "models:/lee@champion")
    strongest = lake.export("features").groupby("lesion_id").agg(model.recipe.strongest())
    scored = lake.export("findings").groupby("lesion_id")["lesion_p_malignant"].first()
    np.testing.assert_allclose(scored, diagnosis.lesion_calibration(diagnosis.classifier(strongest)), rtol=1e-6)


def test_case_based_reasoning_finds_masses_names_its_cases_and_retains_a_correction(
    screened, mammograms, tmp_path, edited
):
    lake, uri = screened.copy(tmp_path), "models:/raman@champion"
    lake.run("train", "--name", "raman", "--recipe", "case-based", "--where", "patient_id < 'phantom-mg-0-0018'")
    printed = lake.run("evaluate", "--model", uri)
    assert float(re.search(r"found at 4 false marks per image +(\S+)", printed)[1]) > 0.5
    findings = lake.export("findings")
    assert findings.query("origin == 'detected'")[["confidence", "p_malignant"]].notna().all(axis=None)

    # A biopsy overturns the label of a training case.
    case = findings.query("origin == 'marked'").iloc[0]
    assert case["similar_cases"][0] == {
        "mark_id": case["mark_id"],
        "pathology": "benign",
        "distance": pytest.approx(0, abs=1e-4),
    }
    lake.run("ingest", edited(mammograms, lambda rows: rows.head(1).assign(pathology="malignant")))
    assert "Retained 5 new or corrected cases" in lake.run("retain", "--model", uri)
    lake.run("score", "--model", "models:/raman/2", "--where", f"mark_id = '{case['mark_id']}'")
    [again] = lake.export("findings").query("origin == 'marked'").to_dict("records")
    assert (again["similar_cases"][0]["mark_id"], again["similar_cases"][0]["pathology"]) == (
        case["mark_id"],
        "malignant",
    )
    assert again["p_malignant"] >= case["p_malignant"]
    assert "already holds every" in lake.run("retain", "--model", "models:/raman/2")


def test_top_hat_learns_without_pathology_and_is_judged_on_other_patients(lake, tmp_path):
    rows = []
    for seed in range(8):
        phantom = phantoms.mammogram(seed, malignant=True, calcifications=True, shape=(1000, 800), spacing_mm=0.15)
        Image.fromarray(phantom.pixels).save(tmp_path / f"{seed}.png")
        rows.append({"image": f"{seed}.png", "patient_id": seed, **vars(Box.around(phantom.mask))})
        rows[-1]["split"] = "train" if seed < 4 else "test"
    pd.DataFrame(rows).assign(lesion_type="calcification").to_csv(tmp_path / "marks.csv", index=False)
    lake.run("ingest", tmp_path / "marks.csv", "--modality", "MG", "--spacing-mm", "0.15")
    assert "Fitted the detector top-hat on 4 mammograms" in lake.run("train", "--name", "specks", "--recipe", "top-hat")
    printed = lake.run("evaluate", "--model", "models:/specks@champion")
    assert "4 calcification marks on 4 images" in printed
    assert float(re.search(r"found at 2 false marks per image +(\S+)", printed)[1]) >= 0.75
    assert set(lake.export("findings")["lesion_type"]) == {"calcification"}


@pytest.mark.parametrize("name", ["laws-em", "cascade"])
def test_a_papers_model_is_stored_and_scores_unseen_patients(screened, tmp_path, name):
    lake = screened.copy(tmp_path)
    lake.run("train", "--name", name, "--recipe", name, "--where", "patient_id < 'phantom-mg-0-0016'")
    assert "unseen patients: 8 marks (4 malignant) of 4 patients" in lake.run(
        "evaluate", "--model", f"models:/{name}/1"
    )
