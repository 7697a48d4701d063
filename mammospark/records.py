"""The things that every layer speaks of: frames, marks, patches and findings."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PurePath
from typing import Any, Literal, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.float32]
"""Brightness as displayed, from 0 (black) to 1 (white)."""
Mask = NDArray[np.bool_]
Modality = Literal["MG", "US"]
KINDS = (
    *("2-D", "synthetic 2-D", "tomosynthesis", "for processing", "contrast"),
    *("spot", "magnified", "specimen", "screen capture"),
)
"""How an image was made. One that says nothing of it is of the first kind."""


class InputError(Exception):
    """Something that the user gave cannot be used. The message names the cause and the way out."""


class WrongCall(InputError):
    """The arguments are at fault, and not the data."""


class Unread(InputError):
    """A file that gives no image. `facts` has what its header says of whose it is."""

    def __init__(self, message: str, facts: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.facts = facts or {}


class Skipped(Unread):
    """A sound file that is no breast image, such as a report. Archives are full of them, so they fail no job."""


class Damaged(Unread):
    """An image whose pixels cannot be read."""


@dataclass(frozen=True)
class Failure:
    """Why one file or mark gave no result. A passing fault is tried again by the next run."""

    reason: str
    passing: bool = False


Result = TypeVar("Result")


def attempt(action: Callable[..., Result], *arguments: Any) -> Result | Failure:
    """One bad item must not stop a million others."""
    try:
        return action(*arguments)
    except Exception as error:
        return failure_of(error)


def failure_of(error: Exception) -> Failure:
    """Only a fault of the input itself is final."""
    if isinstance(error, InputError):
        return Failure(str(error))
    origin = traceback.extract_tb(error.__traceback__)[-1]
    where = "" if isinstance(error, OSError) else f" ({PurePath(origin.filename).name}, line {origin.lineno})"
    return Failure(f"{type(error).__name__}: {error}{where}", passing=True)


@dataclass(frozen=True)
class Spacing:
    """Distance between rows, and between columns."""

    row_mm: float
    column_mm: float


@dataclass(frozen=True)
class Box:
    """Whole pixels: `x` and `y` are the first column and row, from 0 at the top left."""

    x: int
    y: int
    width: int
    height: int

    @classmethod
    def around(cls, mask: Mask) -> Box:
        """The tight box of a mask that is not empty.

        >>> Box.around(np.array([[0, 0, 0], [0, 1, 1]], bool))
        Box(x=1, y=1, width=2, height=1)
        """
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        return cls(int(columns[0]), int(rows[0]), int(columns[-1] - columns[0] + 1), int(rows[-1] - rows[0] + 1))

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        """As (x, y), with the first pixel's centre at (0, 0)."""
        return self.x + (self.width - 1) / 2, self.y + (self.height - 1) / 2

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def contains(self, x: float, y: float) -> bool:
        return self.x - 0.5 <= x <= self.x + self.width - 0.5 and self.y - 0.5 <= y <= self.y + self.height - 0.5

    def moved(self, x: int, y: int) -> Box:
        return Box(self.x + x, self.y + y, self.width, self.height)

    def grown(self, x: int, y: int) -> Box:
        return Box(self.x - x, self.y - y, self.width + 2 * x, self.height + 2 * y)

    def joined(self, other: Box) -> Box:
        left, top = min(self.x, other.x), min(self.y, other.y)
        right = max(self.x + self.width, other.x + other.width)
        return Box(left, top, right - left, max(self.y + self.height, other.y + other.height) - top)

    def clipped(self, shape: tuple[int, ...]) -> Box:
        """The part inside an image of this shape; its area is 0 when there is none.

        >>> Box(-2, 3, 6, 10).clipped((8, 8))
        Box(x=0, y=3, width=4, height=5)
        """
        left, top = max(self.x, 0), max(self.y, 0)
        right, bottom = min(self.x + self.width, shape[1]), min(self.y + self.height, shape[0])
        return Box(left, top, max(right - left, 0), max(bottom - top, 0))


@dataclass(frozen=True)
class Greyscale:
    """How stored values are displayed: straight lines between knots, and flat beyond the ends.

    One curve stands for bit depth, rescale, window, look-up table and inversion, so none is applied twice.

    >>> Greyscale(stored=(0, 100), grey=(1, 0))(np.array([[0, 25, 200]]))
    array([[1.  , 0.75, 0.  ]], dtype=float32)
    """

    stored: tuple[float, ...]
    grey: tuple[float, ...]

    def __call__(self, pixels: NDArray[Any]) -> Grey:
        if pixels.ndim > 1 and len(pixels) > 1 and pixels.size > 2**18:
            # In strips, as either way below makes copies of eight bytes for each pixel.
            grey, rows = np.empty(pixels.shape[:2], np.float32), max(2**18 // pixels[0].size, 1)
            for top in range(0, len(pixels), rows):
                grey[top : top + rows] = self(pixels[top : top + rows])
            return grey
        if pixels.ndim < 3 and pixels.dtype in (np.uint8, np.uint16):
            return _displayed(tuple(self.stored), tuple(self.grey), 256**pixels.itemsize).take(pixels, mode="wrap")
        if pixels.ndim == 3:
            # BT.601 luma in whole thousandths, so that equal channels give back exactly their value.
            pixels = pixels[..., :3].astype(np.float64) @ np.array([299.0, 587.0, 114.0]) / 1000
        return np.interp(pixels, self.stored, self.grey).astype(np.float32)

    @property
    def span(self) -> float:
        """Stored levels between black and white."""
        return self.stored[-1] - self.stored[0]


@lru_cache(maxsize=8)
def _displayed(stored: tuple[float, ...], grey: tuple[float, ...], levels: int) -> Grey:
    return np.interp(np.arange(levels), stored, grey).astype(np.float32)


class Pixels(Protocol):
    """An array, or something that decodes only the part that is asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, window: tuple[slice, slice], /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Frame:
    """One 2-D picture. `pixels` holds stored values, as rows x columns or rows x columns x channels."""

    pixels: Pixels
    greyscale: Greyscale
    modality: Modality | None = None
    spacing: Spacing | None = None
    laterality: str | None = None
    kind: str = KINDS[0]

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    def grey(self, box: Box | None = None) -> Grey:
        """The displayed brightness inside a box that lies in the frame, or of all of it."""
        rows, columns = self.shape
        return self.greyscale(self.pixels[(box or Box(0, 0, columns, rows)).slices])


@dataclass(frozen=True, eq=False)
class Mark:
    """A lesion as a person marked it. A mask, where there is one, covers `mask_box`, or else the box."""

    box: Box
    mask: Mask | None = None
    lesion_type: str | None = None
    reading: dict[str, str | None] = field(default_factory=dict)
    """The radiologist's descriptors. They never reach a patch, and so no image step."""
    mask_box: Box | None = None

    def mask_in(self, window: Box) -> Mask:
        """The mask as it appears in a window of the frame; the filled box if there is none."""
        place = (self.mask_box or self.box).moved(-window.x, -window.y)
        canvas = np.zeros((window.height, window.width), bool)
        seen = place.clipped(canvas.shape)
        canvas[seen.slices] = True if self.mask is None else self.mask[seen.moved(-place.x, -place.y).slices]
        return canvas


@dataclass(frozen=True, eq=False)
class Detection:
    """A lesion as a detector found it. A mask, where there is one, has the size of the box."""

    box: Box
    lesion_type: Literal["mass", "calcification"]
    confidence: float
    mask: Mask | None = None
    measures: dict[str, float] = field(default_factory=dict)
    """What the detector measured, such as a cluster's count and extent."""


@dataclass(frozen=True, eq=False)
class Patch:
    """A lesion with its surroundings: all that enhancements, outline methods and feature families get to see.

    It ends where the frame ends, so the box may touch its border. `box` and `spacing` are in the patch's own pixels.
    `pixels * span` is on the scale of the file's grey levels.
    """

    pixels: Grey
    box: Box
    modality: Modality | None = None
    spacing: Spacing | None = None
    span: float = 255.0

    @property
    def polarity(self) -> int:
        """1 where lesions are brighter than the tissue round them (X-ray), -1 where they are darker (ultrasound)."""
        if self.modality is None:
            raise InputError("the modality is unknown: ingest again with --modality, or with a modality column")
        return 1 if self.modality == "MG" else -1


@dataclass(frozen=True)
class Feature:
    """An entry in the dictionary of features. `name` leaves out the family's prefix."""

    name: str
    unit: str
    definition: str
    ibsi: str = ""


@dataclass(frozen=True)
class Reason:
    """A feature that drove a score: the log odds would fall by `effect` if it had its `typical` value."""

    feature: str
    value: float | None
    typical: float | None
    effect: float


@dataclass(frozen=True)
class SimilarCase:
    mark_id: str
    pathology: str
    distance: float


@dataclass(frozen=True, eq=False)
class Finding:
    """A mark or a detection, outlined and measured. Coordinates are the frame's pixels."""

    origin: Literal["marked", "detected"]
    box: Box
    lesion_type: str | None
    outline: NDArray[np.float64]
    """Points as [x, y]."""
    outline_source: Literal["mask", "box"]
    """Whether the outline was given as a mask or drawn from the box."""
    features: dict[str, float] = field(default_factory=dict)
    confidence: float | None = None
    p_malignant: float | None = None
    measures: dict[str, float] = field(default_factory=dict)
    """What a detector has to say of it, such as a cluster's count."""
    flagged: bool | None = None
    """Whether `p_malignant` reaches the model's threshold."""
    predicted_shape: str | None = None
    predicted_margin: str | None = None
    reasons: tuple[Reason, ...] = ()
    similar_cases: tuple[SimilarCase, ...] = ()
    unusual: str | None = None
    """How the finding is unlike the training data, if it is."""
