import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import mammospark
from mammospark.analysis.answers import Answerer
from mammospark.analysis.model import Model

Y, X = np.mgrid[:80, :100]
DISC = (X - 60) ** 2 + (Y - 30) ** 2 <= 15**2
PIXELS = (np.where(DISC, 60, 150) + np.random.default_rng(0).integers(0, 20, DISC.shape)).astype(np.uint8)
QUICK = mammospark.make_recipe("quick", outline="box", enhance=[], features=["size", "own_methods:brightness"])
ABOUT = {"modality": "US", "spacing_mm": 0.1, "recipe": QUICK}


def test_importing_is_light_and_one_image_needs_neither_spark_nor_mlflow():
    script = """
import sys, mammospark
assert "numpy" not in sys.modules
mammospark.analyse
assert not {"pyspark", "mlflow", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_editors_are_told_of_every_public_name():
    stub = ast.parse(Path(mammospark.__file__).with_suffix(".pyi").read_text())
    told = {node.names[0].name: node.module for node in stub.body if isinstance(node, ast.ImportFrom)}
    assert told == {name: getattr(mammospark, name).__module__ for name in mammospark.__all__}


def test_a_mask_is_measured_in_millimetres_however_it_is_given(tmp_path):
    Image.fromarray(DISC).save(tmp_path / "mask.png")
    marks = [DISC, tmp_path / "mask.png", (tmp_path / "mask.png").read_bytes(), {"mask": DISC.astype(int)}]
    result = mammospark.analyse(PIXELS, marks, **ABOUT | {"spacing_mm": (0.1, 0.2)})
    assert result.features()["size_diameter_mm"].tolist() == pytest.approx([2 * np.sqrt(1.5 * 3)] * 4, rel=0.03)
    assert set(result.table()["outline_source"]) == {"mask"}


@pytest.mark.parametrize(
    "box",
    [
        (45, 15, 31, 30),
        [np.array([44.8, 15.2, 31, 30])],
        mammospark.Box(45, 15, 31, 30),
        pd.DataFrame([{"x": 45, "y": 15, "width": 31, "height": 30, "pathology": "benign"}]),
    ],
)
def test_a_box_is_taken_in_any_usual_form(box):
    [finding] = mammospark.analyse(PIXELS, box, **ABOUT).findings
    assert finding.box == mammospark.Box(45, 15, 31, 30)


@pytest.mark.parametrize(
    ("image", "marks", "changes", "message"),
    [
        (PIXELS, DISC, {"modality": None}, "the modality is unknown: give the modality"),
        (PIXELS, DISC, {"spacing_mm": 70}, "must be in millimetres"),
        (PIXELS, None, {"modality": "MG", "spacing_mm": None}, "needs the pixel spacing: give spacing_mm"),
        (PIXELS, (500, 5, 9, 9), {}, "lies mostly outside the image"),
        (PIXELS, (5, 5, 9), {}, r"a box is \(x, y, width, height\)"),
        (PIXELS, {"widht": 3}, {}, "Did you mean 'width'"),
        (PIXELS, DISC[1:], {}, "they must be of one size"),
        (PIXELS, DISC, {"frame": 1}, "there is no frame 1 among 1"),
        (PIXELS, DISC, {"model": "models:/a/1"}, "a model or a recipe, not both"),
        (PIXELS[None], None, {}, "expected numbers as rows x columns"),
        ("no-such-file.dcm", None, {}, "no-such-file.dcm cannot be opened"),
    ],
)
def test_bad_input_names_its_cause(image, marks, changes, message):
    with pytest.raises(mammospark.InputError, match=message):
        mammospark.analyse(image, marks, **ABOUT | changes)


def test_one_frame_never_passes_for_a_whole_file(tmp_path):
    tifffile.imwrite(tmp_path / "two.tif", np.stack([PIXELS, 255 - PIXELS]), photometric="minisblack")
    with pytest.raises(mammospark.InputError, match="has 2 frames"):
        mammospark.analyse(tmp_path / "two.tif", **ABOUT)
    result = mammospark.analyse(tmp_path / "two.tif", frame=1, **ABOUT)
    np.testing.assert_array_equal(result.frame.pixels, 255 - PIXELS)
    assert result.status == "unmarked"


PGM = b"P5 100 80 255\n" + PIXELS.tobytes()
ROWS = [{"image": PGM, "modality": "US", "x": x, "y": 15, "width": 30, "height": 30} for x in (10, 45, 900, None)]
ROWS += [{"image": PGM, "modality": "US"}, {"image": PGM[:99]}, {"image": None}, {"content": 3}]


@settings(max_examples=10)
@given(st.lists(st.sampled_from(range(len(ROWS))), max_size=40))
def test_a_row_has_the_same_answer_among_any_others(order):
    answerer = Answerer(Model.untrained(QUICK))
    alone = [next(answerer.answers([row])).row() for row in ROWS]
    assert [row["status"] for row in alone] == ["scored"] * 2 + ["failed"] * 2 + ["unmarked"] + ["failed"] * 3
    assert [answer.row() for answer in answerer.answers(ROWS[i] for i in order)] == [alone[i] for i in order]
