"""A report made from plain records and phantoms, with no lake, and a browser to open it in."""

import datetime
import hashlib
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
import pytest

from mammospark.imaging import phantoms
from mammospark.imaging.patches import contour
from mammospark.records import Box, Finding, Frame, Greyscale, Reason, SimilarCase, Spacing
from mammospark.review.folder import Folder
from mammospark.review.pages import publish, study_page
from mammospark.review.pictures import Film
from mammospark.review.studies import Contents, Listing, Shown, Side, Study, View

HOSTILE = "=cmd|'/c calc'!A1</script><img src=x onerror=\"document.title='run'\">"


@dataclass
class Archive:
    frames: dict = field(default_factory=dict)
    studies: dict = field(default_factory=dict)

    def add(self, name, phantom, modality, side, view, confidence=None, flip=False, **about):
        pixels, mask = phantom.pixels, phantom.mask
        if flip:
            pixels, mask = pixels[:, ::-1].copy(), mask[:, ::-1].copy()
        image_id, findings = hashlib.sha256(name.encode()).hexdigest()[:32], ()
        greyscale = Greyscale((0, 4095 if modality == "MG" else 255), (0, 1))
        if mask is not None:
            box = Box.around(mask)
            finding = Finding(
                *("marked" if confidence is None else "detected", box, "mass", contour(mask[box.slices], box), "box"),
                confidence=confidence,
                p_malignant=0.8,
                predicted_margin="spiculated",
                reasons=(Reason("shape_solidity", 0.7, 0.9, 1.2),),
                similar_cases=(SimilarCase("here", "malignant", 0.3), SimilarCase("elsewhere", "benign", 0.4)),
            )
            findings = (Shown(f"{image_id}{about.get('frame', 0)}", finding, reading={"margin": HOSTILE}),)
        made = View(
            image_id, modality, side, view, spacing=phantom.spacing, status="scored", findings=findings, **about
        )
        self.frames[image_id, made.frame] = Frame(pixels, greyscale, modality, phantom.spacing, side)
        return made

    def load(self, view):
        return self.frames[view.image_id, view.frame]

    def write(self, out, lake_key="0123456789abcdef", only=None):
        folder, scripts = Folder(out), {}
        studies = [study for name, study in self.studies.items() if only is None or name in only]
        view = self.studies["cancer"].views[0]
        case = Film.of(self.load(view)).thumbnail(view.findings[0].finding.box)
        for study in studies:
            page = study_page(study, self.load, {"here": case.name})
            folder.add([case, page.script, *page.pictures])
            scripts[study.key] = page.script.name
        incomplete = Listing((self.studies["unscored"],), 7)
        contents = Contents(lake_key, "screen version 1", Listing(tuple(studies), 1000), incomplete=incomplete)
        publish(folder, contents, scripts)
        return out / "index.html"


@pytest.fixture(scope="session")
def archive():
    """The cancer's R CC is stored facing the wrong way, and has pixels that are twice as tall as wide."""
    made = Archive()

    def mammogram(name, side, view, malignant=None, confidence=None, flip=False, **size):
        phantom = phantoms.mammogram(len(name), malignant=malignant, laterality=side, view=view, **size)
        return made.add(f"{name} {side} {view}", phantom, "MG", side, view, confidence, flip)

    def study(name, views, *sides, **about):
        about = {"patient_id": name, "date": datetime.date(2024, 5, 1), "listed": "top"} | about
        images = len({view.image_id for view in views})
        made.studies[name] = Study(
            name, modalities=(views[0].modality,), images=images, sides=sides, views=views, **about
        )

    earlier = Study("before", date=datetime.date(2022, 4, 1), views=(mammogram("before", "R", "CC"),))
    views = (
        mammogram("cancer", "R", "CC", True, 0.9, True, shape=(384, 600), spacing_mm=Spacing(0.4, 0.2)),
        mammogram("cancer", "L", "MLO"),
        mammogram("cancer", "R", "MLO", True),
        mammogram("cancer", "L", "CC"),
    )
    study("cancer", views, Side("R", "complete", 0.9), Side("L", "complete", 0.02), earlier=(earlier,), trained_on=True)
    missed = Side("L", "complete", 0.1, cancer=True, missed="not detected")
    study("hostile", (mammogram("hostile", "L", "CC"),), missed, patient_id=HOSTILE, issuer=HOSTILE, listed="cancer")
    slices = [phantoms.ultrasound(frame, malignant=True if frame == 7 else None) for frame in (0, 7, 9)]
    views = tuple(
        made.add("volume", one, "US", "L", None, frame=frame, frames=10)
        for frame, one in zip((0, 7, 9), slices, strict=True)
    )
    study("volume", views, Side("L", "complete", p_marked=0.8))
    unscored = replace(mammogram("unscored", "L", "CC"), status="unscored")
    study("unscored", (unscored,), Side("L"), listed="sample")
    return made


@pytest.fixture(scope="session")
def report(archive, tmp_path_factory):
    return archive.write(tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="session")
def decoded():
    return lambda file: cv2.imdecode(np.frombuffer(file.content, np.uint8), cv2.IMREAD_UNCHANGED)
