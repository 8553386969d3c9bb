"""Remakes the README's picture: .venv/bin/python -m tests.server.web.screenshot"""

import tempfile
from io import BytesIO
from pathlib import Path

from PIL import Image

from tests.server.web.sample import API
from tests.support.browser import chromium, watched_page
from tests.support.local_server import serving
from tests.support.service import NOW
from whypod.demo import load_sample_fleet
from whypod.store.store import Store

PICTURE = Path(__file__).parents[3] / "docs" / "images" / "explanation.png"
WIDTH = 1280


def take(browser, url, path):
    """From the top of the page to the third group of nodes."""
    with watched_page(browser, url, viewport={"width": WIDTH, "height": 1400}) as page:
        page.goto(API)
        row = page.locator(".matrix tbody tr").nth(2).bounding_box()
        png = page.screenshot(clip={"x": 0, "y": 0, "width": WIDTH, "height": row["y"] + row["height"] + 2})
    Image.open(BytesIO(png)).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=3).save(
        path, optimize=True
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Store.open(f"sqlite:///{folder}/sample.db") as store:
        load_sample_fleet(store, NOW)
        with serving(store) as address, chromium() as started:
            take(started, address, PICTURE)
