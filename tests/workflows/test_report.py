"""From a lake to a report, and from the reviewer's labels back into the lake."""

import shutil
from dataclasses import astuple

import numpy as np
import pandas as pd
import tifffile
from browsing import browser, drag, listed, open_study, page, saved_labels  # noqa: F401
from PIL import Image
from playwright.sync_api import expect

from mammospark.imaging import phantoms
from mammospark.records import Box


def all_text(out):
    return "".join(file.read_text() for file in out.rglob("*") if file.suffix in (".html", ".js"))


def test_marks_rank_a_lake_with_no_detector_and_only_some_studies_are_drawn(trained, page, tmp_path):  # noqa: F811
    lake, out = trained.copy(tmp_path), tmp_path / "report"
    findings = lake.export("findings")
    # The most benign lesion turns out to be a cancer.
    chances = findings.groupby("patient_id")["lesion_p_malignant"].max().sort_values(ascending=False)
    biopsy = findings[findings["patient_id"] == chances.index[-1]].rename(columns={"source": "image"})
    biopsy[["image", "lesion_id"]].assign(pathology="malignant").to_csv(tmp_path / "biopsy.csv", index=False)
    lake.run("ingest", tmp_path / "biopsy.csv")

    lake.run("report", "--out", out, "--top", 3, "--sample", 2, "--where", f"patient_id <> '{chances.index[0]}'")
    chances = chances[1:]
    page.goto((out / "index.html").as_uri())
    patients = listed(page)
    assert chances[patients[:3]].tolist() == chances.tolist()[:3]
    assert chances[patients].is_monotonic_decreasing
    expect(page.locator("#coverage")).to_contain_text(f"{len(patients)} of 27 studies")
    rows = dict(zip(patients, page.locator("#worklist tbody tr").all_inner_texts(), strict=True))
    assert "cancer, called benign" in rows[chances.index[-1]]
    assert sum("sample" in row for row in rows.values()) == 2
    assert all(("trained on" in row) == (patient < "phantom-us-0-0020") for patient, row in rows.items())
    assert not any(patient in all_text(out) for patient in set(chances.index) - set(patients))

    open_study(page, patients[0])
    expect(page.locator(".selected .similar img")).to_have_count(5)
    expect(page.locator(".selected .reasons li")).to_have_count(5)
    uses = lake.table("uses").query("kind == 'report'")
    shown = findings[findings["patient_id"].isin(patients)]
    similar = {case["mark_id"] for cases in shown["similar_cases"] for case in cases}
    assert set(uses["image_id"]) == {*shown["image_id"], *findings[findings["mark_id"].isin(similar)]["image_id"]}


def test_a_readers_labels_come_back_through_ingest(lake, page, tmp_path):  # noqa: F811
    folder, out, rows, boxes = tmp_path / "Doe_Jane", tmp_path / "report", [], {}
    folder.mkdir()
    for seed, (date, view) in enumerate([("2024-05-01", "CC"), ("2024-05-01", "MLO"), ("2022-04-01", "CC")]):
        phantom = phantoms.mammogram(seed, malignant=True, view=view)  # it faces as a left breast does
        Image.fromarray(phantom.pixels).save(folder / f"{seed}.png")
        boxes[seed] = Box.around(phantom.mask)
        rows.append({"image": f"{seed}.png", "study_date": date, "view": view} | (vars(boxes[0]) if not seed else {}))
    slices = [phantoms.ultrasound(seed, malignant=None, shape=(64, 64)).pixels for seed in range(30)]
    tifffile.imwrite(folder / "volume.tif", np.stack(slices), photometric="minisblack")
    rows.append(
        {"image": "volume.tif", "study_date": "2022-04-01", "modality": "US", "frame": 13} | vars(Box(9, 9, 20, 20))
    )
    shutil.copy(folder / "1.png", folder / "copy.png")
    (folder / "broken.png").write_bytes((folder / "0.png").read_bytes()[:500])
    rows += [rows[1] | {"image": "copy.png"}, rows[1] | {"image": "broken.png"}, rows[1] | {"image": "lost.png"}]
    rows.append(rows[0] | {"pathology": "ask Dr Doe"})
    pd.DataFrame(rows).assign(patient_id="=1+1", laterality="R", note="Doe").to_csv(folder / "marks.csv", index=False)
    (folder / "registry.csv").write_text("patient_id,diagnosis_date\n=1+1,2022-11-01\n")
    lake.run("ingest", folder / "marks.csv", folder / "registry.csv", "--modality", "MG", "--spacing-mm", 0.3)

    assert "run `score` first" in lake.run("report", "--out", out)
    assert "Doe" not in all_text(out) and str(tmp_path) not in all_text(out)
    page.goto((out / "index.html").as_uri())
    assert listed(page) == ["=1+1", "=1+1"]
    expect(page.locator("#worklist tbody tr", has_text="cancer of unknown side")).to_contain_text("2022-04-01")
    page.get_by_label("Filter").fill("2024")
    page.get_by_role("link", name="Rejects").click()
    for cause in ("truncated or damaged", "missing", "a faulty row"):
        expect(page.locator("#rejects")).to_contain_text(cause)
    open_study(page, "=1+1")
    expect(page.locator("#study > header")).to_contain_text("not scored")
    expect(page.locator("#study > header")).to_contain_text("2 unread")
    expect(page.locator(".earlier h2")).to_have_text("Earlier 2022-04-01")
    expect(page.locator(".earlier .frames")).to_contain_text("Frame 14 of 30 (7 drawn)")
    expect(page.locator(".exam:not(.earlier) figcaption")).to_contain_text(["R CC mirrored", "R MLO mirrored"])

    page.keyboard.press("x")
    page.keyboard.press("b")
    # Where the unmarked mass lies on the screen follows from where the picture does, mirrored.
    picture = page.locator('[data-name="R MLO"] image')
    screen, left, top = picture.bounding_box(), int(picture.get_attribute("x")), int(picture.get_attribute("y"))
    scale, (x, y, width, height) = screen["width"] / int(picture.get_attribute("width")), astuple(boxes[1])
    right = screen["x"] + screen["width"] - (x - left) * scale
    drag(page, {"x": right, "y": screen["y"] + (y - top) * scale, "width": -width * scale, "height": height * scale})
    lake.run("ingest", saved_labels(page, tmp_path / "labels.csv"))

    labels = lake.export("labels").drop_duplicates("image_id").set_index("opinion")
    assert set(labels["label_source"]) == {"reader"} and labels["pathology"].isna().all()
    assert labels["view"].to_dict() == {"rejected": "CC", "confirmed": "MLO"}
    for opinion, box in (("rejected", boxes[0]), ("confirmed", boxes[1])):
        assert (abs(labels.loc[opinion, ["x", "y", "width", "height"]] - astuple(box)) <= 1).all()
