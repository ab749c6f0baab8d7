"""The system's Chromium, headless and cut off from the network, for looking at a report."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from bench.report import LeftOut

if TYPE_CHECKING:
    from playwright.sync_api import Browser

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-pings",
    "--no-proxy-server",
]

# For Page.evaluate: resolves once what has been changed so far is on the screen.
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


@contextmanager
def chromium() -> Iterator["Browser"]:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        raise LeftOut("Chromium is not installed")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError as missing:
        raise LeftOut("Playwright is not installed") from missing
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser,
    ):
        yield browser
