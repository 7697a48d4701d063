import numpy as np
import pytest
from scipy import ndimage

from mammospark.imaging.calcifications.spots import find_spots, rings

CENTRE = 15 + 15j
ALL = np.ones((1, 1), bool)


def spots_of(draw, pitch=0.1, noise=0.001):
    y, x = np.mgrid[0:30:pitch, 0:30:pitch]
    grey = 0.5 + draw(x + 1j * y - CENTRE) + np.random.default_rng(0).normal(0, noise / pitch, x.shape)
    return find_spots(grey.astype(np.float32), pitch, ALL)


def speck(offsets, height=0.15, sigma=0.17):
    return height * np.exp(-(np.abs(offsets) ** 2) / (2 * sigma**2))


def test_rings_are_scipys_linear_interpolation():
    grey = ndimage.gaussian_filter(np.random.default_rng(0).random((30, 40)), 1).astype(np.float32)
    points = 31 + 2j + 3.3 * np.exp(2j * np.pi * np.arange(8) / 8)
    expected = ndimage.map_coordinates(grey, [points.imag, points.real], order=1, mode="nearest")
    assert rings(grey, np.array([31 + 2j]), np.array([3.3]), 8)[0, 0] == pytest.approx(expected, abs=0.003)


@pytest.mark.parametrize("pitch", [0.1, 0.2])
@pytest.mark.parametrize("sigma", [0.17, 0.25])
def test_a_calcification_is_placed_and_measured(pitch, sigma):
    spots = spots_of(lambda at: speck(at, sigma=sigma), pitch)
    (best,) = np.flatnonzero(spots.odds > 50)
    assert spots.places[best] == pytest.approx(CENTRE, abs=0.11)
    assert spots.width_mm[best] == pytest.approx(2.355 * sigma, rel=0.2)
    assert spots.contrast[best] == pytest.approx(0.15 * sigma**2 / (sigma**2 + 0.11**2), rel=0.15)


@pytest.mark.parametrize("angle", [0, 0.2, 0.8, 1.3])
@pytest.mark.parametrize(
    "across",
    [lambda d: speck(d, 0.08), lambda d: 0.1 * np.tanh(d / 0.2), lambda d: speck(d, 0.3, 0.06)],
    ids=["fibre", "edge", "scratch"],
)
def test_lines_and_edges_hold_no_calcifications(across, angle):
    spots = spots_of(lambda at: across((at * np.exp(1j * angle)).real))
    inner = np.abs(spots.places - CENTRE) < 12
    assert spots.odds[inner].max(initial=0) < 50


def test_a_speck_counts_for_less_on_a_vessel():
    alone, on_vessel = (spots_of(lambda at, h=h: speck(at) + speck(at.real, h, 0.4)) for h in (0, 0.1))
    assert on_vessel.vessel[0] > 0.9 > 0.1 > alone.vessel[0]
    assert on_vessel.odds.max() < alone.odds.max() / 10


@pytest.mark.parametrize("pitch", [0.1, 0.2])
def test_one_bright_pixel_is_dust(pitch):
    spots = spots_of(lambda at: 0.4 * (np.abs(at) < 0.01), pitch)
    assert spots.places[0] == pytest.approx(CENTRE)
    assert spots.dust[0] == 1
    assert spots.odds[0] < 20


def test_a_coarse_calcification_is_one_spot_at_most():
    assert np.count_nonzero(spots_of(lambda at: 0.15 - 0.15 * np.tanh((np.abs(at) - 0.9) / 0.1)).odds > 50) <= 1


def test_gain_changes_no_strength():
    dim, bright = (spots_of(lambda at, g=gain: g * speck(at), noise=0.001 * gain) for gain in (0.5, 2))
    assert dim.strength[:5] == pytest.approx(bright.strength[:5], rel=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (2, 50), (80, 80)])
@pytest.mark.parametrize("level", [0, 0.5])
def test_a_flat_picture_has_no_spots(shape, level):
    assert len(find_spots(np.full(shape, level, np.float32), 0.1, ALL).places) == 0
