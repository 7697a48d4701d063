"""What the report says of studies. No record here has a place for a path, a name or a reject's reason."""

from __future__ import annotations

import datetime
import hashlib
from dataclasses import dataclass, field

from mammospark.records import KINDS, Finding, Spacing


@dataclass(frozen=True)
class Shown:
    """A finding, with what people said of it."""

    mark_id: str
    finding: Finding
    lesion_p_malignant: float | None = None
    pathology: str | None = None
    reading: dict[str, str] = field(default_factory=dict)
    """The radiologist's shape, margin and assessment, as far as they are known."""
    by_reader: bool = False
    opinion: str | None = None
    """A reader's, if the lake has one."""


@dataclass(frozen=True)
class View:
    """One frame of one image."""

    image_id: str
    modality: str | None
    laterality: str | None = None
    view: str | None = None
    kind: str = KINDS[0]
    frame: int = 0
    frames: int = 1
    spacing: Spacing | None = None
    status: str = "unscored"
    flags: tuple[str, ...] = ()
    findings: tuple[Shown, ...] = ()
    weaker: int = 0
    """Detections that are left out."""

    @property
    def name(self) -> str:
        """
        >>> View("0", "MG", "R", "MLO").name, View("0", "US").name, View("0", "MG", "L", "CC", "spot").name
        ('R MLO', 'US', 'L CC spot')
        """
        words = self.laterality, self.view or self.modality, None if self.kind == KINDS[0] else self.kind
        return " ".join(filter(None, words)) or "Image"


@dataclass(frozen=True)
class Side:
    """One breast in one study."""

    laterality: str | None
    status: str = "unscored"
    suspicion: float | None = None
    p_malignant: float | None = None
    p_marked: float | None = None
    """The highest `lesion_p_malignant` among its marks."""
    recalled: bool | None = None
    not_assessed: tuple[str, ...] = ()
    density: int | None = None
    cancer: bool = False
    unsided: bool = False
    """Whether the cancer is known only of its study, and may be in the other breast."""
    missed: str | None = None
    """How a known cancer was missed, if it was."""


@dataclass(frozen=True)
class Study:
    identity: str
    patient_id: str | None = None
    issuer: str | None = None
    date: datetime.date | None = None
    modalities: tuple[str, ...] = ()
    images: int = 0
    unread: int = 0
    """Files of the study that could not be read."""
    sides: tuple[Side, ...] = ()
    trained_on: bool | None = False
    """None if that is not known."""
    flags: tuple[str, ...] = ()
    listed: str = ""
    """Why it is drawn: "top", "sample", or "cancer" for a known one that was, or may have been, missed."""
    views: tuple[View, ...] = ()
    earlier: tuple[Study, ...] = ()
    """The latest first."""

    @property
    def key(self) -> str:
        """Its address in the report, which stays out of the browser's history as anything but a hash."""
        return hashlib.sha256(self.identity.encode()).hexdigest()[:16]

    @property
    def title(self) -> str:
        """An image with no patient or study goes by the start of its `image_id`, which `export images` lists."""
        return self.patient_id or f"No patient id ({self.key[:6] if '|' in self.identity else self.identity[:8]})"

    @property
    def not_assessed(self) -> list[str]:
        return list(dict.fromkeys(what for side in self.sides for what in side.not_assessed))

    def side(self, laterality: str | None) -> Side | None:
        return next((side for side in self.sides if side.laterality == laterality), None)

    def highest(self, score: str) -> float | None:
        return max((value for side in self.sides if (value := getattr(side, score)) is not None), default=None)


@dataclass(frozen=True)
class Listing:
    """The first few of a number of studies."""

    studies: tuple[Study, ...] = ()
    total: int = 0


@dataclass(frozen=True)
class Contents:
    """All that the first page shows."""

    lake_key: str
    """Labels are kept under it: the same for every report of one lake, and for no other lake's."""
    model: str | None
    worklist: Listing
    missed: int = 0
    """Studies with a known missed cancer, drawn or not."""
    selection: bool = False
    """Whether `--where` narrowed the lake down."""
    incomplete: Listing = Listing()
    flagged: Listing = Listing()
    flags: dict[str, int] = field(default_factory=dict)
    """Studies with each quality flag."""
    rejects: dict[tuple[str, str], int] = field(default_factory=dict)
    """By stage and cause."""
