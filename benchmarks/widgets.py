"""Milliseconds from real input in Chromium until each demo has redrawn, through JupyterLab and the kernel."""

import runpy
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from detlab.core.paths import COURSE

_WATCH = """caption => {
    window.delays = [];
    const note = () => (window.sent = performance.now());
    for (const kind of ["pointermove", "keydown"]) addEventListener(kind, note, true);
    const painted = () => requestAnimationFrame(() => delays.push(performance.now() - sent));
    new MutationObserver(painted).observe(caption, { childList: true });
}"""


def redraw_delays(page: Page) -> list[float]:
    """Drag the page's demo to and fro 20 times or, if it has nothing to drag, move its slider."""
    page.locator(".jp-OutputArea p[aria-live]").evaluate(_WATCH, timeout=60_000)
    page.wait_for_timeout(1000)
    handles = page.locator("[data-handle]")
    box = handles.first.bounding_box() if handles.count() else None
    if box:
        page.mouse.move(box["x"] + 20, box["y"] + 20)
        page.mouse.down()
    for step in range(20):
        is_outward = step % 2 == 0
        if box:
            page.mouse.move(box["x"] + (50 if is_outward else 20), box["y"] + 20)
        else:
            page.locator(".jp-OutputArea input").press("End" if is_outward else "Home")
        page.wait_for_function(f"delays.length > {step}")
        page.wait_for_timeout(60)
    return page.evaluate("delays")


def main() -> None:
    """Print a line for each demo."""
    browsing = runpy.run_path(str(COURSE / "tests/browsing.py"))
    with (
        TemporaryDirectory() as folder,
        browsing["started_lab"](Path(folder)) as run_cells,
        sync_playwright() as driver,
    ):
        browser = driver.chromium.launch(executable_path=browsing["CHROMIUM"])
        for name, source in browsing["DEMOS"].items():
            page = browser.new_page(viewport={"width": 1200, "height": 1400})
            run_cells(page, "import helpers, torch", source)
            delays = redraw_delays(page)
            print(f"{name:<10} median {median(delays):3.0f} ms, slowest {max(delays):3.0f} ms")
            page.close()


if __name__ == "__main__":
    main()
