from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from mammospark.analysis.detectors.region_growing import detect
from mammospark.records import Frame, Greyscale, InputError, Spacing

GREY = Greyscale((0, 1), (0, 1))


def mammogram(x_mm=30, y_mm=60, row_mm=0.4, column_mm=0.4):
    """A breast that gets denser downwards, with a mass of 16 mm and a brighter speck of 1 mm."""
    y, x = np.meshgrid(np.arange(0, 160, row_mm), np.arange(0, 100, column_mm), indexing="ij")
    texture = gaussian_filter(np.random.default_rng(0).normal(size=x.shape), (2 / row_mm, 2 / column_mm))
    mass = np.sqrt(np.maximum(1 - (np.hypot(x - x_mm, y - y_mm) / 8) ** 2, 0))
    tissue = 0.3 + y / 500 + 0.01 * texture / texture.std() + 0.1 * mass + 0.3 * (np.hypot(x - 60, y - 80) < 0.5)
    return Frame(tissue * (np.hypot(x, y - 80) < 78), GREY, "MG", Spacing(row_mm, column_mm))


@pytest.mark.parametrize("y_mm", [35, 80, 115])
@pytest.mark.parametrize(("row_mm", "column_mm"), [(0.4, 0.4), (0.3, 0.17)])
def test_a_mass_comes_first_in_fatty_glandular_and_dense_tissue(y_mm, row_mm, column_mm):
    found = detect(mammogram(30, y_mm, row_mm, column_mm), None)
    best = found[0]
    assert np.multiply(best.box.centre, (column_mm, row_mm)) == pytest.approx((30, y_mm), abs=3)
    assert 6 < best.box.width * column_mm < 20
    assert best.mask.shape == (best.box.height, best.box.width)
    assert [one.confidence for one in found] == sorted((one.confidence for one in found), reverse=True)
    assert min(one.mask.sum() for one in found) * row_mm * column_mm > 0.9 * np.pi * 2.5**2


def test_mirroring_a_mammogram_mirrors_its_mass():
    frame = mammogram()
    plain, mirrored = (detect(one, None)[0].box for one in (frame, replace(frame, pixels=frame.pixels[:, ::-1])))
    assert (frame.shape[1] - 1 - mirrored.centre[0], mirrored.centre[1]) == pytest.approx(plain.centre, abs=1)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (200, 200)])
@pytest.mark.parametrize("grey", [0, 0.5])
def test_a_blank_frame_has_no_masses(shape, grey):
    assert detect(Frame(np.full(shape, grey), GREY, "MG", Spacing(0.2, 0.2)), None) == []


def test_it_needs_a_spacing():
    with pytest.raises(InputError, match="--spacing-mm"):
        detect(replace(mammogram(), spacing=None), None)
