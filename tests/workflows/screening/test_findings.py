"""Bare mammograms to ranked findings."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from mammospark.imaging import phantoms
from mammospark.records import Box, Frame, Greyscale, Mark, Spacing
from mammospark.tracking.registry import resolve

MODEL = "models:/screen@champion"
TWELVE_BITS = Greyscale((0, 4095), (0, 1))


@pytest.fixture(scope="module")
def archive(new_lake, tmp_path_factory):
    """No manifest: three masses, a cluster of calcifications and a blank film."""
    folder, size = tmp_path_factory.mktemp("archive"), {"shape": (1000, 800), "spacing_mm": 0.15}
    made = {f"mass{seed}": phantoms.mammogram(seed, malignant=True, **size) for seed in (601, 602, 603)}
    made["cluster"] = phantoms.mammogram(604, malignant=True, calcifications=True, **size)
    for name, phantom in made.items():
        Image.fromarray(phantom.pixels).save(folder / f"{name}.png")
    Image.fromarray(np.zeros((1000, 800), np.uint16)).save(folder / "blank.png")
    lake = new_lake()
    lake.run("ingest", folder, "--modality", "MG", "--spacing-mm", "0.15")
    lake.truth = {str(folder / f"{name}.png"): Box.around(phantom.mask) for name, phantom in made.items()}
    return lake


def is_hit(lake, finding):
    return lake.truth[finding.source].contains(*Box(finding.x, finding.y, finding.width, finding.height).centre)


def test_an_image_trains_only_the_parts_that_its_labels_speak_about(collections):
    # The 40 with a marked mass and the 4 normals; not the 3 with a cancer somewhere.
    assert "Fitted the detector mass on 44 mammograms" in collections.printed
    assert "The detector calcification runs untrained" in collections.printed
    assert "kappa on 40 images" in collections.printed
    assert float(re.search(r"found at 1 false marks per image +(\S+)", collections.printed)[1]) > 0.8
    assert "AUC from the detector's boxes" in collections.printed


def test_bare_mammograms_give_ranked_findings_and_a_blank_one_never_looks_clear(collections, archive):
    archive.run("score", "--model", MODEL)
    findings = archive.export("findings")
    assert set(findings["origin"]) == {"detected"}
    for source in archive.truth:
        kind = "calcification" if "cluster" in source else "mass"
        best = findings.query("source == @source and lesion_type == @kind").nlargest(1, "confidence").iloc[0]
        assert is_hit(archive, best)
        # The diagnosis never saw a calcification.
        assert np.isnan(best["p_malignant"]) == (kind == "calcification")
    frames = archive.export("frames")
    assert frames["status"].tolist() == ["failed"] + ["scored"] * 4
    assert list(frames["flags"][0]) == ["blank"]
    assert frames["breast_density"][1:].between(1, 4).all()
    assert frames["dense_percent"][1:].between(0, 100).all()


def test_a_recipe_with_no_model_runs_what_needs_no_training_and_names_the_rest(archive):
    printed = archive.run("score", "--recipe", "standard")
    assert re.search("Left out.*diagnosis.*the mass detector.*density class", printed)
    best = archive.export("findings").nlargest(1, "confidence").iloc[0]
    assert "cluster" in best["source"]
    assert is_hit(archive, best)
    assert {measure["name"]: measure["value"] for measure in best["measures"]}["count"] >= 3
    frame = archive.export("frames").iloc[1]
    assert (list(frame["assessed"]), frame["not_assessed"][0].partition(":")[0]) == (["calcification"], "mass")
    before = archive.sizes()
    with archive.without_pixels():
        archive.run("score", "--recipe", "standard")
    assert archive.sizes() == before


def test_marks_with_no_spacing_are_diagnosed_and_the_search_is_reported_as_left_undone(collections, lake, tmp_path):
    rows = []
    for seed in range(700, 710):
        phantom = phantoms.mammogram(seed, malignant=True)
        Image.fromarray(phantom.pixels).save(tmp_path / f"{seed}.png")
        rows.append({"image": f"{seed}.png", "modality": "MG", **vars(Box.around(phantom.mask))})
    pd.DataFrame(rows).to_csv(tmp_path / "marks.csv", index=False)
    lake.run("ingest", tmp_path / "marks.csv")
    assert re.search("not screened.*spacing", lake.run("score", "--model", MODEL))
    assert "frames: 10 partial" in lake.run("status")
    pd.DataFrame(rows).assign(patient_id=range(10), pathology="malignant").to_csv(tmp_path / "marks.csv", index=False)
    lake.run("ingest", tmp_path / "marks.csv")
    printed = lake.run("evaluate", "--model", MODEL)
    assert "Left out 10 images that could not be searched for a mass" in printed
    assert "found at" not in printed


def test_a_model_that_knows_stretched_pixels_does_not_guess_their_shape(collections, tmp_path):
    model = resolve(MODEL, tmp_path).model
    wary = replace(model, parts={"MG": replace(model.parts["MG"], needs_spacing=True)})
    phantom = phantoms.mammogram(1, malignant=True)
    [analysis] = wary.analyse([(Frame(phantom.pixels, TWELVE_BITS, "MG"), [Mark(Box.around(phantom.mask))])])
    assert "needs the pixel spacing" in analysis.marked[0].reason


@pytest.fixture(scope="module")
def findings_of(collections, tmp_path_factory):
    model = resolve(MODEL, tmp_path_factory.mktemp("model")).model

    def likely(frame):
        [analysis] = model.analyse([(frame, [])])
        return sorted((one for one in analysis.detected if one.confidence > 0.2), key=lambda one: -one.confidence)

    return likely


@pytest.mark.parametrize("calcifications", [False, True])
def test_mirroring_a_mammogram_mirrors_its_findings(findings_of, calcifications):
    phantom = phantoms.mammogram(801, malignant=True, calcifications=calcifications, shape=(1200, 900), spacing_mm=0.12)
    frame = Frame(phantom.pixels, TWELVE_BITS, "MG", phantom.spacing)
    straight, mirrored = findings_of(frame), findings_of(replace(frame, pixels=phantom.pixels[:, ::-1].copy()))
    assert straight
    for one, other in zip(straight, mirrored, strict=True):
        assert other.box == replace(one.box, x=900 - one.box.x - one.box.width)
        assert (other.confidence, other.p_malignant) == pytest.approx((one.confidence, one.p_malignant), abs=0.02)


def test_a_negative_gives_the_findings_of_its_positive(findings_of):
    phantom = phantoms.mammogram(805, malignant=True)
    positive, negative = (Frame(p, TWELVE_BITS, "MG", phantom.spacing) for p in (phantom.pixels, 4095 - phantom.pixels))
    one, other = findings_of(positive)[0], findings_of(negative)[0]
    assert (other.confidence, other.p_malignant) == pytest.approx((one.confidence, one.p_malignant), abs=0.02)


@pytest.mark.parametrize("seed", [802, 803])
def test_pixel_size_and_bit_depth_change_no_finding(findings_of, seed):
    phantom = phantoms.mammogram(seed, malignant=bool(seed % 2), shape=(2800, 2100), spacing_mm=0.05)
    results = []
    for spacing_mm, bits in ((0.05, 12), (0.07, 16), (0.1, 8)):
        size = round(105 / spacing_mm), round(140 / spacing_mm)
        grey = cv2.resize(phantom.pixels / np.float32(4095), size, interpolation=cv2.INTER_AREA)
        pixels, greyscale = np.round(grey * (2**bits - 1)).astype(np.uint16), Greyscale((0, 2**bits - 1), (0, 1))
        best = findings_of(Frame(pixels, greyscale, "MG", Spacing(spacing_mm, spacing_mm)))[0]
        results.append([*((np.array(best.box.centre) + 0.5) * spacing_mm), best.confidence, best.p_malignant])
    assert (np.ptp(results, axis=0) < [1, 1, 0.05, 0.05]).all(), results


def test_a_marked_negative_is_measured_as_its_positive(lake, tmp_path):
    phantom, rows = phantoms.mammogram(806, malignant=True), []
    for name, pixels in {"positive.png": phantom.pixels // 16, "negative.png": 255 - phantom.pixels // 16}.items():
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / name)
        rows.append({"image": name, **vars(Box.around(phantom.mask))})
    pd.DataFrame(rows).to_csv(tmp_path / "marks.csv", index=False)
    lake.run("ingest", tmp_path / "marks.csv", "--modality=MG", "--spacing-mm=0.3")
    lake.run("extract")
    negative, positive = lake.export("features").filter(regex="^(size|intensity)_").to_numpy()
    np.testing.assert_allclose(negative, positive, rtol=0.01, atol=1e-3)
