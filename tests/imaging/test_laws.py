import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from benchmarks.speed.plain import laws_energy, laws_mask
from mammospark.imaging import laws


def noise(shape, seed=0):
    return np.random.default_rng(seed).random(shape)


def test_the_seven_tap_kernels_are_three_tap_kernels_convolved():
    parts = {"L7": "LLL", "E7": "LLE", "S7": "LLS", "W7": "LES", "R7": "LSS", "O7": "SSS"}
    for name, letters in parts.items():
        a, b, c = (laws.kernel(letter + "3") for letter in letters)
        product = np.convolve(np.convolve(a, b), c)
        assert np.array_equal(product, laws.kernel(name)) or np.array_equal(-product, laws.kernel(name))
    assert len(laws.filter_names(7)) == 21


@given(st.sampled_from(laws.filter_names(5) + laws.filter_names(7)), st.integers(4, 30), st.integers(4, 30))
def test_an_energy_map_equals_the_one_from_full_convolutions(name, rows, columns):
    pixels = noise((rows, columns))
    np.testing.assert_allclose(laws.response(pixels, name), ndimage.convolve(pixels, laws_mask(name)), atol=1e-9)
    np.testing.assert_allclose(laws.energy_map(pixels, name), laws_energy(pixels, name), rtol=1e-9)


@pytest.mark.parametrize("name", ["L5S5", "L5E5", "E5L5", "E5W5", "E5E5"])
def test_rotation_invariance_is_the_greatest_response_of_four_quarter_turns(name):
    pixels = noise((20, 24))
    expected = np.max([ndimage.convolve(pixels, np.rot90(laws_mask(name), turns)) for turns in range(4)], axis=0)
    np.testing.assert_allclose(laws.response(pixels, name, rotation_invariant=True), expected, atol=1e-9)


def test_the_ibsi_reference_maps_are_reproduced(real_data):
    nibabel = pytest.importorskip("nibabel")

    def slices(name):
        return nibabel.load(real_data / "ibsi" / f"ibsi2_{name}.nii.gz").get_fdata().T

    phantom = slices("checkerboard")
    plain = [laws.response(each, "L5S5", unit_length=True) for each in phantom]
    invariant = [laws.response(each, "L5S5", unit_length=True, rotation_invariant=True) for each in phantom]
    np.testing.assert_allclose(plain, slices("laws_3_c_1"), atol=1e-3)
    np.testing.assert_allclose(invariant, slices("laws_3_c_2"), atol=1e-3)
    np.testing.assert_allclose([laws.energy(each) for each in invariant], slices("laws_3_c_3"), atol=1e-3)
