from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammospark.imaging import phantoms
from mammospark.records import Box, Finding, Frame, Greyscale, Spacing, WrongCall
from mammospark.review import wording
from mammospark.review.folder import Folder
from mammospark.review.hanging import Placement, Plane, hang
from mammospark.review.pages import study_page
from mammospark.review.pictures import Film
from mammospark.review.studies import View


def hung(*names):
    views = [View(str(number), *name) for number, name in enumerate(names)]
    return [
        [f"no {slot}" if isinstance(slot, str) else slot.view.name for slot in group]
        for group in hang(map(Plane, views))
    ]


def test_views_hang_in_pairs_with_the_right_breast_first():
    names = [("US", "L"), ("MG", "L", "MLO"), ("MG", "L", "CC", "spot"), ("MG", "L", "CC"), ("MG", "R", "CC"), ("MG",)]
    assert hung(*names) == [["R CC", "L CC"], ["no R MLO", "L MLO"], ["L CC spot"], ["MG"], ["L US"]]
    assert hung(("MG", "L", "MLO"), ("MG", "L", "CC"), ("MG", "L", "CC")) == [["L CC"], ["L CC"], ["L MLO"]]


@given(st.tuples(*[st.integers(1, 3000)] * 4), st.floats(0.02, 1), st.floats(0.02, 1), st.booleans())
def test_a_window_fills_its_panel_exactly(sides, row_mm, column_mm, flipped):
    window = Box(*sides)
    a, b, c, d, e, f = Placement(window, View("0", "MG", spacing=Spacing(row_mm, column_mm)), flipped).matrix
    corners = np.array([[window.x, window.y], [window.x + window.width, window.y + window.height]]) @ [[a, b], [c, d]]
    width, height = window.width * column_mm, window.height * row_mm
    expected = [[width, 0], [0, height]] if flipped else [[0, 0], [width, height]]
    assert corners + np.array([e, f]) == pytest.approx(np.array(expected), abs=1e-6)


def test_a_size_is_of_the_tissue_and_not_of_the_pixels():
    angle = np.linspace(0, 2 * np.pi, 200)
    tilted = np.stack([10 * np.cos(angle), 6 * np.sin(angle)], 1) @ [[0.8, 0.6], [-0.6, 0.8]]
    finding = Finding("marked", Box(0, 0, 1, 1), None, tilted / (0.1, 0.25), "box")
    assert wording.size(finding, Spacing(row_mm=0.25, column_mm=0.1)) == "20 \u00d7 12 mm"
    assert wording.size(replace(finding, outline=tilted), None) == "20 \u00d7 12 px"


def test_no_picture_shows_a_banner_and_a_crop_keeps_every_pixel(decoded):
    scan = (phantoms.ultrasound(1, malignant=True).pixels * 0.6).astype(np.uint8)
    screen = np.pad(scan, ((60, 0), (0, 0)))
    screen[20:45, ::6] = 255
    film = Film.of(Frame(screen, Greyscale((0, 255), (0, 1)), "US"))
    near = Box(200, 62, 60, 60)
    crop = film.crop(near)
    for file in (film.whole(True).file, film.whole(False).file, crop.file, film.thumbnail(near)):
        assert 100 < decoded(file).max() < 200
    assert crop.window.y < 40
    assert (decoded(crop.file)[70 - crop.window.y :] == screen[crop.window.slices][70 - crop.window.y :]).all()


def test_a_frame_that_cannot_be_read_leaves_a_page_that_names_no_path(archive):
    def load(view):
        raise OSError("/archive/Doe_Jane/1.dcm")

    page = study_page(archive.studies["cancer"], load, {})
    assert page.undrawn == 5 and not page.pictures
    assert b"Not shown" in page.script.content and b"Doe" not in page.script.content


def test_writing_over_a_report_leaves_none_of_its_patients_and_all_other_files(archive, tmp_path):
    def files(folder):
        return {file.relative_to(folder) for file in folder.rglob("*") if file.is_file()}

    out = archive.write(tmp_path / "twice", only=["cancer", "volume"]).parent
    mine = [out / "labels.csv", out / "report-files" / "sketch.png", out / "report-files" / f"{'a' * 32}.png"]
    for file in mine:
        file.write_text("mine")
    archive.write(out, only=["volume"])
    fresh = archive.write(tmp_path / "once", only=["volume"]).parent
    assert files(out) == files(fresh) | {file.relative_to(out) for file in mine}


def test_another_index_or_a_file_in_the_way_is_refused(tmp_path):
    (tmp_path / "index.html").write_text("<p>My site")
    with pytest.raises(WrongCall, match="is not a report"):
        Folder(tmp_path)
    with pytest.raises(WrongCall, match="name a folder"):
        Folder(tmp_path / "index.html" / "below")
