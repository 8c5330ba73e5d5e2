"""Widgets in JupyterLab, and the site, in Chromium with real input."""

import pytest
from browsing import DEMOS, NEEDS_CHROMIUM, RECORD_ERRORS, watched_page
from playwright.sync_api import expect

from detlab.cli import main
from detlab.core.paths import COURSE
from detlab.teach.lessons import find_solutions

pytest_plugins = ["browsing"]
pytestmark = NEEDS_CHROMIUM


@pytest.fixture
def run(browser, lab):
    """Runs code in a new notebook, and gives the page."""
    with watched_page(browser, lab[0], width=1200, height=1400) as page:

        def start(source):
            lab[1](page, RECORD_ERRORS + "\nimport torch", source)
            return page

        yield start


def drag(page, element, dx, dy, at=(0.5, 0.5)):
    box = element.bounding_box()
    x, y = box["x"] + at[0] * box["width"], box["y"] + at[1] * box["height"]
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + dx, y + dy, steps=6)
    page.mouse.up()


def caption(page):
    return page.locator(".jp-OutputArea p[aria-live]")


def test_iou_demo(run):
    page = run(DEMOS["iou"])
    expect(caption(page)).to_contain_text("IoU 0.14")
    expect(page.get_by_text("Validate")).to_have_count(0)
    drag(page, page.locator("[data-handle='B']"), -120, -60)
    expect(caption(page)).to_contain_text("IoU 1.00")
    drag(page, page.locator("[data-handle='B size']"), -100, 0)
    expect(caption(page)).to_contain_text("IoU 0.50")


def test_nms_demo(run):
    page = run(DEMOS["nms"])
    expect(caption(page)).to_contain_text("Step 0")
    for words in [
        "B1 has the highest",
        "B1 suppresses B2 (IoU 0.70), B3 (IoU 0.65)",
        "B4 has",
        "B5 (IoU 0.60)",
    ]:
        page.get_by_label("step", exact=True).press("ArrowRight")
        expect(caption(page)).to_contain_text(words)


def test_threshold_demo(run):
    page = run(DEMOS["threshold"])
    expect(caption(page)).to_contain_text("Above 0.70: TP")
    page.get_by_label("confidence threshold").press("End")
    expect(caption(page)).to_contain_text("no detections")
    drag(page, page.get_by_label("confidence threshold"), -600, 0, at=(0.98, 0.5))
    expect(caption(page)).to_contain_text("Above 0.05: TP")


def test_part_demo(run):
    page = run(DEMOS["part"])
    expect(caption(page)).to_contain_text("moved by (0, 0)")
    drag(page, page.locator("[data-handle='shift']"), 200, -200)
    expect(caption(page)).to_contain_text("moved by (4, -4)")


def test_a_failing_callback_is_noticed(run, lab):
    page = run("demo = helpers.iou_demo()\ndemo._draw = lambda **_: 1 / 0\ndemo")
    expect(caption(page)).to_contain_text("IoU")
    drag(page, page.locator("[data-handle='B']"), 20, 20)
    log = lab[0] / "errors.txt"
    for _ in range(100):
        page.wait_for_timeout(100)
        if log.exists() and "ZeroDivisionError" in log.read_text():
            break
    page.wait_for_timeout(1500)
    assert "ZeroDivisionError" in log.read_text()
    log.unlink()


def test_the_site_and_slides_work_offline(browser, tmp_path, capsys):
    assert main(["site", "--out", str(tmp_path)]) == 0
    assert "WARNING" not in capsys.readouterr().err
    assert len(list((tmp_path / "slides").iterdir())) == len(find_solutions(COURSE))
    page, faults = browser.new_page(), []
    page.on(
        "request",
        lambda request: None if request.url.startswith(("file:", "data:")) else faults.append(request.url),
    )
    page.on("pageerror", lambda error: faults.append(error))
    page.goto((tmp_path / "index.html").as_uri())
    page.locator("input.sidebar-search").fill("hinge")
    page.keyboard.press("Enter")
    page.locator("#search-results a", has_text="Train a DPM").first.click()
    expect(page.locator("math[display=block]").first).to_be_visible()
    assert page.locator("article img").evaluate_all(
        "all => all.every(i => i.alt.length > 9 && !i.alt.includes('.png'))"
    )
    page.get_by_role("link", name="Slides").click()
    expect(page.locator("nav span")).to_contain_text("1 /")
    page.keyboard.press("ArrowRight")
    expect(page.locator("nav span")).to_contain_text("2 /")
    for deck in (tmp_path / "slides").iterdir():
        page.goto(deck.as_uri())
        assert page.locator("img").evaluate_all("all => all.every(image => image.naturalWidth > 0)")
    assert faults == []
