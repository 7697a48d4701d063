"""Where each view hangs, and the way from its pixels to the screen's millimetres."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from mammospark.records import KINDS, Box
from mammospark.review.pictures import Picture, steps
from mammospark.review.studies import View

_FIRST = ("CC", "MLO")


@dataclass(frozen=True)
class Plane:
    """A frame as it was drawn. It has no picture if it could not be."""

    view: View
    picture: Picture | None = None
    shape: tuple[int, int] = (1, 1)
    wall_right: bool = False
    crops: dict[str, Picture] = field(default_factory=dict)
    """By mark_id."""


@dataclass(frozen=True)
class Placement:
    """A window of a frame, laid out from (0, 0) in millimetres, or in pixels when the spacing is unknown."""

    window: Box
    view: View
    flipped: bool

    @property
    def width(self) -> float:
        return self.window.width * steps(self.view.spacing).column_mm

    @property
    def height(self) -> float:
        return self.window.height * steps(self.view.spacing).row_mm

    @property
    def matrix(self) -> tuple[float, ...]:
        """As SVG takes it. Overlays stay in the file's pixels, and the page inverts this for a box that is drawn."""
        step, window = steps(self.view.spacing), self.window
        across, start = (-step.column_mm, window.x + window.width) if self.flipped else (step.column_mm, window.x)
        return across, 0, 0, step.row_mm, -start * across, -window.y * step.row_mm

    def tip(self, outline: NDArray[np.float64], top: bool) -> tuple[float, float]:
        """An outline's highest point, or its lowest."""
        across, _, _, down, x, y = self.matrix
        column, row = outline[(np.argmin if top else np.argmax)(outline[:, 1])] + 0.5
        return float(column * across + x), float(row * down + y)


@dataclass(frozen=True)
class Panel:
    """One image, with those of its frames that are shown."""

    planes: tuple[Plane, ...]

    @property
    def view(self) -> View:
        return self.planes[0].view

    @property
    def wall(self) -> str | None:
        """The edge of the panel that the chest wall is at. The viewer faces the patient."""
        return {"R": "right", "L": "left"}.get(self.view.laterality or "") if self.view.modality == "MG" else None

    @property
    def placement(self) -> Placement | None:
        drawn = [plane for plane in self.planes if plane.picture]
        if not drawn:
            return None
        boxes = [plane.picture.window for plane in drawn if plane.picture]
        boxes += [shown.finding.box for plane in drawn for shown in plane.view.findings]
        # The slices at a volume's ends show little, so all of them vote on which way it faces.
        wall_right = 2 * sum(plane.wall_right for plane in drawn) > len(drawn)
        flipped = self.wall is not None and wall_right != (self.wall == "right")
        return Placement(reduce(Box.joined, boxes), self.view, flipped)


def hang(planes: Sequence[Plane]) -> list[list[Panel | str]]:
    """Groups of panels, from left to right: each projection's right and left breast back to back, then the rest.

    A text names a CC or MLO view that one breast lacks, although it was imaged and the other has it.
    """
    images: dict[str, list[Plane]] = {}
    for plane in sorted(planes, key=lambda plane: (_order(plane.view), plane.view.image_id, plane.view.frame)):
        images.setdefault(plane.view.image_id, []).append(plane)
    panels = [Panel(tuple(own)) for own in images.values()]
    paired = [panel for panel in panels if panel.wall]
    sides = [side for side in "RL" if any(panel.view.laterality == side for panel in paired)]
    groups: list[list[Panel | str]] = []
    for kind, name in dict.fromkeys((panel.view.kind, panel.view.view) for panel in paired):
        alike = [panel for panel in paired if (panel.view.kind, panel.view.view) == (kind, name)]
        columns = [[panel for panel in alike if panel.view.laterality == side] for side in sides]
        for repeat, pair in enumerate(zip_longest(*columns)):
            expected = not repeat and kind == KINDS[0] and name in _FIRST
            slots = [panel or f"{side} {name}" for side, panel in zip(sides, pair, strict=True)]
            groups.append([slot for slot in slots if expected or isinstance(slot, Panel)])
    return groups + [[panel] for panel in panels if not panel.wall]


def _order(view: View) -> tuple[bool, int, int, str, bool]:
    rank = _FIRST.index(view.view) if view.view in _FIRST else len(_FIRST)
    return view.modality != "MG", KINDS.index(view.kind), rank, view.view or "", view.laterality != "R"
