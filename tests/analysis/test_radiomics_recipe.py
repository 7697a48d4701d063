import numpy as np
import pytest

from mammospark.analysis.measuring import measure
from mammospark.analysis.recipe import load_recipe, parse_recipe
from mammospark.records import Box, Frame, Greyscale, InputError, Mark, Spacing


def test_a_mask_is_measured_on_the_files_own_grid_and_scale_without_a_modality():
    pixels = np.random.default_rng(0).integers(0, 4096, (260, 240)).astype(np.uint16)
    box = Box(20, 30, 200, 180)
    mask = np.hypot(*(np.indices((180, 200)) - 95)) < 80
    frame = Frame(pixels, Greyscale((0, 4095), (0, 1)), spacing=Spacing(0.3, 0.1))
    (finding,) = measure(frame, [Mark(box, mask)], load_recipe("radiomics"))

    inside = pixels[box.slices][mask].astype(np.int64)
    assert finding.features["statistics_energy"] == (inside**2).sum()
    assert finding.features["statistics_median"] == np.median(inside)
    assert finding.features["morphology_counted_area_mm"] == pytest.approx(mask.sum() * 0.03)
    assert {"glcm_log_2px_contrast", "glszm_wavelet_haar_hh1_entropy", "ngtdm_laws_l5e5_strength"} < {*finding.features}
    assert np.isfinite(list(finding.features.values())).all()


def test_a_box_alone_is_outlined_first():
    y, x = np.indices((120, 120))
    disc = np.hypot(y - 60, x - 60) < 20
    pixels = (150 - 100 * disc + np.random.default_rng(0).normal(0, 5, disc.shape)).astype(np.uint8)
    frame = Frame(pixels, Greyscale((0, 255), (0, 1)), "US")
    (finding,) = measure(frame, [Mark(Box.around(disc).grown(3, 3))], load_recipe("radiomics"))
    assert finding.features["morphology_counted_area_px"] == pytest.approx(disc.sum(), rel=0.15)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ('filters = ["wavelet-db9-hh1"]', "no filter called 'wavelet-db9-hh1'"),
        ("filters = []", "filters"),
        ("levels = 65536", "levels"),
        ("distance = 0", "distance"),
    ],
)
def test_a_bad_option_is_refused_before_any_image_is_read(option, message):
    with pytest.raises(InputError, match=message):
        parse_recipe(f'extends = "radiomics"\nfeatures = [{{ method = "glcm", {option} }}]')
