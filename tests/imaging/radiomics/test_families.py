"""What holds for all the IBSI families together."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from mammospark.imaging.features import glcm, gldzm, glrlm, glszm, histogram, morphology, ngldm, ngtdm, statistics
from mammospark.imaging.radiomics import matrices
from mammospark.imaging.radiomics.filters import IDENTITY
from mammospark.imaging.radiomics.regions import file_scale, region
from mammospark.records import Box, Greyscale, InputError, Patch

pytestmark = pytest.mark.filterwarnings("error")

TEXTURES = (histogram, glcm, glrlm, glszm, gldzm, ngtdm, ngldm)
ALL = (statistics, *TEXTURES, morphology)


def patch_of(stored, bits=8):
    span = 2**bits - 1
    return Patch(Greyscale((0, span), (0, 1))(stored), Box(0, 0, *stored.shape[::-1]), span=span)


def measured(patch, mask, families=ALL, **options):
    return {
        f"{family.__name__.rpartition('.')[2]}_{name}": value
        for family in families
        for name, value in family.measure(patch, mask, **options).items()
    }


def speckle(seed, levels=256):
    random = np.random.default_rng(seed)
    return random.integers(0, levels, (14, 17)), random.random((14, 17)) < 0.8


@given(st.integers(0, 10_000), st.sampled_from([np.fliplr, np.flipud, np.rot90, np.transpose]))
def test_mirroring_or_turning_a_lesion_changes_no_feature(seed, move):
    stored, mask = speckle(seed, levels=6)
    assert measured(patch_of(move(stored)), move(mask)) == pytest.approx(measured(patch_of(stored), mask), nan_ok=True)
    options = {"families": (statistics, *TEXTURES), "filters": ("log-1px", "laws-l5e5", "laws-s5s5-energy")}
    moved = measured(patch_of(move(stored)), move(mask), **options)
    assert moved == pytest.approx(measured(patch_of(stored), mask, **options))


def test_pixels_outside_the_mask_change_no_unfiltered_feature():
    stored, mask = speckle(0)
    assert measured(patch_of(np.where(mask, stored, 255 - stored)), mask) == measured(patch_of(stored), mask)


@pytest.mark.parametrize("bits", [8, 12, 16])
def test_a_picture_has_the_same_texture_at_any_bit_depth(bits):
    stored, mask = speckle(0, levels=16)
    shallow = measured(patch_of(stored, 4), mask, TEXTURES)
    assert measured(patch_of(stored * ((2**bits - 1) // 15), bits), mask, TEXTURES) == shallow
    # Four bits of a deep file, as in a faint lesion, are spread over the levels all the same.
    assert measured(patch_of(stored + 200, bits), mask, TEXTURES) == shallow
    assert shallow["histogram_entropy"] > 3.9


@pytest.mark.parametrize("bits", [4, 8, 10, 12, 14, 16])
def test_every_stored_value_comes_back_exactly(bits):
    stored = np.arange(2**bits)[np.newaxis]
    patch = patch_of(stored, bits)
    np.testing.assert_array_equal(file_scale(patch.pixels, patch.span), stored)


@given(st.integers(1, 65535), st.integers(2, 256))
def test_a_value_on_a_bins_edge_goes_into_the_upper_bin(spread, levels):
    stored = np.arange(spread + 1)[np.newaxis]
    image = region(patch_of(stored, 16), np.ones(stored.shape, bool)).image(IDENTITY)
    np.testing.assert_array_equal(image.discretised(levels, 0).grey, np.minimum(stored * levels // spread + 1, levels))
    np.testing.assert_array_equal(image.discretised(levels, 147).grey, stored // 147 + 1)


def test_a_flat_zone_of_a_million_pixels_overflows_nothing_and_needs_little_memory():
    stored, mask = np.full((1000, 1000), 65535, np.uint16), np.ones((1000, 1000), bool)
    patch = patch_of(stored, 16)
    measured(patch_of(stored[:3, :3], 16), mask[:3, :3])
    tracemalloc.start()
    values = measured(patch, mask)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert values["glszm_large_zone_emphasis"] == 1e12
    assert values["glszm_percentage"] == 1e-6
    assert values["statistics_energy"] == 65535**2 * 1e6
    assert values["ngldm_grey_level_non_uniformity"] == 1e6
    assert values["ngtdm_coarseness"] == 1e6
    assert values["morphology_mesh_area_px"] == 1e6 - 0.5
    assert peak < 64e6


def test_a_flat_lesion_stays_flat_through_every_filter():
    patch, mask = patch_of(np.full((21, 23), 77)), np.ones((21, 23), bool)
    filters = ("original", "log-1.3px", "wavelet-db2-hl2", "wavelet-coif1-ll1", "laws-l5l5-energy")
    values = measured(patch, mask, (statistics, histogram), filters=filters)
    assert {value for name, value in values.items() if name.endswith(("variance", "skewness", "entropy"))} == {0}


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=4), elements=st.integers(0, 3)), st.data())
def test_tiny_lesions_give_numbers_or_nan(stored, data):
    mask = data.draw(arrays(bool, stored.shape).filter(np.any))
    values = measured(patch_of(stored), mask) | measured(
        patch_of(stored), mask, TEXTURES, bin_width=2, filters=("log-2px", "wavelet-db2-hh4")
    )
    assert not np.isinf(list(values.values())).any()


def test_one_pixel_has_no_pairs_and_one_row_has_pairs_in_one_direction():
    assert np.isnan(list(measured(patch_of(np.array([[9]])), np.ones((1, 1), bool), (glcm, ngtdm)).values())).all()
    assert glcm.measure(patch_of(np.array([[0, 9, 0]])), np.ones((1, 3), bool), levels=2)["contrast"] == 1


def test_families_share_one_discretisation_and_one_search_for_zones(monkeypatch):
    searches, search = [], matrices.zones
    monkeypatch.setattr(matrices, "zones", lambda *arguments: searches.append(1) or search(*arguments))
    stored, mask = speckle(0)
    measured(patch_of(stored), mask, (glszm, gldzm), filters=("original", "log-1px"))
    assert len(searches) == 2


def test_a_changed_mask_is_measured_afresh_and_nothing_outlives_its_patch():
    stored, mask = speckle(0)
    patch = patch_of(stored)
    measured(patch, mask)
    mask[:5] = False
    assert statistics.measure(patch, mask)["mean"] == pytest.approx(stored[mask].mean())
    kept = weakref.ref(region(patch, mask))
    del patch
    gc.collect()
    assert kept() is None


def test_too_narrow_bins_and_an_empty_mask_are_explained():
    patch = patch_of(np.array([[0, 65535]]), 16)
    with pytest.raises(InputError, match=r"65536 grey levels.*raise bin_width"):
        glcm.measure(patch, np.ones((1, 2), bool), bin_width=1)
    with pytest.raises(InputError, match="mask is empty"):
        glcm.measure(patch, np.zeros((1, 2), bool))
