import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import pdist
from skimage.measure import find_contours

from mammospark.imaging.features import morphology
from mammospark.records import Box, Patch, Spacing

masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9), fill=st.nothing()).filter(np.any)


@given(masks, st.sampled_from([(1.0, 1.0), (0.29, 0.17)]))
def test_sizes_are_those_of_scikit_images_contours(mask, pitch):
    pixels = np.random.default_rng(0).integers(1, 256, mask.shape)
    values = morphology.measure(Patch((pixels / 255).astype(np.float32), Box.around(mask), None, Spacing(*pitch)), mask)

    contours = [contour * pitch for contour in find_contours(np.pad(mask, 1), 0.5)]
    area = abs(sum(c[:-1, 0] @ c[1:, 1] - c[:-1, 1] @ c[1:, 0] for c in contours)) / 2
    perimeter = sum(np.hypot(*np.diff(c, axis=0).T).sum() for c in contours)
    corners, centres = np.vstack(contours), np.argwhere(mask) * pitch
    minor, major = 4 * np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(centres.T, bias=True))))
    shift = np.multiply(ndimage.center_of_mass(pixels * mask), pitch) - centres.mean(axis=0)
    expected = {
        "mesh_area_mm": area,
        "counted_area_mm": mask.sum() * np.prod(pitch),
        "counted_area_px": mask.sum(),
        "perimeter_mm": perimeter,
        "perimeter_to_area_mm": perimeter / area,
        "maximum_diameter_mm": pdist(corners).max(),
        "major_axis_length_mm": major,
        "minor_axis_length_mm": minor,
        "centre_of_mass_shift_mm": np.hypot(*shift),
        "integrated_intensity_mm": pixels[mask].mean() * area,
        "compactness": 4 * np.pi * area / perimeter**2,
        "box_density": area / np.ptp(corners, axis=0).prod(),
        "hull_density": area / ConvexHull(corners).volume,
        "hull_perimeter_ratio": perimeter / ConvexHull(corners).area,
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=1e-6)


def test_a_disc_on_oblong_pixels_is_round_only_when_the_spacing_is_known():
    y, x = np.indices((101, 201))
    mask = np.hypot((y - 50) * 0.2, (x - 100) * 0.1) < 9
    known, unknown = (
        morphology.measure(Patch(np.ones(mask.shape, np.float32), Box.around(mask), spacing=spacing), mask)
        for spacing in (Spacing(0.2, 0.1), None)
    )
    assert (known["elongation"], unknown["elongation"]) == pytest.approx((1, 0.5), abs=0.01)
    assert (known["maximum_diameter_mm"], known["ellipse_density"]) == pytest.approx((18, 1), rel=0.02)
    assert 0.9 < known["sphericity"] < 1
    assert known["asphericity"] + 1 == pytest.approx(known["spherical_disproportion"])
    assert known["spherical_disproportion"] * known["sphericity"] == pytest.approx(1)
    assert [name for name in unknown if np.isnan(unknown[name])] == [name for name in known if name.endswith("_mm")]
