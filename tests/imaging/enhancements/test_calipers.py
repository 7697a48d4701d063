from dataclasses import replace

import cv2
import numpy as np
import pytest

from mammospark.imaging import phantoms
from mammospark.imaging.enhancements.calipers import enhance
from mammospark.records import Box, Patch


@pytest.fixture(scope="module")
def clean():
    phantom = phantoms.ultrasound(3, malignant=False)
    return Patch(phantom.pixels / np.float32(255), Box.around(phantom.mask), "US")


@pytest.mark.parametrize("thickness", [1, 2])
@pytest.mark.parametrize("marker", [cv2.MARKER_CROSS, cv2.MARKER_TILTED_CROSS, cv2.MARKER_STAR])
def test_a_caliper_gives_way_to_the_tissue_under_it(clean, marker, thickness):
    point = clean.box.x, round(clean.box.centre[1])
    marked = cv2.drawMarker(clean.pixels.copy(), point, 1.0, marker, 11, thickness)
    drawn = marked != clean.pixels
    left = np.abs(enhance(replace(clean, pixels=marked)).pixels - clean.pixels)
    assert left[drawn].mean() < 0.2 * (marked - clean.pixels)[drawn].mean()


def test_tissue_is_left_alone(clean):
    assert np.mean(enhance(clean).pixels != clean.pixels) < 0.002


def test_a_mammogram_keeps_its_calcifications():
    pixels = np.full((40, 40), 0.3, np.float32)
    pixels[20, 20] = 1
    assert enhance(Patch(pixels.copy(), Box(10, 10, 20, 20), "MG")).pixels[20, 20] == 1
