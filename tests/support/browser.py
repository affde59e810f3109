"""Real headless Chromium, for the monitor's pages."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from support.monitor import TOKEN, get

_QUIET = "gpu", "quic", "background-networking", "component-update", "sync"


@contextmanager
def chromium():
    path = shutil.which("chromium")
    assert path, "chromium is not on the PATH; scripts/install-tools installs it"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in _QUIET)]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@contextmanager
def checked_page(browser):
    """Fails the test if a script does, or if the page asks another server for anything."""
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    errors, origins = [], set()
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    page.on("request", lambda request: origins.add(request.url.split("/")[2]))
    yield page
    page.close()
    assert (errors, len(origins)) == ([], 1)


def visit(page, url):
    page.goto(f"{url}{'&' if '?' in url else '?'}token={TOKEN}")


def point_at(page, url, choose):
    """Moves the mouse to the middle of the attempt on the timeline that `choose` picks, and gives its colour."""
    timeline = get(f"{url}/timeline")
    canvas = page.locator("canvas")
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    for lane, worker in enumerate(timeline["workers"]):
        for attempt in (dict(zip(timeline["columns"], row, strict=True)) for row in worker["attempts"]):
            if choose(attempt):
                x = (attempt["start_us"] + attempt["end_us"]) / 2e6 / timeline["duration"] * box["width"]
                y = 24 + 30 * lane + 15
                page.mouse.move(box["x"] + x, box["y"] + y)
                pixel = "(canvas, [x, y]) => [...canvas.getContext('2d').getImageData(x, y, 1, 1).data]"
                return canvas.evaluate(pixel, [x, y + 9])
    raise AssertionError("there is no such attempt")
