"""Headless Chromium on a report on disk. Any console message or request off the disk fails the test."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


# Playwright runs an event loop for as long as it is open, which no other module's tests should meet.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    complaints = []
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.on("console", lambda message: complaints.append(message.text))
        context.on("weberror", lambda error: complaints.append(str(error.error)))
        context.on("requestfailed", lambda request: "ABORTED" in request.failure or complaints.append(request.url))
        context.on("request", lambda request: request.url.startswith("file:") or complaints.append(request.url))
        yield context.new_page()
    assert not complaints


def listed(page, sheet="worklist"):
    return page.locator(f"#{sheet} tbody tr:visible .patient a").all_inner_texts()


def open_study(page, title):
    page.get_by_role("link", name="Worklist").click()
    page.locator("#worklist").get_by_role("link", name=title, exact=True).click()
    page.get_by_role("heading", name=title, exact=True).wait_for()


def drag(page, box):
    """Across a rectangle of the screen, as Playwright gives one."""
    page.mouse.move(box["x"], box["y"])
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + box["height"], steps=2)
    page.mouse.up()


def saved_labels(page, file):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save labels").click()
    download.value.save_as(file)
    return file
