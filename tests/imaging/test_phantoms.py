import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mammospark.imaging.phantoms import mammogram, ultrasound
from mammospark.imaging.phantoms.tissue import Grid, texture
from mammospark.records import Box, Spacing


@pytest.mark.parametrize(("make", "polarity"), [(mammogram, 1), (ultrasound, -1)])
def test_a_mass_is_bright_in_x_rays_and_dark_in_ultrasound(make, polarity):
    for seed in range(4):
        phantom = make(seed, malignant=seed % 2 == 1)
        ring = ndimage.binary_dilation(phantom.mask, iterations=10) & ~phantom.mask
        assert polarity * (phantom.pixels[phantom.mask].mean() / phantom.pixels[ring].mean() - 1) > 0.1
    assert make(0, malignant=None).mask is None


def test_the_same_millimetres_show_the_same_breast_on_any_grid():
    fine = mammogram(5, malignant=True, shape=(1024, 800), spacing_mm=0.15)
    coarse = mammogram(5, malignant=True, shape=(512, 800), spacing_mm=Spacing(0.3, 0.15))
    assert np.abs(fine.pixels.reshape(512, 2, 800).mean(axis=1) - coarse.pixels).mean() < 0.01 * 4095
    assert fine.mask.sum() == pytest.approx(2 * coarse.mask.sum(), rel=0.02)


def test_a_right_breast_is_a_mirrored_left_one():
    left, right = (mammogram(2, malignant=False, laterality=side) for side in "LR")
    np.testing.assert_array_equal(left.pixels[:, ::-1], right.pixels)
    np.testing.assert_array_equal(left.mask[:, ::-1], right.mask)
    assert left.pixels[:, 0].mean() > left.pixels[:, -1].mean() == 0


def test_two_views_show_one_lesion_in_different_tissue():
    one, other = (mammogram(3, malignant=False, view=view) for view in ("CC", "MLO"))
    assert (one.shape, one.margin) == (other.shape, other.margin)
    assert one.mask.sum() == pytest.approx(other.mask.sum(), rel=0.15)
    assert Box.around(one.mask).centre[0] == pytest.approx(Box.around(other.mask).centre[0], abs=8)
    assert other.pixels[:30, :30].mean() > 1500 > one.pixels[:30, :30].mean()  # the pectoral muscle


def test_calcifications_are_specks_inside_the_mask():
    phantom = mammogram(1, malignant=True, spacing_mm=0.1, calcifications=True)
    specks = ndimage.white_tophat(phantom.pixels, 7) > 600
    assert ndimage.label(specks & phantom.mask)[1] >= 5
    assert not (specks & ~phantom.mask).any()


def test_the_power_of_tissue_texture_falls_with_about_the_cube_of_frequency():
    field = texture(np.random.default_rng(0), Grid.of((512, 512), 0.3), 9.6, 5)
    power = np.abs(np.fft.fft2(field * np.outer(*[np.hanning(512)] * 2))) ** 2
    frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(512, 0.3)] * 2))
    band = (frequency > 0.05) & (frequency < 0.6)
    assert np.polyfit(np.log(frequency[band]), np.log(power[band]), 1)[0] == pytest.approx(-3, abs=0.4)


@pytest.mark.parametrize(("make", "shape"), [(mammogram, (256, 200)), (ultrasound, (128, 128))])
def test_benign_and_malignant_outlines_differ_but_overlap(make, shape):
    def raggedness(seed, malignant):
        mask = make(seed, malignant=malignant, shape=shape).mask
        hull = cv2.fillConvexPoly(np.zeros(shape, np.uint8), cv2.convexHull(cv2.findNonZero(mask.view(np.uint8))), 1)
        return hull.sum() / mask.sum()

    benign, malignant = ([raggedness(2 * seed + label, bool(label)) for seed in range(80)] for label in (0, 1))
    assert 0.8 < np.greater.outer(malignant, benign).mean() < 0.97


@pytest.mark.filterwarnings("error")
@given(
    st.integers(0, 10**9), st.integers(16, 120), st.integers(16, 120), st.floats(0.05, 1), st.booleans(), st.booleans()
)
def test_any_size_has_its_lesion(seed, rows, columns, spacing, malignant, calcifications):
    options = {"malignant": malignant, "shape": (rows, columns), "spacing_mm": spacing}
    x_ray, echo = mammogram(seed, calcifications=calcifications, **options), ultrasound(seed, **options)
    assert (x_ray.pixels.dtype, echo.pixels.dtype) == (np.uint16, np.uint8)
    assert x_ray.pixels.max() < 4096
    for phantom in (x_ray, echo):
        assert phantom.pixels.shape == phantom.mask.shape == (rows, columns)
        assert phantom.mask.any()
