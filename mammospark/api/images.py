"""One image, in this process, with no Spark."""

from __future__ import annotations

import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import tifffile
from numpy.typing import NDArray

from mammospark.analysis import methods
from mammospark.analysis.answers import FINDING, Answer, Answerer, finding_row
from mammospark.analysis.inputs import ABOUT_MARK, bytes_or_path
from mammospark.api.models import RecipeSource, opened
from mammospark.records import Box, Finding, Frame, InputError, WrongCall

if TYPE_CHECKING:
    from matplotlib.figure import Figure

File = str | os.PathLike[str] | bytes | NDArray[Any]
GivenMark = Box | Sequence[float] | Mapping[str, Any] | File
_PRINTED = ["origin", "lesion_type", "x", "y", "width", "height", "confidence", "p_malignant", "flagged"]
_PRINTED += ["predicted_shape", "predicted_margin", "unusual"]
_MOST_PRINTED = 8


@dataclass(frozen=True, repr=False, kw_only=True)
class Result(Answer):
    """What `analyse` found. `findings` has the marks in order, and then the detections, surest first."""

    frame: Frame
    model: str

    def table(self) -> pd.DataFrame:
        """A row for each finding, with columns as in the exported table `findings`."""
        return pd.DataFrame([finding_row(finding) for finding in self.findings], columns=FINDING.names)

    def features(self) -> pd.DataFrame:
        """A row for each finding. Detections are measured only by a model that diagnoses them."""
        return pd.DataFrame([finding.features for finding in self.findings], dtype=float)

    def plot(self, most: int = 4) -> Figure:
        """The image with its first `most` findings, and the outline of each from close by."""
        from mammospark.figures import findings_plot

        shown = self.findings[:most]
        captions = [f"{number}: {_caption(finding)}" for number, finding in enumerate(shown)]
        return findings_plot(self.model, self.frame, shown, captions)

    def __repr__(self) -> str:
        (rows, columns), screening = self.frame.shape, self.screening
        facts = {
            "Error": self.error,
            "Suspicion": _number(self.suspicion),
            "Searched for": ", ".join(screening.assessed),
            "Not assessed": "; ".join(screening.not_assessed),
            "Doubtful picture": ", ".join(screening.flags),
            "Dense area, %": _number(screening.dense_percent),
            "Density grade": _number(screening.density_grade),
        }
        lines = [f"{self.frame.modality} image of {columns} x {rows} pixels, {self.status} with {self.model}"]
        lines += [f"{label}: {fact}" for label, fact in facts.items() if fact]
        if not self.findings:
            return "\n".join([*lines, "No findings"])
        table = self.table()[_PRINTED].head(_MOST_PRINTED).dropna(axis="columns", how="all")
        lines.append(table.map(lambda cell: "" if pd.isna(cell) else _number(cell)).to_string())
        more = len(self.findings) - _MOST_PRINTED
        return "\n".join(lines + [f"and {more} more; table() has all"] * (more > 0))


def _number(value: Any) -> Any:
    return f"{value:.3f}" if isinstance(value, float) else value


def _caption(finding: Finding) -> str:
    scores = {"confidence": finding.confidence, "p_malignant": finding.p_malignant}
    said = ", ".join(f"{name} {value:.2f}" for name, value in scores.items() if value is not None)
    return f"{finding.origin} {finding.lesion_type or 'lesion'}\n{said}".strip()


def analyse(
    image: File,
    marks: GivenMark | Sequence[GivenMark] | None = None,
    *,
    model: str | None = None,
    recipe: RecipeSource | None = None,
    screen: bool = False,
    modality: str | None = None,
    spacing_mm: float | tuple[float, float] | None = None,
    laterality: str | None = None,
    frame: int | None = None,
) -> Result:
    """Diagnose the marks of one image, or screen a mammogram that has none. With `screen`, do both.

    `image` is a path, a file's bytes or an array. A mark is a box as (x, y, width, height), a mask of the image's size,
    or a dict of a manifest's columns. Without a `model`, the `recipe` (standard) does all that needs no training.
    The other arguments override the file's header; `spacing_mm` is one number, or (between rows, between columns).
    """
    rows, columns = spacing_mm if isinstance(spacing_mm, tuple | list) else (spacing_mm, spacing_mm)
    row: dict[str, Any] = {"image": _file(image, "image"), "marks": list(map(_mark, _listed(marks))), "frame": frame}
    row |= {"modality": modality, "laterality": laterality, "row_spacing_mm": rows, "column_spacing_mm": columns}
    method = opened(model, recipe)
    seen, answer = Answerer(method.model, method.weights, screen, bytes_or_path).answer(row)
    if answer.status == "failed":
        raise InputError(str(answer.error).replace("row_spacing_mm and column_spacing_mm", "spacing_mm"))
    return Result(**vars(answer), frame=seen, model=method.name)


def _file(given: Any, what: str) -> str | bytes:
    if isinstance(given, str | os.PathLike):
        return str(os.fspath(given))
    if isinstance(given, bytes | bytearray | memoryview):
        return bytes(given)
    if not isinstance(given, np.ndarray):
        raise WrongCall(f"{what}: expected a path, bytes or a NumPy array, not {type(given).__name__}")
    if given.ndim < 2 or given.shape[2:] not in ((), (3,), (4,)) or given.dtype.kind not in "buif" or not given.size:
        raise WrongCall(
            f"{what}: expected numbers as rows x columns, or x 3 or 4 colours, not {given.dtype} {given.shape}"
        )
    # As a file, so that black and white are told from its values in the same way.
    buffer = io.BytesIO()
    tifffile.imwrite(buffer, given, photometric="minisblack" if given.ndim == 2 else "rgb")
    return buffer.getvalue()


def _is_box(given: Any) -> bool:
    is_row = isinstance(given, tuple | list) or (isinstance(given, np.ndarray) and given.ndim == 1)
    return is_row and len(given) > 0 and all(isinstance(side, int | float | np.number) for side in given)


def _listed(marks: Any) -> Sequence[Any]:
    if isinstance(marks, pd.DataFrame):
        return list(marks.filter([*ABOUT_MARK, "mask"]).to_dict("records"))
    return [] if marks is None else marks if isinstance(marks, tuple | list) and not _is_box(marks) else [marks]


def _mark(given: Any) -> dict[str, Any]:
    if isinstance(given, Box):
        return asdict(given)
    if _is_box(given):
        if len(given) != 4:
            raise WrongCall(f"a box is (x, y, width, height), not {tuple(given)}")
        return asdict(Box(*given))
    mark = dict(given) if isinstance(given, Mapping) else {"mask": given}
    for key in mark.keys() - {*ABOUT_MARK, "mask"}:
        raise WrongCall(methods.unknown("key of a mark", key, [*ABOUT_MARK, "mask"]))
    if not (mark.get("mask") is None or isinstance(mark["mask"], float)):
        mark["mask"] = _file(mark["mask"], "a mark's mask")
    return mark
