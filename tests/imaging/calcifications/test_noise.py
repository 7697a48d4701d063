import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mammospark.imaging.calcifications.noise import clear_maxima, local_noise

ALL = np.ones((10, 10), bool)


def test_noise_is_measured_locally_and_a_cluster_does_not_raise_it():
    band = np.random.default_rng(0).normal(0, np.repeat([0.01, 0.02], 200), (403, 400)).astype(np.float32)
    band[180:230:20, 80:130:20] = 5
    cells, side = local_noise(band, 0.1, ALL, 1e-6)
    assert (cells.shape, side) == ((41, 40), 10)
    assert cells[:, :14] == pytest.approx(0.01, rel=0.12)
    assert cells[:, 26:] == pytest.approx(0.02, rel=0.12)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 10))
def test_the_maxima_are_scipys_of_the_picture_over_its_noise(rows, columns, side):
    random = np.random.default_rng([rows, columns])
    band = random.standard_normal((rows, columns), np.float32)
    cells = random.uniform(0.5, 1, (-(-rows // side), -(-columns // side))).astype(np.float32)
    noise = ndimage.zoom(cells, side, order=1, mode="nearest", grid_mode=True)[:rows, :columns]
    peaks = (band / noise > 1) & (band / noise == ndimage.maximum_filter(band / noise, 3))
    *places, levels = clear_maxima(band, cells, side, 1)
    assert np.array_equal(places, np.nonzero(peaks))
    assert levels == pytest.approx(noise[peaks], rel=1e-5)
