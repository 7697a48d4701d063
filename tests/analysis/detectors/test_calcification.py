from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import skops.io

from mammospark.analysis.detectors.calcification import applies, detect, fit, rank, sample
from mammospark.formats import tiles
from mammospark.imaging.phantoms import mammogram
from mammospark.records import Box, Frame, Greyscale, InputError, Mark, Spacing


def phantom(seed, pitch=0.1, bits=12, malignant=True):
    """A frame of 119 by 91 mm, and its cluster's box."""
    spacing = pitch if isinstance(pitch, Spacing) else Spacing(pitch, pitch)
    shape = round(119 / spacing.row_mm), round(91 / spacing.column_mm)
    made = mammogram(seed, malignant=malignant, calcifications=True, shape=shape, spacing_mm=spacing)
    pixels = np.round(made.pixels / 4095 * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)
    frame = Frame(pixels, Greyscale((0, 2**bits - 1), (0, 1)), "MG", spacing)
    return frame, None if made.mask is None else Box.around(made.mask)


def with_specks(frame, places, sigma=0.18):
    pitch = frame.spacing.row_mm
    y, x = np.indices(frame.shape, np.float32) * pitch
    added = sum(600 * np.exp(-((x - at.real) ** 2 + (y - at.imag) ** 2) / (2 * sigma**2)) for at in places)
    return replace(frame, pixels=(frame.pixels + added).astype(np.uint16))


def told(detections):
    return [(found.box, found.confidence, found.measures, found.mask.tolist()) for found in detections]


def clear(detections):
    return [found for found in detections if found.confidence > 0.3]


@pytest.mark.parametrize("seed", range(4))
def test_a_cluster_is_found_without_training_and_a_normal_breast_is_clear(seed):
    frame, box = phantom(seed, malignant=bool(seed % 2))
    (found,) = clear(detect(frame, None))
    assert box.contains(*found.box.centre)
    assert found.confidence > 0.8
    assert clear(detect(phantom(seed, malignant=None)[0], None)) == []


def test_a_cluster_is_counted_measured_and_outlined_and_pairs_are_passed_over():
    cluster = 30 + 55j + np.array([0, 4, 3j, 4 + 3j, 2 + 1.5j])
    (found,) = clear(detect(with_specks(phantom(0, malignant=None)[0], [*cluster, 20 + 80j, 22 + 80j]), None))
    assert found.measures["count"] == 5
    assert found.measures["extent_mm"] == pytest.approx(5, abs=0.2)
    assert found.measures["speck_width_mm"] == pytest.approx(2.355 * 0.18, abs=0.06)
    assert found.box.centre == pytest.approx((320, 565), abs=2)
    assert all(found.mask[round(10 * at.imag) - found.box.y, round(10 * at.real) - found.box.x] for at in cluster)
    assert found.mask.sum() / 100 == pytest.approx(found.measures["area_mm2"], rel=0.12)


def test_specks_in_the_air_are_no_cluster():
    frame = with_specks(phantom(0, malignant=None)[0], 80 + 6j + np.array([0, 3, 3j, 3 + 3j]))
    assert clear(detect(frame, None)) == []


@pytest.mark.parametrize("pitch", [0.07, 0.2, Spacing(0.1, 0.14)])
def test_mirroring_a_mammogram_mirrors_its_clusters(pitch):
    frame, _ = phantom(1, pitch)
    mirrored = [
        replace(one, box=replace(one.box, x=frame.shape[1] - one.box.x - one.box.width), mask=one.mask[:, ::-1])
        for one in detect(replace(frame, pixels=frame.pixels[:, ::-1]), None)
    ]
    assert mirrored
    assert told(mirrored) == told(detect(frame, None))


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_pixel_size_and_bit_depth_change_no_finding(seed):
    results = []
    for pitch, bits in [(0.05, 12), (0.07, 12), (0.1, 8), (0.1, 12), (0.1, 16)]:
        best, *others = detect(phantom(seed, pitch, bits, bool(seed % 2))[0], None)
        assert all(other.confidence < 0.05 for other in others)
        results.append([*(np.add(best.box.centre, 0.5) * pitch), best.confidence])
    x, y, confidence = np.ptp(results, axis=0)
    assert np.hypot(x, y) < 1
    assert confidence < 0.05


@pytest.mark.parametrize("tile_size", [100, 256])
def test_stored_tiles_give_what_the_whole_array_gives(tmp_path, tile_size):
    frame, _ = phantom(1, 0.07)
    writer = tiles.TileWriter(tmp_path)
    name, group = writer.write(pa.Table.from_pylist([tiles.tile_frame(frame.pixels, tile_size)], tiles.SCHEMA))
    writer.close()
    stored = replace(frame, pixels=tiles.TiledPixels(tmp_path / name, group, frame.shape))
    assert told(detect(stored, None)) == told(detect(frame, None)) != []


@pytest.mark.parametrize(("spacing", "reason"), [(Spacing(0.29, 0.17), "too coarse"), (None, "pixel spacing")])
def test_a_frame_that_cannot_show_calcifications_is_refused_and_teaches_nothing(spacing, reason):
    fine, box = phantom(1, 0.2)
    frame = replace(fine, spacing=spacing)
    assert applies(fine) is None
    assert reason in applies(frame)
    with pytest.raises(InputError, match=reason):
        detect(frame, None)
    with pytest.raises(InputError, match="no marked cluster"):
        fit([sample(frame, [Mark(box, lesion_type="calcification")])])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (300, 300)])
@pytest.mark.parametrize("noise", [0, 20])
def test_blank_and_tiny_frames_have_no_clusters(shape, noise):
    pixels = np.random.default_rng(0).normal(2000, noise, shape).astype(np.uint16)
    assert clear(detect(Frame(pixels, Greyscale((0, 4095), (0, 1)), "MG", Spacing(0.1, 0.1)), None)) == []


def test_only_a_mark_of_calcifications_teaches():
    frame, box = phantom(1, 0.2)
    with pytest.raises(InputError, match="no marked cluster"):
        fit([sample(frame, [Mark(box, lesion_type="mass")]), sample(frame, [])])


def test_labels_teach_what_the_fixed_score_cannot_know():
    """Here only fine specks are marked, and coarse ones, which the fixed score prefers, are not."""
    ring = np.exp(2j * np.pi * np.arange(5) / 5) * 2.5
    mark = Mark(Box(125, 200, 50, 50), lesion_type="calcification")

    def breast(seed):
        fine = with_specks(phantom(seed, 0.2, malignant=None)[0], 30 + 45j + ring, 0.17)
        return with_specks(fine, 30 + 75j + np.append(ring, 0), 0.3)

    fitted = skops.io.loads(
        skops.io.dumps(fit([sample(breast(seed), [mark]) for seed in range(8)] * 3)),
        trusted=["mammospark.learning.correction.Correction"],
    )
    frames = [breast(seed) for seed in range(20, 24)]
    before, after = (
        sum(mark.box.contains(*detect(frame, model)[0].box.centre) for frame in frames) for model in (None, fitted)
    )
    assert before == 0
    assert after >= 3
    assert told(rank(sample(frames[0], [mark]), fitted)) == told(detect(frames[0], fitted))


def test_a_negative_picture_has_the_same_cluster():
    frame, box = phantom(1)
    (found,) = clear(detect(replace(frame, pixels=4095 - frame.pixels), None))
    assert box.contains(*found.box.centre)
