"""Quintanilla-Domínguez et al.: the network against its own k-means labels, and against the radiologists' marks."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.papers import trials
from benchmarks.papers.markdown import blocks, paragraph, table
from benchmarks.papers.searches import RATE_HEADER, mias_images, search, sensitivities
from mammospark.analysis.detectors import top_hat
from mammospark.analysis.recipe import Step, load_recipe
from mammospark.formats.manifest import ManifestRow
from mammospark.learning import metrics
from mammospark.learning.folds import assign_folds
from mammospark.learning.pixel_labels import most_separable, smallest_brightest
from mammospark.records import Box, Mark

PUBLISHED = {9: ["100", "99.67", "99.72", "0.9875"], 12: ["98.55", "99.63", "99.45", ""]}


def section(data: Path) -> str:
    detector = load_recipe("top-hat").detectors[0]
    images = mias_images(data, "calcification")
    patients = np.array([rows[0].patient_id for rows in images])
    marks = [search(rows, "calcification", []).marks for rows in images]
    folds = assign_folds(patients, [bool(own) for own in marks])
    marked = [index for index, own in enumerate(marks) if own]
    samples = [detector.call("sample", trials.read_frame(images[i][0]), [*map(Mark, marks[i])]) for i in marked]
    pixels, image = np.vstack(samples), np.repeat(marked, [len(rows) for rows in samples])
    networks = [detector.call("fit", [pixels[folds[image] != fold]]) for fold in np.unique(folds)]
    regions = [(images[i][0], box) for i in marked for box in marks[i]]
    normal = [rows[0] for rows in images if rows[0].pathology == "normal"][: len(regions)]
    return blocks(
        "## top-hat",
        "### Against its own k-means labels",
        paragraph(f"""
            Pixels come from regions of 256 x 256 round the {len(regions)} calcification marks of
            {len(set(patients[marked]))} MIAS patients, five normal to each calcified one as in the paper. The two marks
            that lie outside the breast are left out, with their images.
        """),
        _against_labels(pixels, image, patients[image], folds[image]),
        _what_the_labels_are(detector, regions, normal),
        "### Against the radiologists' marks, at so many false marks per image",
        _against_marks(detector, images, [networks[fold] for fold in folds]),
        paragraph(f"""
            All {len(images)} whole images, each by a network that never saw its patient. The paper has no such figure,
            and no ranking of clusters, so both rows use ours. Its network also fires on ligaments and vessels, so the
            recipe drops what lies along a line. That step was added after seeing the paper's pixels fail on these same
            marks; no other set here has any, so expect less of the second row on new patients.
        """),
    )


def _against_labels(pixels: NDArray, image: NDArray, patients: NDArray, folds: NDArray) -> str:
    tested = np.random.default_rng(0).random(len(pixels)) < 0.3
    alone = [((image == one) & ~tested, (image == one) & tested) for one in np.unique(image)]
    splits = {
        "70/30 of pixels, a network for each image": alone,
        "70/30 of pixels, images pooled": [(~tested, tested)],
        "by patient, five folds": [(folds != fold, folds == fold) for fold in np.unique(folds)],
    }
    rows = []
    for hidden, published in PUBLISHED.items():
        rows.append([f"4:{hidden}:1", "published", *published])
        rows += [[f"4:{hidden}:1", name, *_agreement(pixels, patients, one, hidden)] for name, one in splits.items()]
    return table(["network", "protocol", "sensitivity in %", "specificity in %", "accuracy in %", "AUC"], rows)


def _what_the_labels_are(detector: Step, regions: list[tuple[ManifestRow, Box]], normal: list[ManifestRow]) -> str:
    groups, share, inside, area = np.array([_labelled(detector, row, box) for row, box in regions]).T
    in_normal = [_labelled(detector, row, None)[1] for row in normal]
    most = detector.options["most_groups"]
    return paragraph(f"""
        **The published accuracy reproduces only where a network is tested on the image that it learned from, and it
        does not measure detection.** The labels are a function of the network's own four inputs, with a boundary that
        k-means puts elsewhere in each region. They have little to do with calcification: a median of
        {np.median(share):.1%} of a marked region is labelled as calcified, and {np.median(in_normal):.1%} of a region
        in the middle of a normal breast ({len(normal)} of them). A median of {np.median(inside):.0%} of the labelled
        pixels lie in the radiologist's mark, which covers {np.median(area):.0%} of the region. Separability grows with
        k, so it chose the largest that was tried, {most}, in {np.sum(groups == most)} of {len(regions)} regions.
    """)


def _against_marks(detector: Step, images: list[list[ManifestRow]], networks: list[object]) -> str:
    names = {"keep": 'the paper\'s pixels (`fibres = "keep"`)', "drop": "without fibres (the recipe)"}
    searches = {fibres: [] for fibres in names}
    for rows, network in zip(images, networks, strict=True):
        frame = trials.read_frame(rows[0])
        for fibres, own in searches.items():
            found = top_hat.detect(frame, network, **detector.options | {"fibres": fibres})
            own.append(search(rows, "calcification", found))
    return table(["marks found", *RATE_HEADER], [[names[key], *sensitivities(own)] for key, own in searches.items()])


def _agreement(pixels: NDArray, patients: NDArray, split: list[tuple[NDArray, NDArray]], hidden: int) -> list[str]:
    """Sensitivity, specificity, accuracy and AUC against the k-means labels, over the test sides of a split."""
    p = np.full(len(pixels), np.nan)
    for trained, tested in split:
        p[tested] = top_hat.fit([pixels[trained]], hidden=hidden).predict_proba(pixels[tested, :-1])[:, 1]
    asked = ~np.isnan(p)
    p, label, patients = p[asked], pixels[asked, -1] == 1, patients[asked]
    right = 100.0 * ((p > 0.5) == label)
    shares = [f"{metrics.bootstrap(metrics.mean_of(right, among), patients):.1f}" for among in (label, ~label, True)]
    return [*shares, f"{metrics.auc(label, p, patients):.4f}"]


def _labelled(detector: Step, row: ManifestRow, mark: Box | None) -> tuple[int, float, float, float]:
    """For the region round a mark, or else in the middle of the breast: the k that was chosen, the share of pixels
    labelled as calcified, the share of those that lie in the mark, and the share of the region that the mark covers."""
    options = detector.options
    maps, breast, _ = top_hat.feature_maps(
        trials.read_frame(row), options["pixel_mm"], options["element"], options["window"]
    )
    mark = mark or Box.around(breast)
    region = top_hat.region_of_interest(mark, options["region"], breast.shape).slices
    marked = np.zeros(breast.shape, bool)
    marked[mark.slices] = True
    *columns, marked = (values[region][breast[region]] for values in (*maps, marked))
    rows = np.column_stack(columns)
    groups = most_separable(rows, options["most_groups"])
    labels = smallest_brightest(rows, groups)
    return groups.max() + 1, labels.mean(), marked[labels].mean(), marked.mean()
