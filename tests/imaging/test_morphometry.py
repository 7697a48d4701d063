import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import perimeter_crofton

from mammospark.imaging.features import cluster, region, section
from mammospark.imaging.morphometry import perimeter
from mammospark.records import Box, Patch, Spacing


@given(st.integers(0, 1000))
def test_the_perimeter_is_scikit_images(seed):
    mask = np.random.default_rng(seed).random((9, 14)) < 0.6
    assert perimeter(mask) == pytest.approx(perimeter_crofton(mask))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("family", [cluster, region, section])
@given(st.integers(0, 1000), st.sampled_from([0, 0.02, 0.5, 1]), st.sampled_from([None, Spacing(0.3, 0.04)]))
def test_degenerate_lesions_give_every_feature_and_no_infinity(family, seed, cover, spacing):
    random = np.random.default_rng(seed)
    shape = tuple(random.integers(1, 16, 2))
    mask = random.random(shape) < cover
    mask[-1, -1] = True
    patch = Patch(random.random(shape, np.float32) ** 9 * (seed % 2), Box.around(mask), "US", spacing)
    values = family.measure(patch, mask)
    assert list(values) == [feature.name for feature in family.FEATURES]
    assert not np.isinf(list(values.values())).any()
