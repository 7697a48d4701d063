import numpy as np
import pytest
from scipy import ndimage

from mammospark.imaging.calcifications.detail import blurred, read_detail
from mammospark.records import Box, Frame, Greyscale, Spacing

GREY = Greyscale((0, 4095), (0, 1))
PIXELS = np.random.default_rng(0).integers(4096, size=(300, 260), dtype=np.uint16)


def test_fine_pixels_are_averaged_and_none_is_skipped():
    detail = read_detail(Frame(PIXELS, GREY), Spacing(0.05, 0.025), Box(8, 10, 240, 280), False)
    expected = PIXELS[10:290, 8:248].reshape(140, 2, 60, 4).mean(axis=(1, 3)) / 4095
    assert detail.pixel_mm == 0.1
    assert detail.grey == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_pixel_of_the_detail_leads_back_to_its_place_in_the_frame(mirrored):
    pixels = np.zeros((100, 100), np.uint16)
    pixels[40:42, 30:32] = 4095
    detail = read_detail(Frame(pixels, GREY), Spacing(0.05, 0.05), Box(10, 20, 80, 60), mirrored)
    assert detail.to_frame(Box.around(detail.grey > 0)) == Box(30, 40, 2, 2)


def test_the_blur_is_scipys():
    grey = GREY(PIXELS)
    assert blurred(grey, 1.9) == pytest.approx(ndimage.gaussian_filter(grey, 1.9, mode="mirror", radius=5), abs=1e-5)
