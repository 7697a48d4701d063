import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mammospark.imaging.anatomy.parenchyma import binary_patterns, granulometry


@given(st.integers(0, 1000))
def test_binary_patterns_agree_with_counting_round_each_pixel(seed):
    picture = np.random.default_rng(seed).integers(0, 6, (9, 11)).astype(np.float32)
    region = np.pad(np.ones((7, 9), bool), 1)
    counts = np.zeros(10)
    for row, column in np.argwhere(region):
        angles = np.arange(8) * np.pi / 4
        ring = picture[row + np.round(np.sin(angles)).astype(int), column + np.round(np.cos(angles)).astype(int)]
        brighter = ring > picture[row, column]
        counts[brighter.sum() if (brighter != np.roll(brighter, 1)).sum() <= 2 else 9] += 1
    assert binary_patterns(picture, region) == pytest.approx(counts / 63)
    assert binary_patterns(np.sqrt(picture), region) == pytest.approx(counts / 63)


def test_granulometry_agrees_with_scipy():
    picture = np.random.default_rng(0).random((40, 40), np.float32)
    region = picture > 0.3
    expected = [
        abs(step(picture, size=wide)[region].mean() - step(picture, size=narrow)[region].mean())
        for step in (ndimage.grey_opening, ndimage.grey_closing)
        for narrow, wide in ((1, 3), (3, 9))
    ]
    assert granulometry(picture, region, (3, 9)) == pytest.approx(expected, abs=1e-6)
