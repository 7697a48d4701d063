import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammospark.imaging.features.bemd import FEATURES, measure
from mammospark.records import Box, Patch


def measured(pixels, **options):
    patch = Patch(np.pad(pixels, 3).astype(np.float32), Box(3, 3, pixels.shape[1], pixels.shape[0]))
    return measure(patch, patch.pixels >= 0, **options)


def test_the_first_mode_has_the_statistics_of_the_wave_whatever_lies_under_it():
    y, x = np.mgrid[:40, :40]
    wave = 0.05 * (np.cos((x - 2) * np.pi / 4) + np.cos((y - 2) * np.pi / 4))
    values = measured(0.4 + wave + 0.001 * x)
    # Two independent sinusoids: the variance is the amplitude squared, and the kurtosis is 9 / 4.
    assert values["mode_1_deviation"] == pytest.approx(0.05, rel=0.06)
    assert values["mode_1_kurtosis"] == pytest.approx(2.25, rel=0.06)
    assert values["mode_1_mean"] == pytest.approx(0, abs=0.003)
    assert values["mode_1_skewness"] == pytest.approx(0, abs=0.1)


def test_a_flat_box_has_no_modes():
    values = measured(np.full((33, 57), 0.3))
    assert list(values) == [feature.name for feature in FEATURES]
    assert np.isnan(list(values.values())).all()


@pytest.mark.filterwarnings("error")
@given(st.integers(1, 20), st.integers(1, 20), st.integers(2, 5))
def test_any_box_gives_the_same_keys_and_nothing_infinite(rows, columns, levels):
    values = measured(np.random.default_rng(rows).integers(levels, size=(rows, columns)) / levels, modes=3, side=16)
    assert len(values) == 15 and not np.isinf(list(values.values())).any()
