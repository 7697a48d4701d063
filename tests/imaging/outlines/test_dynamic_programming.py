from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammospark.imaging.outlines.dynamic_programming import cheapest_loop, outline
from mammospark.records import Box, Patch


@given(st.integers(0, 999))
def test_the_loop_is_the_cheapest_of_all_where_one_edge_is_clear(seed):
    cost = np.random.default_rng(seed).random((5, 4)).astype(np.float32)
    cost[seed % 5, seed % 4] = -10

    def total(path):
        return sum(cost[ray, at] + 0.1 * (at - path[ray - 1]) ** 2 for ray, at in enumerate(path))

    assert total(cheapest_loop(cost, 0.1)) == pytest.approx(min(map(total, product(range(4), repeat=5))))


@pytest.mark.parametrize(("modality", "contrast", "slope"), [("US", -0.2, 0), ("MG", 0.08, 0.003)])
def test_a_lobed_mass_is_found_off_the_centre_of_a_loose_box(modality, contrast, slope):
    y, x = np.indices((160, 160)) - 80
    mask = np.hypot(x, y) < 28 + 5 * np.cos(3 * np.arctan2(y, x))
    pixels = 0.5 + contrast * mask + slope * x + np.random.default_rng(0).normal(0, 0.03, mask.shape)
    drawn = outline(Patch(pixels.astype(np.float32), Box.around(mask).grown(6, 6).moved(5, -4), modality))
    assert 2 * (drawn & mask).sum() / (drawn.sum() + mask.sum()) > 0.95
