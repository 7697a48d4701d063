"""The model card, and the description of any other run, as Markdown made from what was logged."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from mammospark.analysis.appraisal import LABELS, SITE
from mammospark.learning.metrics import Estimate

if TYPE_CHECKING:
    from mammospark.analysis.model import Model, Parts

MODALITIES = {"MG": "Mammography", "US": "Ultrasound"}
LONGEST = 5000
"""What MLflow's databases keep of a description."""
_LABELS = LABELS | {
    "ellipse_dice": "Dice of the given boxes' inscribed ellipses",
    "loose_ellipse_dice": "Dice of the loose boxes' inscribed ellipses",
    "shape_commonest": "shape, by always the commonest term",
    "margin_commonest": "margin, by always the commonest term",
    "brier": "Brier score",
    "breast_auc": "AUC per breast",
    "breast_auc_against_benign": "AUC per breast, malignant against benign",
    "breast_auc_against_normal": "AUC per breast, malignant against normal",
    "study_auc": "AUC per study",
    "set_aside": "studies that could be set aside",
    "recall_rate": "studies recalled",
    "recall_sensitivity": "cancers recalled",
    "breast_observed_to_expected": "observed over expected cancers in breasts",
    "density_kappa": "density kappa, from a study's views",
    "density_kappa_per_view": "density kappa, from each view",
}
_MAIN = re.compile(
    r"(mg_|us_)?(auc|lesion_auc|sensitivity|specificity|calibration_slope|observed_to_expected|loose_dice)"
    r"|\w+_found_at_1|density_kappa|(breast|study)_auc|set_aside|recall_(rate|sensitivity)|breast_observed_to_expected"
)
_INTERVALS = "Intervals are 95%, from a bootstrap over patients."
_GAP = "&emsp;"
_Figures = Mapping[str, float]


def of_model(
    name: str, version: str, model: Model, parameters: Mapping[str, str], metrics: _Figures, full: bool
) -> str:
    """The `full` card has every figure; the short one, which describes the run and the version, the main ones."""
    source = f"Out of fold, so each patient was judged by a model that never saw her. {_INTERVALS}"
    if "from_version" in parameters:
        earlier = f"{_plain(parameters.get('from_model', name))} version {parameters['from_version']}"
        source += f" Unless this version's run has them among its own metrics, they are those of {earlier}."
    shown = {key: one for key, one in _estimates(metrics).items() if full or _MAIN.fullmatch(key)}
    sections = {
        "Intended use": [
            *(f"- {use}" for modality, parts in model.parts.items() for use in _uses(model, modality, parts)),
            "- For research on archives. It is not a medical device, and no patient's care may rest on it.",
        ],
        "Figures": [source, "", *_figures({"value": shown})],
        "Data": _data(model, parameters),
        "Limits": [f"- {limit}" for limit in _limits(model, metrics)],
    }
    if full:
        sections["Method"] = _method(model)
        sections["Use"] = ["```", f"mammospark score --lake LAKE --model models:/{name}/{version}", "```"]
    lines = [
        f"{'# ' if full else ''}Model card of {_plain(name)} version {version}, recipe {_plain(model.recipe.name)}"
    ]
    if not full:
        lines[0] += f". {_headline(shown)}"  # the UI folds a run's description to its first lines
    for title, section in sections.items():
        lines += ["", f"{'##' if full else '####'} {title}", "", *section]
    more = "The training run's artifacts have all figures (`model_card.md`), the plots and the worst errors."
    return "\n".join([*lines, ""]) if full else _fitted(lines, more)


def of_run(job: str, parameters: Mapping[str, str], metrics: _Figures, trained: _Figures) -> str:
    """`trained` has the metrics of the model that the run judges, which stand beside its own."""
    own, setting = _estimates(metrics), parameters.get("patients", "out of fold" if "folds" in parameters else "value")
    if "model_version" in parameters:
        subject = f"{_plain(parameters.get('model', ''))} version {parameters['model_version']}"
    else:
        subject = _plain(parameters.get("recipes") or parameters.get("recipe") or "")
    lines = [f"{job.capitalize()} {subject}" + (f", {setting}." if setting != "value" else ".")]
    for prefix in ("", "mg_", "us_"):
        if f"{prefix}marks" in metrics:
            marks, cancers, patients = (metrics[f"{prefix}{key}"] for key in ("marks", "malignant", "patients"))
            lines[0] += f" {_of(prefix)}{marks:,.0f} marks ({cancers:,.0f} malignant) of {patients:,.0f} patients."
    if "breasts" in metrics:
        lines[0] += f" {metrics['breasts']:,.0f} breasts ({metrics.get('breasts_malignant', 0):,.0f} with cancer)."
    if left_out := metrics.get("patients_left_out"):
        lines[0] += f" Left out {left_out:,.0f} patients that the model trained on."
    if "where" in parameters:
        lines[0] += f" Filter: {_plain(parameters['where'])}."
    main = {key: one for key, one in own.items() if _MAIN.fullmatch(key)} or own
    lines.insert(1, _headline(main))
    columns = {setting: main} | ({"in training, out of fold": _estimates(trained)} if trained else {})
    return _fitted([*lines, "", *_figures(columns)], f"{_INTERVALS} Plots are among the artifacts." if own else "")


def _headline(estimates: Mapping[str, Estimate]) -> str:
    keys = [key for key in estimates if _split(key)[1] in ("auc", "breast_auc")]
    return " ".join(f"{_label(key)} **{estimates[key]}**." for key in keys)


def _estimates(metrics: _Figures) -> dict[str, Estimate]:
    """By modality, and then in the order of the summary."""

    def place(key: str) -> tuple[str, int, str]:
        prefix, name = _split(key)
        return prefix or "~", [*_LABELS, name].index(name) if "density" not in name else len(_LABELS) + 1, name

    keys = sorted((key for key in metrics if {f"{key}_low", f"{key}_high"} <= metrics.keys()), key=place)
    return {key: Estimate(metrics[key], metrics[f"{key}_low"], metrics[f"{key}_high"]) for key in keys}


def _split(key: str) -> tuple[str, str]:
    return (key[:3], key[3:]) if key.startswith(("mg_", "us_")) else ("", key)


def _of(prefix: str) -> str:
    return f"{MODALITIES[prefix[:2].upper()]}: " if prefix else ""


def _label(key: str) -> str:
    """
    >>> _label("us_lesion_auc"), _label("mass_found_at_0_25")
    ('Ultrasound: AUC per lesion', 'mass marks found at 0.25 false marks per image')
    """
    prefix, name = _split(key)
    if found := re.fullmatch(r"(\w+)_found_at_([\d_]+)", name):
        return f"{found[1]} marks found at {found[2].replace('_', '.')} false marks per image"
    return _of(prefix) + _LABELS.get(name, re.sub(r"\bauc\b", "AUC", name.replace("_", " ")))


def _figures(columns: Mapping[str, Mapping[str, Estimate]]) -> list[str]:
    keys = next(iter(columns.values()))
    rows = [[_label(key), *(str(column.get(key, "")) for column in columns.values()), f"`{key}`"] for key in keys]
    return _table(["figure", *columns, "metric"], rows) if rows else []


def _uses(model: Model, modality: str, parts: Parts) -> Iterable[str]:
    if parts.interpreters:
        kinds = sorted({kind for interpreter in parts.interpreters.values() for kind in interpreter.lesion_types})
        read = {"the image": model.recipe.features, "the radiologist's descriptors": model.recipe.reading}
        sources = " and ".join(source for source, used in read.items() if used)
        yield f"{MODALITIES[modality]}: the chance that a marked {' or '.join(kinds)} is malignant, from {sources}."
    if parts.detectors:
        names = (_plain(name) + (" (untrained)" if fitted is None else "") for name, fitted in parts.detectors.items())
        yield f"Searching bare mammograms, to rank them for review. Detectors: {', '.join(names)}."
    if parts.detectors and model.recall is not None:
        yield f"A breast's chance of cancer, and its recall from a suspicion of {model.recall.threshold:.4g}."
    if parts.grader is not None:
        yield "Grading breast density."


def _data(model: Model, parameters: Mapping[str, str]) -> list[str]:
    lines = [f"- {len(model.patients):,} patients and {len(model.images):,} images in all."]
    for modality, marks in model.out_of_fold.groupby("modality") if len(model.out_of_fold) else ():
        cancers = (marks["pathology"] == "malignant").sum()
        counts = f"{len(marks):,} marks ({cancers:,} malignant) of {marks['patient'].nunique():,} patients"
        lines.append(f"- {MODALITIES[modality]}, validated on {counts}.")
    facts = {"folds": "Folds", "where": "Filter", "prevalence": "Stated prevalence", "data_version": "Data version"}
    return lines + [f"- {label}: {_plain(parameters[key])}." for key, label in facts.items() if key in parameters]


def _method(model: Model) -> list[str]:
    kinds: dict[str, list[str]] = {}
    for step in model.recipe.steps():
        kinds.setdefault(step.kind, []).append(_plain(step.name))
    steps = _table(["step", "method"], [[kind, ", ".join(names)] for kind, names in kinds.items()])
    return [_plain(model.recipe.description), "", *steps]


def _limits(model: Model, metrics: _Figures) -> Iterable[str]:
    yield "Validation shares its sites and scanners with training. Run `evaluate` on your own before you rely on it."
    for modality, marks in model.out_of_fold.groupby("modality") if len(model.out_of_fold) else ():
        title, cancers = MODALITIES[modality], marks[marks["pathology"] == "malignant"]
        yield (
            f"{title}: a finding's probability holds where {len(cancers) / len(marks):.0%} of lesions are malignant, "
            f"as in training. The threshold aims at a sensitivity of {model.recipe.sensitivity:.0%}, and rests on "
            f"{cancers['patient'].nunique():,} patients with cancer."
        )
        prefix = "" if "auc" in metrics else f"{modality.lower()}_"
        for column in SITE:
            if metrics.get(f"{prefix}auc_of_{column}_low", 0) > 0.55:
                alone = metrics[f"{prefix}auc_of_{column}"]
                yield f"{title}: the {column} alone reaches an AUC of {alone:.2f}, so the model may have learned it."
    kinds = sorted({kind for parts in model.parts.values() for kind in parts.kinds})
    if model.recipe.features:
        yield f"It scores only these kinds of image: {', '.join(kinds)}."
    if any(parts.needs_spacing for parts in model.parts.values()):
        yield "It refuses an image with no pixel spacing, since pixels were not square in training."
    if "MG" in model.parts:
        running = (one for one in model.recipe.detectors if one.name in model.parts["MG"].detectors)
        sought = {detector.method.module.LESION_TYPE for detector in running}
        missing = [kind for kind in ("mass", "calcification", "distortion", "asymmetry") if kind not in sought]
        if sought and model.recall is None:
            yield "A breast's suspicion only ranks. It has no probability and no recall until `calibrate`."
        elif sought:
            yield "A breast's probability and recall hold only in the population that it was calibrated on."
        yield f"It has no detector for: {', '.join(missing)}. An image with no finding may still show a cancer."
    yield "It holds the features and pathology of its training cases: treat it, and its run, as patient data."


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """MLflow's pages leave no room between cells, so each ends in a wide space."""
    lines = [f"| {' | '.join(cell + _GAP for cell in row)} |" for row in (header, *rows)]
    return [lines[0], "|:--" * len(header) + "|", *lines[1:]]


def _plain(text: str) -> str:
    r"""A user's text stays text.

    >>> print(_plain("a < 3 | ![x](y)\n*b*"))
    a &lt; 3 \| !\[x\](y) \*b\*
    """
    text = " ".join(text.split())[:300].replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*\[\]|#]|\b_|_\b)", r"\\\1", text)


def _fitted(lines: Sequence[str], last: str) -> str:
    text = "\n".join(lines)
    room = LONGEST - len(last) - 2
    return f"{text if len(text) <= room else text[:room].rpartition(chr(10))[0]}\n\n{last}".strip()
