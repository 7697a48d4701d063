"""The first page, and each study's page with its pictures."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources

import jinja2
import numpy as np
from numpy.typing import NDArray

from mammospark.records import Failure, Frame, attempt
from mammospark.review import wording
from mammospark.review.folder import SIGNATURE, File, Folder, address
from mammospark.review.hanging import Panel, Placement, Plane, hang
from mammospark.review.pictures import Film, Picture, surroundings
from mammospark.review.studies import Contents, Shown, Study, View

_SCRIPTS = ("labels", "tables", "viewer", "findings", "navigation")


@dataclass(frozen=True)
class Page:
    script: File
    """A script, since a page on disk may load nothing else. It hands the study's HTML to the first page."""
    pictures: list[File]
    undrawn: int
    """Frames that have no picture."""


@dataclass(frozen=True)
class Card:
    """A finding in the list beside the hanging."""

    number: int
    shown: Shown
    view: View
    crop: Picture | None
    placement: Placement


def study_page(study: Study, load: Callable[[View], Frame], cases: Mapping[str, str]) -> Page:
    """`cases` names the pictures of similar cases, by mark_id. One frame is in memory at a time."""
    exams = [study, *study.earlier]
    planes = [[_plane(view, load, exam is study) for view in exam.views] for exam in exams]
    hangings = [hang(own) for own in planes]
    cards = _cards([slot for group in hangings[0] for slot in group if isinstance(slot, Panel)])
    template = _templates().get_template("study.html")
    html = template.render(study=study, exams=list(zip(exams, hangings, strict=True)), cards=cards, cases=cases)
    drawn = [picture for own in planes for plane in own for picture in (plane.picture, *plane.crops.values())]
    script = File.of(f"studyLoaded({json.dumps(study.key)}, {json.dumps(html)});\n".encode(), ".js")
    return Page(script, [picture.file for picture in drawn if picture], drawn.count(None))


def _plane(view: View, load: Callable[[View], Frame], current: bool) -> Plane:
    def draw() -> Plane:
        film = Film.of(load(view))
        crops = {shown.mark_id: film.crop(shown.finding.box) for shown in view.findings if current}
        whole = film.whole(fine=current and (view.frames == 1 or bool(crops)))
        return Plane(view, whole, film.frame.shape, film.wall_right, crops)

    if view.kind == "screen capture" and not view.findings:  # a dose report, say, with her name
        return Plane(view)
    # The fault's text may quote a path, so the page says only that there is no picture.
    return Plane(view) if isinstance(plane := attempt(draw), Failure) else plane


def _cards(panels: list[Panel]) -> list[Card]:
    """Marks first, then detections, each from the most suspicious down."""
    found = [(shown, plane, panel) for panel in panels for plane in panel.planes for shown in plane.view.findings]
    found.sort(key=lambda one: _priority(one[0]))
    cards = []
    for number, (shown, plane, panel) in enumerate(found, 1):
        flipped = bool((hung := panel.placement) and hung.flipped)
        placement = Placement(surroundings(shown.finding.box, plane.view.spacing), plane.view, flipped)
        cards.append(Card(number, shown, plane.view, plane.crops.get(shown.mark_id), placement))
    return cards


def _priority(shown: Shown) -> tuple[bool, float, float]:
    finding = shown.finding
    return finding.origin == "detected", -(finding.confidence or 0), -(finding.p_malignant or 0)


def publish(folder: Folder, contents: Contents, scripts: Mapping[str, str]) -> None:
    """`scripts` names each drawn study's script, by its key."""
    static = resources.files("mammospark.review") / "static"
    script = File.of(b"\n".join((static / f"{name}.js").read_bytes() for name in _SCRIPTS), ".js")
    style = File.of(b"\n".join((static / f"{name}.css").read_bytes() for name in ("report", "study")), ".css")
    folder.add([script, style])
    template = _templates().get_template("index.html")
    folder.publish(template.render(**vars(contents), scripts=scripts, script=script, style=style, signature=SIGNATURE))


def _points(outline: NDArray[np.float64]) -> str:
    """In SVG the first pixel's centre is at (0.5, 0.5)."""
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in outline[:: len(outline) // 1000 + 1] + 0.5)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("mammospark.review"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals["wording"] = wording
    templates.filters |= {"percent": wording.percent, "points": _points, "address": address, "thousands": "{:,}".format}
    return templates
