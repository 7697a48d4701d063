import json

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mammospark.formats.phantom_archive import write_phantom_archive
from mammospark.tracking import registry, runs

_BLIND = 'outline = "box"\nfeatures = ["size"]\nclassifier = "lda"\nuse_masks = false\n'
_FIRST = "patient_id < 'phantom-us-0-0020'"


def run(lake, *arguments, status=0):
    return json.JSONDecoder().raw_decode(lake.run("run", *arguments, status=status))[0]


def test_each_night_does_what_is_new_and_its_run_names_no_file(trained, ultrasound, tmp_path):
    lake = trained.copy(tmp_path)
    night = write_phantom_archive(tmp_path / "a private folder", patients=6, modality="US", seed=5)
    pd.read_csv(night).assign(device="Another", row_spacing_mm=0.3, column_spacing_mm=0.3).to_csv(night, index=False)
    with lake.without_pixels():
        summary = run(lake, ultrasound, night)
    assert (summary["status"], summary["model"]) == ("done", "echo")
    assert (summary["files_read"], summary["files_unchanged"], summary["frames_scored"]) == (12, 56, 12)
    assert summary["drift_us_new_devices"] == summary["drift_us_row_spacing_mm"] == 1
    with runs.connected() as client:
        logged = client.get_run(summary["run_id"]).data
    assert logged.metrics["frames_scored_per_second"] == pytest.approx(12 / summary["score_seconds"])
    assert "private" not in str(logged)

    before = lake.sizes()
    assert run(lake, night)["frames_scored"] == 0
    assert lake.sizes() == before

    failed = run(lake, night, "--model", "models:/nothing@champion", "--summary", tmp_path / "last.json", status=1)
    assert json.loads((tmp_path / "last.json").read_text()) == failed
    assert failed["status"] == "failed"


def test_the_champion_moves_only_for_a_model_that_is_better_on_unseen_patients(trained, tmp_path, recipe):
    lake = trained.copy(tmp_path)
    lake.run("train", "--name", "duel", "--recipe", recipe(_BLIND), "--where", _FIRST)
    with runs.run("train", "a copy", {}):
        registry.register("duel", registry.resolve("models:/echo/1", tmp_path).model, None)
    new = write_phantom_archive(tmp_path / "new", patients=30, modality="US", seed=7)
    assert run(lake, new, "--model", "models:/duel@champion")["model_version"] == "1"
    printed = lake.run("promote", "--model", "models:/duel/2")
    assert "Promoted duel version 2" in printed
    assert "76 US marks (38 malignant) of 38 patients" in printed
    # Until the next run, the lake shows what the old champion said.
    old, better = lake.export("findings"), lake.export("findings", "--model", "models:/duel/2")
    assert set(old["model_version"]) == {"1"}
    unseen, malignant = old["patient_id"] >= "phantom-us-0-0020", old["patient_id"].str[-1].astype(int) % 2
    areas = [roc_auc_score(malignant[unseen], rows.loc[unseen, "p_malignant"]) for rows in (better, old)]
    assert f"{areas[0] - areas[1]:.4f} (" in printed
    assert run(lake, new, "--model", "models:/duel@champion")["model_version"] == "2"
    assert "Did not promote" in lake.run("promote", "--model", "models:/duel/1")
