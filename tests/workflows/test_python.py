"""The Python interface and the registered model, on the lake and the model that docs/python.md makes."""

import ast
import contextlib
import json
import re
import subprocess
import sys
from pathlib import Path

import cv2
import mlflow
import numpy as np
import pandas as pd
import pytest
from pyspark.sql import functions as F

import mammospark
from mammospark.formats.images import read_image
from mammospark.workflows.session import spark_session

ROOT = Path(__file__).parents[2]
MODEL = "models:/masses@champion"
BOX = ["x", "y", "width", "height"]


def run_cells(cells, folder):
    """As a notebook does: in `__main__`, showing each cell's last value. Returns the names that they defined."""
    names = {"__name__": "__main__"}
    for number, cell in enumerate(cells):
        (file := folder / f"cell{number}.py").write_text(cell)
        body = ast.parse(cell).body
        last = body.pop().value if isinstance(body[-1], ast.Expr) else ast.Constant(None, lineno=1, col_offset=0)
        exec(compile(ast.Module(body, []), file, "exec"), names)
        value = eval(compile(ast.Expression(last), file, "eval"), names)
        assert getattr(value, "_repr_png_", None) is None or value._repr_png_().startswith(b"\x89PNG")
        repr(value)
    return names


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("python")


@pytest.fixture(scope="module")
def manual(folder, tmp_path_factory):
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("python.md", "models.md"))
    examples = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    spark_session()
    with contextlib.chdir(folder):
        return run_cells(examples, tmp_path_factory.mktemp("cells"))


@pytest.fixture(scope="module")
def stored(manual):
    """What `score` found on one unseen patient's images."""
    return manual["lake"].pandas("findings").query("patient_id == 'phantom-mg-0-0023'")


@pytest.fixture(scope="module")
def asked(stored):
    """A marked image, the same one bare, a corrupt one, and half a box."""
    mark = stored.query("origin == 'marked'").iloc[0]
    content = Path(mark["source"]).read_bytes()
    rows = [dict(mark[BOX]) | {"image": content}, {"image": content}, {"image": content[:2000]}]
    return pd.DataFrame([*rows, {"image": content, "x": 5}], index=[7, 3, 3, 0]).assign(lesion_type="mass")


@pytest.fixture(scope="module")
def predicted(asked):
    return mlflow.pyfunc.load_model(MODEL).predict(asked)


def same_findings(found, expected):
    found = pd.DataFrame(list(found))
    assert len(found) == len(expected) > 0
    for column in ["origin", "lesion_type", *BOX, "flagged", "predicted_shape", "unusual"]:
        assert found[column].tolist() == expected[column].tolist()
    for column in ("confidence", "p_malignant"):
        np.testing.assert_allclose(found[column].astype(float), expected[column], rtol=1e-9)
    for outline, other in zip(found["outline"], expected["outline"], strict=True):
        np.testing.assert_array_equal(np.vstack(outline), np.vstack(other))
    assert [one["feature"] for one in found["reasons"][0]] == [one["feature"] for one in expected["reasons"].iloc[0]]


def test_the_registered_model_gives_what_score_gives_and_a_row_for_each_row(predicted, stored, manual):
    own = stored[stored["source"] == stored["source"].iloc[0]]
    assert predicted.index.tolist() == [7, 3, 3, 0]
    assert predicted["status"].tolist() == ["scored", "scored", "failed", "failed"]
    marked, bare, corrupt, half = (row for _, row in predicted.iterrows())
    same_findings(marked["findings"], own.query("origin == 'marked'"))
    same_findings(bare["findings"], own.query("origin == 'detected'"))
    assert marked["p_malignant"] == pytest.approx(own["p_malignant"].iloc[0])
    assert np.isnan([bare["p_malignant"], marked["suspicion"], *corrupt[["p_malignant", "suspicion", "flagged"]]]).all()
    assert "truncated" in corrupt["error"]
    assert "the box lacks y and width and height" in half["error"]


def test_the_suspicion_of_one_image_is_that_of_a_breast_with_that_one_view(predicted, stored, lake):
    lake = mammospark.Lake(lake.folder)
    lake.ingest(stored["source"].iloc[0])
    lake.score(MODEL)
    assert lake.pandas("breasts")["suspicion"].tolist() == pytest.approx([predicted["suspicion"].iloc[1]], rel=1e-9)


def test_a_served_model_reads_no_file_and_screens_a_marked_image_on_request(asked, stored):
    model, source = mlflow.pyfunc.load_model(MODEL), stored["source"].iloc[0]
    assert "must hold the files' bytes" in model.predict(pd.DataFrame({"image": [source]}))["error"][0]
    [both] = model.predict(asked.head(1).astype(dict.fromkeys(BOX, "int64")), {"screen": True})["findings"]
    same_findings(both, stored[stored["source"] == source])
    with pytest.raises(mammospark.InputError, match="none of the columns image"):
        model.predict(pd.DataFrame({"pixels": [b""]}))


def test_spark_udf_and_the_stage_give_the_same_rows(asked, predicted):
    spark, large = spark_session(), 2**62 + 1
    rows = asked.astype(object).where(asked.notna(), None)[["image", *BOX, "lesion_type"]].to_numpy().tolist()
    schema = "id int, own long, content binary, x double, y double, width double, height double, lesion_type string"
    given = spark.createDataFrame([[i, large if i else None, *row] for i, row in enumerate(rows)], schema).coalesce(1)
    udf = mlflow.pyfunc.spark_udf(spark, MODEL)
    named = given.select(udf(F.struct(*given.columns[2:])).alias("named"), udf("content").alias("bare")).collect()
    staged = mammospark.with_findings(given, MODEL).collect()
    assert [row.own for row in staged] == [None, large, large, large]
    assert "content" not in staged[0]
    for results in ([row.named for row in named], staged):
        assert [row.status for row in results] == predicted["status"].tolist()
        assert [row.error or "" for row in results] == predicted["error"].tolist()
        assert [row.flagged is None for row in results] == [False, True, True, True]
        for column in ("p_malignant", "suspicion"):
            np.testing.assert_allclose(np.array([row[column] for row in results], float), predicted[column], rtol=1e-9)
        assert [one.asDict(True) for one in results[1].findings] == predicted["findings"].iloc[1]
    assert named[0].bare == named[1].named


@pytest.mark.parametrize("negative", [False, True])
def test_a_path_its_bytes_and_its_array_give_one_result(stored, negative):
    own = stored[stored["source"] == stored["source"].iloc[0]]
    file, mark = Path(own["source"].iloc[0]), dict(own[[*BOX, "lesion_type"]].iloc[0])
    image = read_image(file.read_bytes())
    pixels, about = next(image.frames), {"modality": "mg", "spacing_mm": image.header.spacing.row_mm}
    if negative:
        result = mammospark.analyse(4095 - pixels, mark, model=MODEL, **about)
        assert result.findings[0].p_malignant == pytest.approx(own["p_malignant"].iloc[0], abs=0.02)
        return
    for given in (file, file.read_bytes()):
        result = mammospark.analyse(given, [mark], model=MODEL, screen=True)
        same_findings(result.table().to_dict("records"), own)
    assert f"{result.findings[0].p_malignant:.3f}" in repr(result)
    result = mammospark.analyse(pixels, mark, model=MODEL, **about)
    assert result.findings[0].p_malignant == pytest.approx(own["p_malignant"].iloc[0], abs=0.01)


def test_the_stage_measures_what_extract_does_with_a_function_from_a_cell(manual):
    lake, measured = manual["lake"], manual["measured"].collect()
    in_spark, exported = (table("features", recipe="standard") for table in (lake.table, lake.pandas))
    pd.testing.assert_frame_equal(in_spark.orderBy("source").toPandas(), exported)
    assert len(measured) == 4
    for row in measured:
        expected = exported.set_index("source").loc[row.image, "lesion_id":].iloc[1:].astype(float)
        np.testing.assert_allclose(np.array([row.features[name] for name in expected.index], float), expected)
        alone = mammospark.analyse(row.image, [int(row[side]) for side in BOX], recipe=manual["recipe"])
        assert row.features["rim_brightness"] == alone.features()["rim_brightness"][0]


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ("path string", "no column image or content among path"),
        ("image int", "holds int, and must hold bytes or a path"),
        ("image binary, x int, y int", "no column width or height"),
        ("image binary, Status string", "adds status"),
    ],
)
def test_wrong_columns_are_refused_on_the_driver(schema, message):
    with pytest.raises(mammospark.WrongCall, match=message):
        mammospark.with_findings(spark_session().createDataFrame([], schema), MODEL)


def test_a_job_refuses_what_its_command_refuses(manual):
    lake = manual["lake"]
    with pytest.raises(mammospark.WrongCall, match=r"--sensitivity: 2 is not between"):
        lake.train("never", sensitivity=2)
    with pytest.raises(mammospark.WrongCall, match=r"invalid choice.*findings"):
        lake.table("finding")
    for job in {file.stem for file in (ROOT / "jobs").glob("*.py")} & set(_commands()):
        with pytest.raises(mammospark.WrongCall, match=r"unrecognized arguments|required"):
            lake.job(job, no_such_option=1)


def _commands():
    told = subprocess.run([sys.executable, "-m", "mammospark", "--help"], capture_output=True, text=True, check=True)
    return re.findall(r"^    (\w+)", told.stdout, re.MULTILINE)


def test_the_notebooks_run(manual, folder, tmp_path, monkeypatch):
    """Where the manual's examples ran, so that the images are ingested and measured once."""
    monkeypatch.chdir(folder)
    monkeypatch.setattr("matplotlib.pyplot.show", lambda: sys.modules["matplotlib.pyplot"].close())
    results = {}
    for file in sorted((ROOT / "notebooks").glob("*.ipynb")):
        cells = [cell for cell in json.loads(file.read_text())["cells"] if cell["cell_type"] == "code"]
        assert not any(cell["outputs"] or cell["execution_count"] for cell in cells)
        (tmp_path / file.stem).mkdir()
        results[file.stem[0]] = run_cells(["".join(cell["source"]) for cell in cells], tmp_path / file.stem)

    diameters, cluster = results["1"]["diameters"], results["1"]["screened"].findings[0]
    assert diameters["dynamic-programming"] == pytest.approx(diameters["the true mask"], rel=0.15)
    assert mammospark.Box.around(results["1"]["fine"].mask).contains(*cluster.box.centre)
    runs = results["2"]["runs"].set_index("tags.job")
    assert runs["metrics.marks"].to_dict() == {"train": 36, "evaluate": 12}
    assert runs["metrics.auc"].notna().all()
    assert len(results["3"]["marks"]) == 48
    outline = np.vstack(results["3"]["first"]["outline"]).astype(np.float32)
    assert cv2.contourArea(outline) > 100
