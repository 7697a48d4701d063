import re
from pathlib import Path

import numpy as np
import pytest

from mammospark.analysis import dictionary, methods
from mammospark.records import Box, Feature, Patch, Spacing

FAMILIES = methods.built_in("features")


def mass(modality, spacing):
    y, x = np.indices((72, 84))
    mask = np.hypot((y - 36) / 12, (x - 42) / 15) < 1
    pixels = 0.45 + (0.25 if modality == "MG" else -0.25) * mask + np.random.default_rng(0).normal(0, 0.03, mask.shape)
    return Patch(pixels.astype(np.float32), Box.around(mask), modality, spacing), mask


@pytest.mark.parametrize(("modality", "spacing"), [("MG", Spacing(0.2, 0.2)), ("US", None)])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_measures_what_its_dictionary_lists(family, modality, spacing):
    method = methods.find("features", family)
    if hasattr(method.module, "fetch"):
        pytest.skip("the family needs pretrained weights")
    patch, mask = mass(modality, spacing)
    values = method.function([patch])[0] if method.batched else method.function(patch, mask)
    assert list(values) == [feature.name for feature in method.module.FEATURES]


def test_every_column_is_defined_and_has_a_name_of_its_own():
    features = [
        (family, feature) for family in FAMILIES for feature in methods.find("features", family).module.FEATURES
    ]
    columns = [f"{family.replace('-', '_')}_{feature.name}" for family, feature in features]
    assert len(set(columns)) == len(columns)
    assert [column for column in columns if not re.fullmatch(r"[a-z0-9_]+", column)] == []
    assert [feature.name for _, feature in features if not feature.definition] == []


def test_a_row_gives_column_unit_definition_and_code():
    row = r"| `glcm_difference_average` | level | Mean of \|i - j\|. | TF7R |"
    assert row in dictionary.feature_dictionary().splitlines()


def test_only_long_numbered_runs_share_a_row():
    few = [Feature(f"ring_{k}", "", f"Ring {k}.") for k in range(3)]
    many = [Feature(f"token_{k}", "", f"Value {k}.") for k in range(384)]
    assert [len(run) for run in dictionary._runs(few + many)] == [1, 1, 1, 384]


@pytest.mark.parametrize("page", dictionary.PAGES)
def test_the_manual_is_current(page):
    current = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8") == dictionary.PAGES[page]()
    assert current, "run: make docs"
