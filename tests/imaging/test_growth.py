import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.segmentation import flood

from mammospark.imaging.growth import Stop, filled, grow, seeds

Y, X = np.mgrid[:60, :100]
ALL = np.ones(X.shape, bool)


def cone(column, height, slope=0.02):
    return np.maximum(height - slope * np.hypot(X - column, Y - 30), 0).astype(np.float32)


def grown(pixels, seed=(30, 30), taken=~ALL, **options):
    region = grow(pixels, seed, ALL, taken, **{"contrast": 0.5, "rise": 0.05, "least": 20, "most": 6000} | options)
    mask = np.zeros(pixels.shape, bool)
    mask[region.box.slices] = region.mask
    return mask, region.stop


def test_growth_stops_at_the_contrast_limit():
    mask, stop = grown(cone(30, 0.9), contrast=0.21)
    assert stop == Stop.CONTRAST
    np.testing.assert_array_equal(mask, np.hypot(X - 30, Y - 30) <= 10.5)


def test_growth_stops_in_the_valley_before_an_adjacent_region():
    mask, stop = grown(np.maximum(cone(30, 0.9), cone(60, 0.9)))
    assert stop == Stop.ADJACENT_REGION
    assert mask[np.hypot(X - 30, Y - 30) < 15].all()
    assert not mask[:, 46:].any()


def test_growth_stops_on_touching_a_previous_region():
    mask, stop = grown(cone(30, 0.9), taken=X >= 38)
    assert stop == Stop.PREVIOUS_REGION
    assert np.hypot(X - 30, Y - 30)[mask].max() <= 8
    assert mask[30, 37]


def test_a_speck_of_noise_never_reaches_the_least_size():
    mask, stop = grown(cone(30, 0.9, slope=0.3))
    assert (stop, mask.sum()) == (Stop.SPECKLE, 9)


def test_flat_tissue_is_entered_evenly_up_to_the_largest_size():
    mask, stop = grown(np.ones(X.shape, np.float32), most=61)
    assert stop == Stop.ROOM
    np.testing.assert_array_equal(mask, abs(X - 30) + abs(Y - 30) <= 5)


@given(st.integers(0, 1000), st.floats(0.01, 0.3))
def test_with_the_contrast_limit_alone_it_is_scikit_images_flood_fill(seed, contrast):
    pixels = ndimage.gaussian_filter(np.random.default_rng(seed).random(X.shape), 1).astype(np.float32)
    peak = np.unravel_index(pixels.argmax(), X.shape)
    mask, _ = grown(pixels, peak, contrast=contrast, rise=9.0)
    np.testing.assert_array_equal(mask, flood((pixels.max() - pixels).astype(float) <= contrast, peak, connectivity=1))
    np.testing.assert_array_equal(filled(mask), ndimage.binary_fill_holes(mask))


def test_each_tissue_gets_its_own_seed_though_another_has_stronger_peaks():
    pixels = np.repeat(np.float32([0.15, 0.5, 0.8]), 60)[None].repeat(60, axis=0)
    for place, height in {(20, 30): 0.15, (40, 30): 0.1, (30, 90): 0.05, (30, 150): 0.04}.items():
        pixels[place] += height
    breast = np.ones(pixels.shape, bool)
    breast[:, 50:70] = breast[:, 110:130] = False
    assert seeds(pixels, breast, reach=9, per_tissue=1) == [(30, 150), (30, 90), (20, 30)]
