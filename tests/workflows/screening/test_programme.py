"""A small cohort with a registry. benchmarks/breasts.py runs the same at one cancer in a hundred breasts."""

import re
import shutil

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mammospark.formats.phantom_cohort import write_phantom_cohort
from mammospark.lake.store import Store
from mammospark.tracking.registry import resolve
from mammospark.workflows.cases import labelled_breasts
from mammospark.workflows.job import open_job

MODEL = "models:/screen@champion"


def figure(printed, label):
    return [float(part) for part in re.search(rf"{label} +(\S+) \((\S+) to (\S+)\)", printed).groups()]


def registered(printed):
    return re.search(r"models:/[\w@/]+", printed)[0]


@pytest.fixture(scope="module")
def cohort(collections, new_lake, tmp_path_factory):
    """The registry comes before the images."""
    outcomes = write_phantom_cohort(tmp_path_factory.mktemp("cohort"), women=20, prevalence=0.1, shape=(256, 200))
    lake = new_lake()
    assert "no image yet" in lake.run("ingest", outcomes)
    lake.run("ingest", outcomes.with_name("images"))
    lake.run("score", "--model", MODEL)
    lake.outcomes = outcomes
    return lake


def with_truth(breasts, outcomes):
    diagnoses = pd.read_csv(outcomes, parse_dates=["diagnosis_date"]).dropna()
    rows = breasts.merge(diagnoses, "left", ["patient_id", "laterality"])
    return rows.assign(cancer=(rows["diagnosis_date"] - pd.to_datetime(rows["study_date"])).dt.days.between(0, 365))


def test_calibration_reads_no_pixels_and_expects_the_cancers_of_other_women(cohort, tmp_path):
    lake = cohort.copy(tmp_path)
    with lake.without_pixels():
        model = registered(lake.run("calibrate", "--model", MODEL, "--where", "patient_id < 'woman-0-00012'"))
        printed = lake.run("evaluate", "--model", model, "--by", "laterality")
    rows = with_truth(lake.export("breasts"), cohort.outcomes)
    seen, others = rows[rows["trained_on"]], rows[~rows["trained_on"]]
    assert seen["p_malignant"].sum() == pytest.approx(seen["cancer"].sum(), rel=0.01)
    assert f"Left out 12 patients with {2 * len(seen)} images" in printed
    observed, low, high = figure(printed, "cancers observed")
    assert observed == others["cancer"].sum() > 0
    assert low < others["p_malignant"].sum() < high
    assert figure(printed, "cancers expected")[0] == pytest.approx(others["p_malignant"].sum(), abs=0.051)
    area = roc_auc_score(others["cancer"], others["suspicion"])
    assert figure(printed, "AUC per breast")[0] == pytest.approx(area, abs=0.001)
    assert not rows.loc[rows["suspicion"] == rows["suspicion"].min(), "recalled"].any()
    recalled = others.groupby("study_id")["recalled"].any().mean()
    assert figure(printed, "at the model's threshold")[0] == pytest.approx(recalled, abs=0.001)


def test_training_learns_breasts_from_outcomes_and_nothing_from_a_readers_box(cohort, mammograms, tmp_path):
    lake, image = cohort.copy(tmp_path), next(mammograms.with_name("images").glob("*0000-cc.dcm"))
    other = next(cohort.outcomes.with_name("images").iterdir())
    opinions = "".join(f"{file},20,100,30,30,calcification,malignant,reader\n" for file in (image, other))
    (tmp_path / "read.csv").write_text(f"image,x,y,width,height,lesion_type,pathology,label_source\n{opinions}")
    lake.run("ingest", mammograms, tmp_path / "read.csv")
    printed = lake.run("train", "--name", "both", "--where", "patient_id < 'woman-0-00006'")
    assert "no calcification is marked" in printed
    assert "Fitted the detector mass on 40 mammograms" in printed
    assert "40 marks (20 malignant) of 20 patients" in printed
    assert re.search(r"Breasts, out of fold: .* of 26 patients", printed)
    with open_job(lake.folder) as job:
        screen, both = (resolve(uri, job.scratch) for uri in (MODEL, "models:/both/1"))
        compared = labelled_breasts(job.lake, screen.id, [screen.model, both.model])
    assert sorted(set(compared["group"])) == [f"woman-0-{woman:05d}" for woman in range(6, 20)]


def test_outcomes_alone_refit_the_breast_score_which_is_then_not_calibrated_on_them(cohort, tmp_path):
    lake = cohort.copy(tmp_path)
    with lake.without_pixels():
        printed = lake.run("train", "--name", "local", "--from", MODEL)
    assert figure(printed, "AUC per breast")[0] > 0.75
    assert "trained on all of these patients" in lake.run("calibrate", "--model", registered(printed), status=1)

    lake.run("score", "--model", registered(printed))
    new, old, changes = lake.export("breasts"), lake.export("breasts", "--model", MODEL), lake.export("changes")
    moved = (new["suspicion"] - old["suspicion"]).abs().sort_values(ascending=False)
    assert moved.max() > 0
    assert changes["change"].abs().tolist() == pytest.approx(moved.tolist())
    assert changes.loc[0, "patient_id"] == new.loc[moved.index[0], "patient_id"]


def test_a_registry_of_cancers_alone_does_not_pass_for_the_population(cohort, tmp_path):
    lake, rows = cohort.copy(tmp_path), pd.read_csv(cohort.outcomes)
    shutil.rmtree(lake.folder / "outcomes")
    shutil.copytree(Store(tmp_path / "empty", create=True).folder / "outcomes", lake.folder / "outcomes")
    rows.dropna(subset="diagnosis_date").to_csv(tmp_path / "cancers.csv", index=False)
    lake.run("ingest", tmp_path / "cancers.csv")
    assert "not the population's" in lake.run("calibrate", "--model", MODEL, status=1)


def test_an_outcome_that_could_be_anothers_or_any_rounds_is_reported_until_it_is_put_right(cohort, tmp_path):
    lake, table = cohort.copy(tmp_path), tmp_path / "biopsies.csv"
    healthy = pd.read_csv(cohort.outcomes).query("diagnosis_date.isna()")["patient_id"].tolist()
    namesake = write_phantom_cohort(tmp_path, women=1, rounds=1, shape=(64, 50))
    lake.run("ingest", namesake.with_name("images"), "--site", "north")
    table.write_text(f"patient_id,result\nwoman-0-00000,benign\n{healthy[-1]},malignant\n{healthy[-2]},perhaps\n")
    assert "Cannot use 3 outcomes" in lake.run("ingest", table)
    reasons = lake.export("rejects").query("source == @table.as_posix()")["reason"]
    assert [reason[:22] for reason in reasons] == [
        "row 2: several issuers",
        "row 3: the patient has",
        "row 4: result is not k",
    ]
    table.write_text("patient_id,result,study_id\n" + "".join(f"{one},benign,1\n" for one in healthy[-2:]))
    assert "Cannot use 1 outcome: row 2: several" in lake.run("ingest", table)
    before = lake.sizes()
    assert "Recorded 0 new outcomes" in lake.run("ingest", table)
    assert lake.sizes() == before
