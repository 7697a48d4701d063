"""Each paper's image steps against their plain twins. Both get the same input, and must give the same result."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage
from skimage import exposure

from benchmarks.speed import plain, specimens
from benchmarks.speed.rows import Row, processor_seconds
from mammospark.analysis.detectors import top_hat
from mammospark.imaging import empirical_modes, growth, laws, specks
from mammospark.imaging.borders import border_points
from mammospark.imaging.breast import breast_mask
from mammospark.imaging.decimation import decimate
from mammospark.imaging.enhancements import equalise, median, stretch
from mammospark.imaging.features import region, section, surround
from mammospark.imaging.marks import inscribed_ellipse
from mammospark.imaging.mixture import second_class_posterior
from mammospark.imaging.outlines import adaptive_growing, laws_em
from mammospark.imaging.patches import cut, resized
from mammospark.imaging.phantoms import Phantom, mammogram, ultrasound
from mammospark.records import Box, Frame, Greyscale, Mark, Mask, Patch

FLOOR = 5


@dataclass(frozen=True)
class Step:
    name: str
    ours: Callable[[], Any]
    plain: Callable[[], Any]
    tolerance: float = 1e-3
    """Of the mean difference, as a share of the mean size; for a family of features, of each one."""

    def check(self) -> None:
        ours, theirs = self.ours(), np.asarray(self.plain(), float)
        if isinstance(ours, dict):
            agree = np.allclose(list(ours.values()), theirs, rtol=self.tolerance, atol=self.tolerance / 10)
        else:
            agree = np.abs(ours - theirs).mean() <= self.tolerance * np.abs(theirs).mean()
        if not agree:
            raise SystemExit(f"{self.name}: the plain version gives other values, so the times cannot be compared")


def measure(quick: bool) -> list[Row]:
    papers = {
        "laws-em": _laws_em,
        "case-based": _case_based,
        "ultrasound-2.5d": _ultrasound,
        "top-hat": _top_hat,
        "cascade": _cascade,
    }
    rows, seeds = [], range(1001, 1002 if quick else 1004)
    for paper, steps in papers.items():
        seconds: dict[str, Any] = defaultdict(float)
        for step in (step for seed in seeds for step in steps(seed)):
            step.check()
            seconds[step.name] += np.array(processor_seconds(step.ours, step.plain)) / len(seeds)
        rows.append(Row(f"`{paper}`", "the plain version", *sum(seconds.values()), floor=FLOOR))
        rows += [Row(f"· {name}", "", *pair) for name, pair in seconds.items() if len(seconds) > 1]
    return rows


def _lesion(phantom: Phantom, context: float = 1.0) -> tuple[Patch, Mask]:
    deep = phantom.pixels.dtype == np.uint16
    greyscale, modality = (specimens.TWELVE_BITS, "MG") if deep else (Greyscale((0, 255), (0, 1)), "US")
    box = Box.around(phantom.mask)
    piece = cut(Frame(phantom.pixels, greyscale, modality), Mark(box, phantom.mask[box.slices]), context=context)
    return replace(piece.patch, spacing=phantom.spacing), piece.mask


def _mass(seed: int, context: float = 1.0) -> tuple[Patch, Mask]:
    return _lesion(mammogram(seed, malignant=seed % 2 == 1, shape=(1200, 960), spacing_mm=0.1), context)


def _decimation(pixel_mm: float) -> tuple[Step, np.ndarray]:
    frame = specimens.stored(14).frame()
    frame = replace(frame, pixels=frame.pixels[:, :])
    pixels = decimate(frame, pixel_mm)[0]
    step = Step("decimation", lambda: decimate(frame, pixel_mm)[0], lambda: plain.decimated(frame, pixels.shape))
    return step, pixels


def _radial_lengths(mask: Mask) -> Step:
    """The two contours start at different places, and lie half a pixel apart."""
    ours, theirs = (lambda: np.abs(border_points(mask, 128))), (lambda: plain.radial_lengths(mask))
    return Step("radial lengths", lambda: np.sort(ours()), lambda: np.sort(theirs()), 0.03)


def _laws_em(seed: int) -> Iterator[Step]:
    patch, mask = _mass(seed, context=0.4)
    pixels, box = patch.pixels, patch.box
    yield Step("Laws energy", lambda: laws.energy_map(pixels, "R7R7"), lambda: plain.laws_energy(pixels, "R7R7"))

    window = box.grown(box.width // 5, box.height // 5)
    points, inside = laws_em.pixel_features(pixels, window, "ripple"), inscribed_ellipse(box, mask.shape)[window.slices]
    means = np.array([points[:, side.ravel()].mean(axis=1) for side in (~inside, inside)])
    posterior, steps = second_class_posterior(points, means, 0.01)
    yield Step(
        "expectation maximisation",
        lambda: second_class_posterior(points, means, 0.01)[0],
        lambda: plain.mixture(points.T, means, steps).predict_proba(points.T)[:, 1],
    )
    mass, side = posterior.reshape(inside.shape) > 0.5, min(box.width, box.height)
    yield Step(
        "morphology",
        lambda: laws_em.one_piece(mass, inside.ravel(), side),
        lambda: plain.one_piece(mass, inside, round(side / 40)),
        0.02,
    )
    yield Step(
        "mass against surround",
        lambda: dict(list(surround.measure(patch, mask).items())[4:]),
        lambda: plain.surround_textures(pixels, mask),
    )
    yield _radial_lengths(mask)


def _case_based(seed: int) -> Iterator[Step]:
    step, coarse = _decimation(0.4)
    yield step
    breast = breast_mask(coarse, 0.4)
    levels = equalise.equalised(ndimage.gaussian_filter(coarse, 2), breast)
    yield Step(
        "equalisation", lambda: equalise.equalised(coarse, breast), lambda: plain.equalised(coarse, breast), 0.01
    )
    yield Step(
        "seeds",
        lambda: np.array(sorted(growth.seeds(levels, breast, reach=30, per_tissue=8))),
        lambda: sorted(plain.seeds(levels, breast, 30, 8)),
    )
    patch, mask = _mass(seed, context=0.4)
    pitch = patch.spacing.row_mm
    yield Step(
        "region features",
        lambda: region.measure(patch, mask),
        lambda: plain.region_features(patch.pixels, mask, pitch),
        0.05,
    )


def _ultrasound(seed: int) -> Iterator[Step]:
    patch, mask = _lesion(ultrasound(seed, malignant=seed % 2 == 1))
    patch = replace(patch, spacing=None)
    yield Step(
        "features", lambda: section.measure(patch, mask), lambda: plain.section_features(patch.pixels, mask), 0.01
    )


def _top_hat(seed: int) -> Iterator[Step]:
    step, pixels = _decimation(0.2)
    yield step
    maps, height = specks.pixel_features(pixels, 9, 5), specks.line_top_hat(pixels, 9)
    yield Step("top-hat maps", lambda: specks.pixel_features(pixels, 9, 5), lambda: plain.pixel_features(pixels, 9, 5))
    yield Step("openings by lines", lambda: specks.line_top_hat(pixels, 9), lambda: plain.line_top_hat(pixels, 9))
    within = breast_mask(pixels, 0.2) & (height > maps[1] / 2)
    network = specimens.trained("top-hat").parts["MG"].detectors["top-hat"]
    found = top_hat.calcified_pixels(maps, within, network, 0.5)
    yield Step(
        "network",
        lambda: top_hat.calcified_pixels(maps, within, network, 0.5)[within],
        lambda: network.predict_proba(np.column_stack([values[within] for values in maps]))[:, 1] > 0.5,
    )
    yield Step(
        "specks",
        lambda: np.sort(specks.find_specks(found, height).peaks),
        lambda: np.sort(plain.speck_peaks(found, height)),
    )


def _cascade(seed: int) -> Iterator[Step]:
    raw, mask = _mass(seed, context=0.2)
    patch = stretch.enhance(median.enhance(raw))
    pixels, ellipse = patch.pixels, inscribed_ellipse(patch.box, mask.shape)
    yield Step(
        "median and stretch",
        lambda: stretch.enhance(median.enhance(raw)).pixels,
        lambda: exposure.rescale_intensity(ndimage.median_filter(raw.pixels, 3, mode="nearest"), out_range=(0.0, 1.0)),
    )
    side = round(max(pixels.shape) / 32)
    yield Step(
        "sum averages",
        lambda: adaptive_growing.sum_averages(pixels, side),
        lambda: plain.sum_averages(pixels, side),
        0.01,
    )
    start, area = adaptive_growing.seed(pixels, ellipse, side), int(ellipse.sum())
    yield Step("growing", lambda: adaptive_growing.grown(pixels, start, area), lambda: plain.grown(pixels, start, area))
    yield _radial_lengths(mask)
    picture = resized(pixels[patch.box.slices], (40, 40)).astype(float)
    picture -= picture.mean()
    yield Step(
        "empirical modes", lambda: empirical_modes.decompose(picture, 2)[0], lambda: plain.empirical_modes(picture, 2)
    )
