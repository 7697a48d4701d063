import csv

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mammospark.formats.images import read_image, read_mask
from mammospark.imaging import phantoms
from mammospark.imaging.scan_area import scan_area, within
from mammospark.records import Box, Frame, Greyscale


def kept(frame):
    return within(scan_area(frame), frame.shape, Box(0, 0, *frame.shape[::-1]), frame.shape)


def lettering(shape, corners, scale):
    ink = np.zeros(shape, np.uint8)
    for corner in corners:
        cv2.putText(ink, "DOE^JANE 1961", corner, cv2.FONT_HERSHEY_SIMPLEX, scale, 255, max(round(2 * scale), 1))
    return ink


def opened(path, modality):
    image = read_image(path.read_bytes())
    return Frame(next(image.frames), image.header.greyscale, modality)


@settings(max_examples=10)
@given(
    seed=st.integers(0, 99),
    banner=st.sampled_from([0, 20, 90, 235]),
    scale=st.floats(0.4, 0.9),
    quality=st.sampled_from([None, 90, 70]),
)
def test_an_ultrasound_screen_keeps_its_tissue_and_loses_its_lettering(seed, banner, scale, quality):
    phantom = phantoms.ultrasound(seed, malignant=bool(seed % 2))
    screen, scan = np.zeros((600, 900), np.uint8), Box(300, 90, 448, 400)
    screen[: scan.y] = banner  # it touches the scan
    screen[scan.slices] = phantom.pixels
    beside = [(8, 130 + round(30 * scale) * line) for line in range(8)]
    ink = lettering(screen.shape, [(310, 30), (310, 70), (520, 70), (400, 540), *beside], scale)
    colour = np.where((np.arange(600) < scan.y) & (banner > 128), 0, 255)[:, None]
    screen = np.round(screen + ink / 255 * (colour - screen)).astype(np.uint8)
    if quality:
        screen = cv2.imdecode(cv2.imencode(".jpg", screen, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)

    area = kept(Frame(screen, Greyscale((0, 255), (0, 1)), "US"))
    assert not area[ink > 0].any()
    assert area[scan.slices][phantom.mask].all() and area[scan.slices].mean() > 0.95


def test_speckle_that_is_clipped_at_white_is_tissue():
    phantom = phantoms.ultrasound(1, malignant=True)
    glaring = Greyscale((0, float(np.quantile(phantom.pixels, 0.7))), (0, 1))
    assert kept(Frame(phantom.pixels, glaring, "US"))[phantom.mask].all()


@pytest.mark.parametrize(
    ("side", "negative", "spaced"), [("L", False, True), ("R", False, False), ("R", True, True), ("L", True, False)]
)
def test_a_mammogram_keeps_its_breast_and_loses_its_label(side, negative, spaced):
    phantom = phantoms.mammogram(3, malignant=True, view="MLO")
    breast = np.pad(phantom.pixels, ((0, 0), (0, 200)))
    ink = lettering(breast.shape, [(400, 45), (400, 70)], 0.7) > 0
    film = np.where(ink, 4095, breast)
    film[430:490, 440:580], ink[430:490, 440:580] = 3000, True  # a sticker
    turn = (slice(None), slice(None, None, -1 if side == "R" else 1))
    greyscale = Greyscale((0, 4095), (1, 0) if negative else (0, 1))

    area = kept(Frame(film[turn].astype(np.uint16), greyscale, "MG", phantom.spacing if spaced else None))[turn]
    assert not area[ink].any()
    # Lettering along the top passes for the film's edge, and takes a strip with it.
    assert area[50:][breast[50:] > 200].mean() > 0.995


@pytest.mark.parametrize("modality", ["MG", "US", None])
def test_a_page_of_text_has_no_scan_area(modality):
    page = lettering((600, 600), [(x, y) for x in (10, 200, 390) for y in range(30, 600, 40)], 0.7)
    assert not kept(Frame(page, Greyscale((0, 255), (0, 1)), modality)).any()


@pytest.mark.parametrize("modality", ["MG", "US"])
def test_a_scanned_form_has_no_scan_area(modality):
    ink = lettering((700, 560), [(60, 100), (60, 150)], 1)
    paper = np.clip(235 - 0.8 * ink + np.random.default_rng(0).normal(0, 5, ink.shape), 0, 255).astype(np.uint8)
    assert not kept(Frame(np.pad(paper, 50), Greyscale((0, 255), (0, 1)), modality)).any()


@pytest.mark.parametrize(
    ("name", "banner_rows", "tissue"),
    [
        ("US1_UNCR", 100, (220, 320)),
        ("US1_J2KI", 100, (220, 320)),
        ("OBXXXX1A", 58, (90, 460)),
        ("gdcm-US-ALOKA-16", 24, (250, 450)),
        ("JPGLosslessP14SV1_1s_1f_8b", 140, (450, 600)),
    ],
)
def test_real_scanners_lose_their_banners(real_data, name, banner_rows, tissue):
    area = kept(opened(real_data / "dicom" / f"{name}.dcm", "US"))
    assert not area[:banner_rows].any() and area[tissue]


def test_real_lesions_lie_in_the_scan_area(real_data):
    with (real_data / "bus-bra" / "manifest.csv").open() as file:
        rows = list(csv.DictReader(file))[::40]
    for row in rows:
        area = kept(opened(real_data / "bus-bra" / row["image"], "US"))
        assert area[read_mask((real_data / "bus-bra" / row["mask"]).read_bytes())].mean() > 0.99
