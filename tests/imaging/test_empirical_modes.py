import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.speed import plain
from mammospark.imaging.empirical_modes import decompose, envelope, maxima

Y, X = np.mgrid[:48, :48]


@given(st.integers(0, 1000), st.integers(8, 20), st.integers(8, 20), st.sampled_from([3, 256]))
def test_modes_sum_back_to_the_picture(number, rows, columns, levels):
    picture = np.random.default_rng(number).integers(levels, size=(rows, columns)) / levels
    modes, residue = decompose(picture, 4)
    assert modes
    np.testing.assert_allclose(sum(modes) + residue, picture, atol=1e-12)
    assert len(maxima(residue)) < len(maxima(picture))


def test_two_waves_on_a_slope_come_apart_finest_first():
    fine = np.cos(X * np.pi / 2) + np.cos(Y * np.pi / 2)
    coarse = np.cos(X * np.pi / 8) + np.cos(Y * np.pi / 8)
    slope = (X + Y) / 30
    modes, residue = decompose(fine + coarse + slope, 2)
    for found, known in zip([*modes, residue], [fine, coarse, slope], strict=True):
        assert np.corrcoef(found.ravel(), known.ravel())[0, 1] > 0.9


def test_the_envelope_is_scipys_thin_plate_spline():
    picture = np.random.default_rng(0).random((18, 25))
    picture[0, 0] = 1.1
    peaks = maxima(picture)
    np.testing.assert_allclose(envelope(picture, peaks), plain.envelope(picture, peaks), atol=1e-8)


@pytest.mark.parametrize("picture", [np.zeros(X.shape), X + 2.0 * Y, np.hypot(X - 20, Y - 20)])
def test_a_picture_without_waves_is_all_residue(picture):
    modes, residue = decompose(picture, 2)
    assert not modes and np.array_equal(residue, picture)
