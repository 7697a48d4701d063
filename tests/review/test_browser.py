"""The report as a reviewer uses it."""

import csv
from dataclasses import astuple

import cv2
import numpy as np
import pytest
from browsing import browser, drag, listed, open_study, page, saved_labels  # noqa: F401
from playwright.sync_api import expect

from mammospark.formats.manifest import read_manifest


@pytest.fixture
def tab(page, report):  # noqa: F811
    page.goto(report.as_uri())
    return page


def panel(tab, name, exam=".exam:not(.earlier)"):
    return tab.locator(f'{exam} .panel[data-name="{name}"]')


def extent(element):
    """On the screen, and without the stroke."""
    return element.evaluate("element => element.getBoundingClientRect().toJSON()")


def grey(element):
    return cv2.imdecode(np.frombuffer(element.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE)


def labels(tab, folder):
    with saved_labels(tab, folder / "labels.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_worklist_sorts_filters_and_leads_through_the_studies_in_its_order(tab, archive):
    hostile = archive.studies["hostile"].patient_id
    assert listed(tab) == ["cancer", hostile, "volume", "unscored"]
    expect(tab.locator("#coverage")).to_contain_text("4 of 1,000 studies")
    heading = tab.locator("#worklist").get_by_role("button", name="Left: suspicion")
    heading.click()
    assert listed(tab)[:2] == [hostile, "cancer"]
    heading.click()
    assert listed(tab)[:2] == ["cancer", hostile]  # those with no score are not the least suspicious

    tab.get_by_label("Missed cancers").check()
    assert listed(tab) == [hostile]
    tab.get_by_label("All", exact=True).check()
    tab.keyboard.type("/top 2024")
    assert listed(tab) == ["cancer", "volume"]
    tab.keyboard.press("Enter")
    expect(tab.locator("#study h1")).to_have_text("cancer")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("#study h1")).to_have_text("volume")
    expect(tab.locator("#position")).to_have_text("2 / 2")

    expect(tab.locator(".frames")).to_contain_text("Frame 8 of 10 (3 drawn)")  # the one with the finding
    tab.keyboard.press(".")
    expect(tab.locator(".frames")).to_contain_text("Frame 10 of 10")
    expect(tab.locator("#hanging polygon")).to_be_hidden()


def test_text_stays_text_and_what_was_not_scored_says_so(tab, archive):
    hostile = archive.studies["hostile"].patient_id
    open_study(tab, hostile)
    open_study(tab, "cancer")
    expect(tab.locator(".detail.selected")).to_contain_text(hostile.replace("_", " "))
    expect(tab.locator(".detail.selected")).to_contain_text("trained on")
    assert tab.locator('img[src="x"]').count() == 0 and tab.title() == "mammospark report"
    assert tab.locator("body").text_content().count("not a medical device") == 1

    open_study(tab, "unscored")
    for place in ("#study > header", "figcaption"):
        expect(tab.locator(place)).to_contain_text("not scored")
    expect(tab.locator("aside")).to_contain_text("It is not cleared")
    tab.get_by_role("link", name="Incomplete").click()
    expect(tab.locator("#incomplete")).to_contain_text("The first 1 of 7")


def test_breasts_hang_back_to_back_at_one_scale_whichever_way_they_were_stored(tab, archive):
    open_study(tab, "cancer")
    pixels_per_mm = []
    for view in archive.studies["cancer"].views:
        picture = panel(tab, view.name).locator("image")
        shown, (width, height) = extent(picture), (float(picture.get_attribute(side)) for side in ("width", "height"))
        pixels_per_mm += [
            shown["width"] / width / view.spacing.column_mm,
            shown["height"] / height / view.spacing.row_mm,
        ]
    assert pixels_per_mm == pytest.approx([pixels_per_mm[0]] * 8, rel=0.01)
    right, left, oblique = (extent(panel(tab, name).locator("image")) for name in ("R CC", "L CC", "R MLO"))
    assert 0 <= left["left"] - right["right"] < 5
    assert oblique["top"] >= right["bottom"] or oblique["left"] >= left["right"]

    # A breast is tallest at the chest wall.
    tissue = (grey(panel(tab, "R CC"))[50:-30] > 25).sum(axis=0)
    assert tissue[-30:].mean() > 2 * tissue[np.flatnonzero(tissue)[:30]].mean()
    expect(panel(tab, "R CC", ".earlier")).to_be_visible()
    tab.keyboard.press("e")
    expect(panel(tab, "R CC", ".earlier")).to_be_hidden()


def test_overlays_toggle_and_the_window_changes_the_picture(tab):
    open_study(tab, "cancer")
    detection, mark = (tab.locator(f"#hanging polygon.{origin}") for origin in ("detected", "marked"))
    seen = []
    for key in "dmood":
        tab.keyboard.press(key)
        seen.append((detection.is_visible(), mark.is_visible()))
    assert seen == [(False, True), (False, False), (True, True), (False, False), (True, False)]

    crop = tab.locator(".selected .crop")
    before = grey(crop) / 255
    tab.locator(".detail.selected").get_by_label("Level").fill("0.4")
    tab.locator(".detail.selected").get_by_label("Width").fill("0.5")
    assert np.median(np.abs(grey(crop) / 255 - np.clip((before - 0.4) / 0.5 + 0.5, 0, 1))) < 0.01
    # The phantom's outline is as wide as the ruler says.
    view = tab.locator(".selected .crop g").first
    ruler, mm = extent(crop.locator(".scale path")), float(crop.locator(".scale text").text_content().split()[0])
    picture = view.locator("image")
    assert extent(picture)["width"] / ruler["width"] * mm == pytest.approx(
        float(picture.get_attribute("width")) * 0.3, 0.02
    )


def test_labels_are_saved_in_the_files_own_pixels(tab, archive, tmp_path):
    flipped, _, marked, _ = archive.studies["cancer"].views
    open_study(tab, "cancer")
    tab.keyboard.press("x")
    tab.keyboard.press("ArrowDown")
    tab.keyboard.press("z")
    tab.keyboard.press("b")
    outline = extent(panel(tab, "R CC").locator("polygon"))
    drag(tab, outline | {"width": outline["width"] / 2})  # the half nearer the nipple
    tab.get_by_label("Lesion type").select_option("distortion")

    rows = {row["opinion"]: row for row in labels(tab, tmp_path)}
    boxes = {opinion: [int(row[side]) for side in ("x", "y", "width", "height")] for opinion, row in rows.items()}
    assert rows["rejected"]["image"] == f"image://{marked.image_id}"
    assert tuple(boxes["rejected"]) == astuple(marked.findings[0].finding.box)
    x, y, width, height = astuple(flipped.findings[0].finding.box)
    assert boxes["confirmed"] == pytest.approx([x + width / 2, y, width / 2, height], abs=2)
    manifest = read_manifest(tmp_path / "labels.csv")
    assert not manifest.problems
    said = {(row.opinion, row.lesion_type, row.label_source, row.pathology) for row in manifest.rows}
    assert said == {("rejected", "mass", "reader", None), ("confirmed", "distortion", "reader", None)}

    # The next manifest takes back what was removed, by naming its image with nothing on it.
    tab.keyboard.press("x")
    taken_back = [(row["image"], row["x"]) for row in labels(tab, tmp_path) if not row["opinion"]]
    assert taken_back == [(f"image://{flipped.image_id}", "")]
    assert not read_manifest(tmp_path / "labels.csv").problems


def test_labels_outlast_a_reload_and_a_new_report_and_stay_with_their_lake(tab, archive, report, tmp_path):
    other = tab.context.new_page()
    other.goto(report.as_uri())
    open_study(other, "volume")
    open_study(tab, "cancer")
    tab.keyboard.press("c")
    other.keyboard.press("x")
    expect(tab.locator("#unsaved")).to_have_text("2 labels, 2 not saved")
    tab.reload()
    expect(tab.locator(".finding.selected .opinion")).to_have_text("confirmed")

    tab.goto(archive.write(tmp_path / "again", only=["cancer"]).as_uri())
    expect(tab.locator("#worklist .labelled")).to_have_text("1 confirmed")
    assert {(row["frame"], row["opinion"]) for row in labels(tab, tmp_path)} == {("0", "confirmed"), ("7", "rejected")}
    tab.goto(archive.write(tmp_path / "stranger", lake_key="f" * 16, only=["cancer"]).as_uri())
    expect(tab.get_by_role("button", name="Save labels")).to_be_disabled()
