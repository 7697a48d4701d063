import base64
import json
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import points_in_poly

from mammospark.formats.collections import read_collection, tables_in
from mammospark.formats.collections.coco_masks import mask_uri
from mammospark.formats.images import read_mask
from mammospark.formats.manifest import read_manifest
from mammospark.records import Box

SIZE = {"height": 12, "width": 17}


def export(folder, annotations, categories=("mass",), table="_annotations.coco.json", images="", **facts):
    for path in (folder / table, folder / images / "a.png", folder / images / "b.png"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    document = {
        "images": [{"id": 0, "file_name": "a.png"} | SIZE | facts, {"id": 7, "file_name": "b.png"} | SIZE],
        "categories": [{"id": key, "name": name, "supercategory": "cancer"} for key, name in enumerate(categories)],
        "annotations": [{"image_id": 0, "category_id": 0, "bbox": [1, 2, 3.4, 4]} | each for each in annotations],
    }
    (folder / table).write_text(json.dumps(document))
    return folder / table


def decoded(uri):
    return read_mask(base64.b64decode(uri.removeprefix("data:image/png;base64,")))


@pytest.mark.parametrize(
    ("table", "images", "split"),
    [
        ("valid/_annotations.coco.json", "valid", "validation"),
        ("annotations/instances_train2017.json", "train2017", "train"),
        ("annotations/instances_default.json", "images/default", None),
        ("labels.json", "data", None),
    ],
)
def test_the_layouts_of_labelling_tools(tmp_path, table, images, split):
    path = export(tmp_path, [{"attributes": {"pathology": "B"}}], table=table, images=images, patient_id="007")
    assert tables_in(tmp_path) == [path]
    assert [(r.image, r.box, r.pathology, r.patient_id, r.split) for r in read_collection(path).rows] == [
        (str(tmp_path / images / "a.png"), Box(1, 2, 3, 4), "benign", "007", split),
        (str(tmp_path / images / "b.png"), None, None, None, split),
    ]


@pytest.mark.parametrize(
    ("categories", "expected"),
    [
        (["MalignantMass"], ("mass", "malignant")),
        (["benign lesion"], (None, "benign")),
        (["Architectural Distortion"], ("distortion", None)),
        (["cancer", "benign"], (None, "malignant")),
        *(([name], (None, None)) for name in ("cancer", "non-mass", "probably benign", "benign/malignant", "M", "1")),
    ],
)
def test_a_category_gives_only_what_it_plainly_says(tmp_path, categories, expected):
    row = read_collection(export(tmp_path, [{}], categories)).rows[0]
    assert (row.lesion_type, row.pathology, row.extra) == (*expected, {"category": categories[0]})


def test_a_box_round_normal_tissue_is_no_mark(tmp_path):
    rows = read_collection(export(tmp_path, [{}, {"category_id": 1}, {"image_id": 7}], ["normal", "mass"])).rows
    assert [(row.box is not None, row.pathology) for row in rows] == [(False, None), (True, None), (False, "normal")]


def test_a_faulty_annotation_costs_its_own_row(tmp_path):
    runs = {"size": [12, 17], "counts": [3, 4]}
    faulty = [{"image_id": 3}, {"bbox": [1, 2]}, {"bbox": [0.1] * 4}, {"segmentation": runs}, {"segmentation": [[1]]}]
    manifest = read_collection(export(tmp_path, [*faulty, {}]))
    causes = ["not among the images", "needs a bbox", "fractions", "do not add up", "neither polygons"]
    assert all(cause in problem.reason for cause, problem in zip(causes, manifest.problems, strict=True))
    assert [row.line for row in manifest.rows] == [6, 7]


def test_the_corners_of_a_box_are_no_outline(tmp_path):
    outlines = [{"segmentation": [[1, 2, 4, 2, 4, 6, 1, 6, 1, 2]]}, {"segmentation": [[1, 2, 4, 2, 4, 6]]}]
    corners, triangle, _ = read_collection(export(tmp_path, outlines)).rows
    assert corners.mask is None
    assert decoded(triangle.mask).sum() == 6


@given(st.integers(0, 2**32), st.integers(1, 3))
def test_polygons_cover_the_pixels_whose_centres_they_hold(seed, count):
    polygons = np.random.default_rng(seed).uniform(-3, 19, (count, 7, 2))
    centres = np.indices((12, 17))[::-1].reshape(2, -1).T + 0.5
    expected = np.any([points_in_poly(centres, polygon) for polygon in polygons], axis=0).reshape(12, 17)
    assert (decoded(mask_uri(polygons.reshape(count, -1).tolist(), SIZE, True)) == expected).all()


def test_run_lengths_go_down_the_columns():
    expected = np.zeros((12, 17), bool)
    expected[2:9, 4:6] = expected[3:5, 6] = expected[11, 16] = True
    counts = [len(list(run)) for _, run in groupby(expected.T.ravel())]
    for form in (counts, "b17501Kh3O"):  # the second as pycocotools packs it
        assert (decoded(mask_uri({"size": [12, 17], "counts": form}, {}, False)) == expected).all()


def test_a_real_manifest_exported_as_coco_gives_the_same_marks(real_data, tmp_path):
    rows = read_manifest(real_data / "cbis-ddsm/manifest.csv").rows
    (tmp_path / "images").symlink_to(real_data / "cbis-ddsm/images")
    names = {Path(row.image).name: row.patient_id for row in rows}
    document = {
        "images": [{"id": name, "file_name": name, "patient_id": patient} for name, patient in names.items()],
        "categories": [{"id": word, "name": f"{word or ''} mass"} for word in ("benign", "malignant", None)],
        "annotations": [
            {"image_id": Path(row.image).name, "category_id": row.pathology, "bbox": list(vars(row.box).values())}
            for row in rows
        ],
    }
    (tmp_path / "marks.json").write_text(json.dumps(document))

    def marks(rows):
        return [(Path(row.image).name, row.patient_id, row.box, row.lesion_type, row.pathology) for row in rows]

    assert marks(read_collection(tmp_path / "marks.json").rows) == marks(rows)
