"""Masses in a whole mammogram: places where slopes converge, ranked by a network that learns from marks."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from mammospark.imaging.anatomy import Breast, survey
from mammospark.imaging.masses.appearance import appearance
from mammospark.imaging.masses.candidates import CANDIDATES, candidates, groups
from mammospark.imaging.masses.rims import Rims
from mammospark.learning.ranker import Ranker
from mammospark.records import Box, Detection, Frame, Grey, InputError, Mark

VERSION = 1
LESION_TYPE = "mass"
LEARNS_FROM = ("mass", "distortion", "asymmetry")
NEEDS_TRAINING = True

MOST = 6
LEAST_CONFIDENCE = 0.01
LEAST_EXAMPLES = 5
LESION, OTHER, NEITHER = 1, 0, -1

Rerank = Annotated[int, Ge(0), Le(CANDIDATES)]
Sample = NDArray[np.void]


@dataclass(frozen=True, eq=False)
class Fitted:
    ranker: Ranker
    growth: Grey
    """From a candidate's standardised features, and 1, to the logarithms by which its box widens and heightens."""
    reranker: Pipeline | None = None
    """From features and embedding to log odds. It is linear: there are more columns than masses to learn from."""


def detect(frame: Frame, fitted: Fitted | None, *, rerank: Rerank = 0, weights: Path | None = None) -> list[Detection]:
    """At most `MOST` masses, likeliest first. The encoder in `weights` takes a second look at `rerank` candidates."""
    if fitted is None:
        raise InputError("the mass detector has not been trained: train on mammograms whose masses are marked")
    return rank(sample(frame, [], rerank=rerank, weights=weights), fitted)


def sample(frame: Frame, marks: list[Mark], *, rerank: Rerank = 0, weights: Path | None = None) -> Sample:
    """One record for each candidate. Only `label` and `growth` depend on the marks."""
    if rerank and weights is None:
        raise InputError("the mass detector's rerank needs the encoder: add it to the features, or set rerank = 0")
    breast = survey(frame)
    found = candidates(breast)
    if found is None:
        return _records(label=np.zeros(0, np.int8))
    bounds = found.rims.bounds()
    features = np.stack(list(found.features.values()), axis=1).astype(np.float32)
    encoded, embedding = np.zeros(len(bounds), bool), np.zeros((len(bounds), 0), np.float16)
    if rerank and weights is not None:
        chosen = [group[0] for group in islice(groups(bounds, found.promise), rerank)]
        seen = appearance(frame, breast, Rims(found.rims.centres[chosen], found.rims.radii[chosen]), weights)
        embedding = np.zeros((len(bounds), seen.shape[1]), np.float16)
        encoded[chosen], embedding[chosen] = True, seen
    label, growth = _taught(bounds, marks, breast)
    rows, columns = breast.frame_shape
    scale = np.array([columns, rows]) / breast.mask.shape[::-1] / breast.pixel_mm
    return _records(
        bounds=bounds,
        features=features,
        encoded=encoded,
        embedding=embedding,
        label=label,
        growth=growth,
        pixels_per_mm=np.tile(scale, (len(bounds), 1)),
        frame_shape=np.tile(breast.frame_shape, (len(bounds), 1)),
        mirrored=np.full(len(bounds), breast.mirrored),
    )


def fit(samples: list[Sample]) -> Fitted:
    samples = [one for one in samples if len(one)]
    labels = np.concatenate([one["label"] for one in samples] or [np.zeros(0)])
    _require_examples(labels)
    features = np.concatenate([_in_context(one) for one in samples])
    ranker = Ranker.fit(features[labels != NEITHER], labels[labels != NEITHER] == LESION)
    growth = np.concatenate([one["growth"] for one in samples])[labels == LESION]
    slopes = _ridge(ranker.standardised(features[labels == LESION]), growth)
    encoded = np.concatenate([one["encoded"] for one in samples])
    if not encoded.any():
        return Fitted(ranker, slopes)
    labels = labels[encoded]
    _require_examples(labels)
    both = np.c_[features[encoded], np.concatenate([one["embedding"][one["encoded"]] for one in samples])]
    reranker = make_pipeline(StandardScaler(), LogisticRegression(C=0.003, tol=1e-3, max_iter=300))
    return Fitted(ranker, slopes, reranker.fit(both[labels != NEITHER], labels[labels != NEITHER] == LESION))


def rank(sample: Sample, fitted: Fitted) -> list[Detection]:
    """What `detect` gives on the frame that this sample was taken from."""
    if not len(sample):
        return []
    features = _in_context(sample)
    odds = fitted.ranker(features)
    bounds, encoded = sample["bounds"], sample["encoded"]
    if fitted.reranker is not None and encoded.any():
        second_look = fitted.reranker.decision_function(np.c_[features, sample["embedding"]][encoded])
        odds[encoded] = (odds[encoded] + second_look) / 2
    growth = np.clip(fitted.ranker.standardised(features) @ fitted.growth[:-1] + fitted.growth[-1], -0.5, 1.3)
    centres, halves = (bounds[:, 2:] + bounds[:, :2]) / 2, (bounds[:, 2:] - bounds[:, :2]) / 2 * np.exp(growth)
    detections = []
    for group in islice(groups(bounds, odds), MOST):
        confidence = float(expit(odds[group[0]]))
        if confidence >= LEAST_CONFIDENCE:
            # A mean, so that the box does not jump when two candidates on one mass change places.
            shares = np.exp(odds[group] - odds[group[0]])
            centre, half = (np.average(part[group], axis=0, weights=shares) for part in (centres, halves))
            detections.append(Detection(_box(centre, half, sample[0]), "mass", confidence))
    return detections


def _records(**columns: NDArray[Any]) -> Sample:
    records = np.zeros(len(columns["label"]), [(name, part.dtype, part.shape[1:]) for name, part in columns.items()])
    for name, part in columns.items():
        records[name] = part
    return records


def _taught(bounds: Grey, marks: list[Mark], breast: Breast) -> tuple[NDArray[np.int8], Grey]:
    """A mark's lesion is the candidate in it that fits it best. Others there show a part, and teach nothing."""
    label, growth = np.full(len(bounds), OTHER, np.int8), np.zeros((len(bounds), 2), np.float32)
    first, last = bounds[:, :2], bounds[:, 2:]
    centres, sides = (first + last) / 2, last - first
    for mark in marks:
        box = breast.from_frame(mark.box)
        corner, size = np.array([[box.x, box.y], [box.width, box.height]]) * breast.pixel_mm
        inside = ((centres >= corner) & (centres <= corner + size)).all(axis=1)
        label[inside & (label == OTHER)] = NEITHER
        if (mark.lesion_type or "mass") in LEARNS_FROM:
            shared = np.maximum(np.minimum(last, corner + size) - np.maximum(first, corner), 0).prod(axis=1)
            overlap = inside * shared / (sides.prod(axis=1) + size.prod() - shared)
            best = overlap >= max(0.7 * overlap.max(), 0.1)
            label[best], growth[best] = LESION, np.log(size / sides[best])
    return label, growth


def _require_examples(labels: NDArray[np.int8]) -> None:
    lesions, others = (np.count_nonzero(labels == label) for label in (LESION, OTHER))
    if min(lesions, others) < LEAST_EXAMPLES:
        raise InputError(
            f"the mass detector found {lesions} candidates on marked masses and {others} elsewhere, and needs "
            f"{LEAST_EXAMPLES} of each: train on more whole mammograms with marks"
        )


def _in_context(sample: Sample) -> Grey:
    """Each feature, and its distance from the breast's median candidate.

    The median is normal tissue with or without a mass. The best candidate is not, so nothing is compared with it.
    """
    features = sample["features"]
    return np.c_[features, features - np.median(features, axis=0)]


def _ridge(features: Grey, targets: Grey, penalty: float = 500.0) -> Grey:
    """Slopes, with the intercept as the last row."""
    centred = (features - features.mean(axis=0)).astype(np.float64)
    slopes = np.linalg.solve(centred.T @ centred + penalty * np.eye(centred.shape[1]), centred.T @ targets)
    return np.vstack([slopes, targets.mean(axis=0) - features.mean(axis=0) @ slopes]).astype(np.float32)


def _box(centre: Grey, half: Grey, record: np.void) -> Box:
    """From millimetres on the breast's grid to the frame's pixels. It is turned last, so that it mirrors exactly."""
    rows, columns = record["frame_shape"].tolist()
    limit = np.array([columns, rows])
    first = np.clip(np.round((centre - half) * record["pixels_per_mm"]), 0, limit - 1)
    last = np.clip(np.round((centre + half) * record["pixels_per_mm"]), first + 1, limit)
    (x, y), (width, height) = first.astype(int).tolist(), (last - first).astype(int).tolist()
    return Box(columns - x - width if record["mirrored"] else x, y, width, height)
