"""The standard recipe from pixels to a score, on phantoms."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammospark.analysis.measuring import Measurer, measure
from mammospark.analysis.recipe import load_recipe
from mammospark.imaging import phantoms
from mammospark.imaging.outlines import dynamic_programming
from mammospark.imaging.patches import cut
from mammospark.learning.classifiers import svm
from mammospark.learning.diagnosis import Scaler
from mammospark.records import Box, Frame, Greyscale, Mark, Patch, Spacing

RECIPE = load_recipe("standard")
SEEDS = range(44)


@cache
def case(modality, seed):
    draw, white = (phantoms.mammogram, 4095) if modality == "MG" else (phantoms.ultrasound, 255)
    phantom = draw(seed, malignant=seed % 2 == 1)
    frame = Frame(phantom.pixels / np.float32(white), Greyscale((0, 1), (0, 1)), modality, phantom.spacing)
    return frame, Box.around(phantom.mask), phantom.mask


def features(marked):
    return pd.DataFrame([measure(frame, [Mark(box)], RECIPE)[0].features for frame, box in marked])


@cache
def scorer(modality):
    training = features(case(modality, seed)[:2] for seed in SEEDS[:32])
    scaler = Scaler.fit(training)
    model = svm.classifier().fit(scaler(training), np.array(SEEDS[:32]) % 2)

    def score(change):
        return model.decision_function(scaler(features(change(*case(modality, seed)[:2]) for seed in SEEDS[32:])))

    return score, score(lambda frame, box: (frame, box))


def gain(frame, box):
    return replace(frame, pixels=0.6 * frame.pixels), box


def gamma(frame, box):
    return replace(frame, pixels=frame.pixels**1.4), box


def mirror(frame, box):
    return replace(frame, pixels=frame.pixels[:, ::-1]), replace(box, x=frame.shape[1] - box.x - box.width)


def zoom(frame, box):
    spacing = Spacing(frame.spacing.row_mm / 2, frame.spacing.column_mm / 2)
    pixels = cv2.resize(frame.pixels, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    return replace(frame, pixels=pixels, spacing=spacing), Box(2 * box.x, 2 * box.y, 2 * box.width, 2 * box.height)


def crop(frame, box):
    kept = box.grown(*[max(box.width, box.height) * 6 // 10] * 2).clipped(frame.shape)
    return replace(frame, pixels=frame.pixels[kept.slices]), box.moved(-kept.x, -kept.y)


def loosen(frame, box):
    return frame, box.grown(box.width // 10, box.height // 12).clipped(frame.shape)


def annotate(frame, box):
    pixels, (x, y) = frame.pixels.copy(), map(round, box.centre)
    for point in (box.x, y), (box.x + box.width, y), (x, box.y), (x, box.y + box.height):
        cv2.drawMarker(pixels, point, 1.0, cv2.MARKER_CROSS, 9)
    text = cv2.putText(np.zeros(frame.shape, np.uint8), "LT 10:00", (box.x, box.y + box.height + 24), 0, 0.4, 255)
    return replace(frame, pixels=pixels + (1 - pixels) * (text / np.float32(255))), box


@pytest.mark.parametrize("modality", ["MG", "US"])
def test_unseen_malignant_phantoms_score_above_benign_ones(modality):
    _, scores = scorer(modality)
    assert np.mean(scores[1::2, None] > scores[::2]) > 0.8


@pytest.mark.parametrize(
    ("change", "tolerance"), [(gain, 0.01), (gamma, 0.05), (mirror, 0.02), (zoom, 0.15), (crop, 0.05), (loosen, 0.15)]
)
@pytest.mark.parametrize("modality", ["MG", "US"])
def test_a_score_holds_when_only_the_picture_changes(modality, change, tolerance):
    """Scores run from about -1 for benign to 1 for malignant."""
    score, scores = scorer(modality)
    assert np.abs(score(change) - scores).mean() < tolerance


def test_calipers_and_text_do_not_move_a_score():
    score, scores = scorer("US")
    assert np.abs(score(annotate) - scores).mean() < 0.05


@pytest.mark.parametrize("looseness", [0.0, 0.15])
@pytest.mark.parametrize("modality", ["MG", "US"])
def test_the_untrained_outline_finds_a_phantom_from_a_tight_or_a_loose_box(modality, looseness):
    overlaps = []
    for seed in SEEDS[:12]:
        frame, box, mask = case(modality, seed)
        box = box.grown(round(looseness * box.width), round(looseness * box.height)).clipped(frame.shape)
        piece = cut(frame, Mark(box, mask[box.slices]))
        drawn = dynamic_programming.outline(piece.patch)
        overlaps.append(2 * (drawn & piece.mask).sum() / (drawn.sum() + piece.mask.sum()))
    assert np.mean(overlaps) > 0.85


@pytest.mark.filterwarnings("error")
@given(
    st.tuples(st.integers(1, 30), st.integers(1, 30)),
    st.sampled_from(["black", "white", "noise"]),
    st.sampled_from(["drawn", "whole", "pixel", "specks"]),
    st.sampled_from(["MG", "US"]),
    st.integers(0, 99),
)
def test_a_degenerate_lesion_gives_numbers_or_nan(shape, content, kind, modality, seed):
    random = np.random.default_rng(seed)
    pixels = {"black": np.zeros(shape), "white": np.ones(shape), "noise": random.random(shape)}[content]
    y, x = (int(random.integers(side)) for side in shape)
    box = Box(x, y, shape[1] - x, shape[0] - y)
    patch = RECIPE.enhance[0](Patch(pixels.astype(np.float32), box, modality, Spacing(0.1, 0.1)))
    measurer = Measurer(RECIPE)
    mask = measurer.draw(patch) if kind == "drawn" else random.random(shape) < {"whole": 1, "specks": 0.02}.get(kind, 0)
    mask[y, x] = True
    assert not np.isinf([value for family in RECIPE.features for value in family(patch, mask).values()]).any()
