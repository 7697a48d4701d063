import numpy as np

from mammospark.imaging.breast import breast_mask

Y, X = np.mgrid[:500, :400] * 0.4
FROM_SKIN = 80 - np.hypot(X, Y - 100)


def test_the_breast_is_found_without_its_label_and_its_margin():
    pixels = np.where(FROM_SKIN > 0, 0.25 + FROM_SKIN / 200, 0.02).astype(np.float32)
    pixels[20:70, 300:380] = 1
    mask = breast_mask(pixels, 0.4, margin_mm=3)
    assert mask[(FROM_SKIN > 6) & (X > 6)].all()
    assert not mask[(FROM_SKIN < 1) | (X < 2)].any()


def test_a_crop_without_background_is_all_breast():
    assert breast_mask((0.4 + X / 500).astype(np.float32), 0.4).all()
