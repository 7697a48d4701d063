"""Shinde's thesis: the five EM outlines by Dice and by the diagnosis that follows, and the descriptor classifier."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from benchmarks.papers import trials
from benchmarks.papers.markdown import blocks, paragraph, table
from benchmarks.papers.trials import Mass
from mammospark.analysis.measuring import Measurer
from mammospark.analysis.recipe import load_recipe, parse_recipe
from mammospark.formats.descriptor_table import read_descriptor_table
from mammospark.imaging.marks import inscribed_ellipse, loosened
from mammospark.imaging.outlines.laws_em import Variant
from mammospark.imaging.patches import Cut
from mammospark.learning import metrics
from mammospark.learning.descriptors import encode_reading, margin_class, shape_class
from mammospark.learning.diagnosis import Cases, Classifier
from mammospark.records import Box, Mark, Mask

VARIANTS = get_args(Variant)
ELLIPSE, EXPERT, DESCRIPTORS = "the box's ellipse", "the expert's mask", "BI-RADS descriptors"
PUBLISHED = {DESCRIPTORS: "73 / 90", "intensity": "54 / 90", "ripple": "64 / 89", "wave": "51 / 93"}
THESIS_COUNTS = {False: 203, True: 97}
"""Benign and malignant masses, as the abstract gives them; table 4.1 has them the other way round."""

Outliner = Callable[[Cut], Mask]


def section(data: Path) -> str:
    return blocks(
        "## laws-em",
        paragraph("""M. Shinde, "Computer aided diagnosis in digital mammography: classification of mass and normal
            tissue", 2003: 300 private masses, scanned at 0.06 mm. Sensitivity and specificity are in per cent."""),
        *_mammograms(trials.labelled_masses(data / "cbis-ddsm")),
        *_ultrasound(_first_views(trials.labelled_masses(data / "bus-bra"))),
        *_uci(data / "uci-mammographic-mass" / "mammographic_masses.data"),
    )


def _mammograms(masses: list[Mass]) -> list[str]:
    cases = {name: _measured(masses, outliner)[0] for name, outliner in _outliners().items()}
    cases[DESCRIPTORS] = trials.measured(masses, load_recipe("descriptors"))
    everyone = cases[ELLIPSE]
    drawn = trials.draw(everyone, THESIS_COUNTS)
    scores = {name: _by_patient(each) for name, each in cases.items()}
    thesis = everyone[drawn]
    rows = []
    for name in _ranked(everyone, scores):
        protocol = ["", ""]
        if name in PUBLISHED:
            protocol = [PUBLISHED[name], _rates(thesis, _leave_one_out(cases[name][drawn]))]
        rows.append([name, *protocol, trials.auc(everyone, scores[name]), _gain(everyone, scores, name)])

    ripple = cases["ripple"][drawn]
    seen = Classifier.fit(load_recipe("laws-em").classifier(), ripple).raw(ripple.features)
    irregular = _descriptor_auc(cases["ripple"], [shape_class(mass.row.shape) for mass in masses], "irregular")
    spiculated = _descriptor_auc(cases["ripple"], [margin_class(mass.row.margin) for mass in masses], "spiculated")
    lighter = _leave_one_out(cases[DESCRIPTORS][drawn], decay=0.3)
    return [
        "### Diagnosis on CBIS-DDSM",
        paragraph(f"""The thesis's protocol leaves one mass out of {len(drawn)}, drawn at random in its proportions, one
            for each woman. It tunes nothing, and calls a mass malignant above 0.5. By patient, all {len(masses):,}
            labelled marks of {len(set(everyone.patients))} women are used, and the network's weight decay is chosen in
            inner folds. Rows are ranked by that AUC."""),
        table(["input", "published", "leaving one out", "AUC by patient", "less the ellipse's"], rows),
        paragraph(f"""The published figures for EM do not reproduce, nor does the ripple's lead over the intensity. The
            likely cause is the pictures: these are JPEG at 0.17 to 0.3 mm, and have lost the detail that a 7-tap filter
            sees at 0.06 mm. From the ripple's outline the features predict the radiologist's "irregular" with an AUC of
            only {irregular}, and "spiculated" with {spiculated}. Choosing on the test cases may also count: the thesis
            picked its variants by eye on 12 of its 300 masses, and does not say how it settled its network. Ours,
            tested on its own training cases, gives {_rates(ripple, seen)}."""),
        paragraph(f"""The descriptors fall short too, probably because CBIS-DDSM lacks the mass's density and was read
            by other radiologists. It is not the network's weight decay: a tenth of it, tried after seeing the result,
            gives {_rates(thesis, lighter)}."""),
    ]


def _ultrasound(masses: list[Mass]) -> list[str]:
    loose = [loosened(mass.mark.box, mass.frame.shape, seed) for seed, mass in enumerate(masses)]
    outliners = _outliners() | {EXPERT: lambda piece: piece.mask}
    cases, dice = {}, {}
    for name, outliner in outliners.items():
        cases[name], tight = _measured(masses, outliner)
        if name != EXPERT:
            dice[name] = [tight, _dice(masses, loose, outliner), _dice(masses, None, outliner, '["calipers"]')]
    everyone = cases[ELLIPSE]
    scores = {name: _by_patient(each) for name, each in cases.items()}
    ranked = sorted(dice, key=lambda name: -np.mean(dice[name][0]))
    means = {
        name: [f"{metrics.bootstrap(metrics.mean_of(each), everyone.patients):.2f}" for each in dice[name]]
        for name in ranked
    }
    rows = [
        [name, *means.get(name, [""] * 3), trials.auc(everyone, scores[name]), _gain(everyone, scores, name)]
        for name in [EXPERT, *ranked]
    ]
    header = ["outline", "Dice", "from loose boxes", "calipers removed", "AUC by patient", "less the ellipse's"]
    return [
        "### Outlines on BUS-BRA",
        paragraph(f"""The mammograms here have no masks, so Dice comes from ultrasound: one view of each of
            {len(masses)} lesions, ranked by Dice from the mask's tight box. Each side of a loose box is moved outwards
            by -5% to 20% of the box's size. The AUC is that of the same features and network on each outline."""),
        table(header, rows),
        paragraph("""No variant comes near the ellipse. Calipers burned into the picture are its strongest texture, so
            EM makes them one of its two classes; `enhance = ["calipers"]` takes them out first. A tight box gives away
            much of the outline, and the lesion's depth and width with it."""),
    ]


def _uci(path: Path) -> list[str]:
    rows = read_descriptor_table(path)
    features = pd.DataFrame([encode_reading(row) for row in rows.to_dict("records")])
    lines = rows.index.to_numpy()
    with_age = Cases(features, (rows["pathology"] == "malignant").to_numpy(), lines, lines)
    ageless = replace(with_age, features=features.drop(columns="age"))
    results = [
        ["shape, margin, density", _rates(ageless, _leave_one_out(ageless)), trials.auc(ageless, _by_patient(ageless))],
        ["the same, and age", "", trials.auc(with_age, _by_patient(with_age))],
    ]
    return [
        "### Descriptors on the UCI table",
        paragraph(f"""The table has {len(rows)} masses and no patient identifiers, so each row counts as a patient.
            It has the mass's density but not the breast's composition. The thesis had both, and published
            {PUBLISHED[DESCRIPTORS]}."""),
        table(["input", "leaving one out", "AUC, five folds"], results),
    ]


def _outliners() -> dict[str, Outliner]:
    def em(variant: str) -> Outliner:
        recipe = parse_recipe(f'extends = "laws-em"\noutline = {{ method = "laws-em", variant = "{variant}" }}')
        return lambda piece: Measurer(recipe).draw(piece.patch)

    ellipse = {ELLIPSE: lambda piece: inscribed_ellipse(piece.patch.box, piece.patch.pixels.shape)}
    return {variant: em(variant) for variant in VARIANTS} | ellipse


def _measured(masses: Sequence[Mass], outliner: Outliner) -> tuple[Cases, list[float]]:
    """The recipe's features on these outlines, and their Dice where the masses have masks."""
    measurer = Measurer(load_recipe("laws-em"))
    features, dice = [], []
    for mass in masses:
        piece = measurer.cut(mass.frame, mass.mark)
        mask = outliner(piece)
        features.append(measurer.features(piece.patch, mask))
        if mass.mark.mask is not None:
            dice.append(_agreement(mass, piece, mask))
    return trials.as_cases(masses, features), dice


def _dice(masses: Sequence[Mass], boxes: list[Box] | None, outliner: Outliner, enhance: str = "[]") -> list[float]:
    measurer = Measurer(parse_recipe(f'extends = "laws-em"\nenhance = {enhance}'))
    boxes = boxes or [mass.mark.box for mass in masses]
    pieces = (measurer.cut(mass.frame, Mark(box)) for mass, box in zip(masses, boxes, strict=True))
    return [_agreement(mass, piece, outliner(piece)) for mass, piece in zip(masses, pieces, strict=True)]


def _agreement(mass: Mass, piece: Cut, mask: Mask) -> float:
    """Dice with the expert's mask, in the frame's pixels."""
    expert, drawn = np.zeros((2, *mass.frame.shape), bool)
    expert[mass.mark.box.slices] = mass.mark.mask
    drawn[piece.window.slices] = cv2.resize(mask.astype(np.float32), (piece.window.width, piece.window.height)) >= 0.5
    return metrics.dice(expert, drawn)


def _first_views(masses: list[Mass]) -> list[Mass]:
    return list({mass.row.lesion_id: mass for mass in reversed(masses)}.values())[::-1]


def _by_patient(cases: Cases) -> NDArray[np.float64]:
    return trials.by_patient(load_recipe("laws-em"), cases)["p_malignant"].to_numpy()


def _leave_one_out(cases: Cases, **parameters: float) -> NDArray[np.float64]:
    network = load_recipe("laws-em").classifier().set_params(**parameters)
    return trials.held_out_scores(network, cases, np.arange(len(cases.malignant)))


def _rates(cases: Cases, log_odds: NDArray[np.float64]) -> str:
    return " / ".join(trials.sensitivity_and_specificity(cases, log_odds > 0))


def _ranked(cases: Cases, scores: dict[str, NDArray[np.float64]]) -> list[str]:
    return sorted(
        scores, key=lambda name: -metrics.auc_of(cases.malignant, scores[name])(np.ones(len(cases.malignant)))
    )


def _gain(cases: Cases, scores: dict[str, NDArray[np.float64]], name: str) -> str:
    if name == ELLIPSE:
        return ""
    return f"{metrics.auc_difference(cases.malignant, scores[name], scores[ELLIPSE], cases.patients):+.2f}"


def _descriptor_auc(cases: Cases, terms: list[str | None], term: str) -> str:
    """How well the features tell, by patient, where the radiologist chose this term."""
    known = np.flatnonzero([each is not None for each in terms])
    described = replace(cases, malignant=np.array([each == term for each in terms]))[known]
    return trials.auc(described, _by_patient(described))
