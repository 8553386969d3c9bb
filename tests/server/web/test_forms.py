"""In Chromium: a form keeps what was typed, and a table keeps its cells on a phone's screen."""

import pytest
from playwright.sync_api import expect

from tests.server.web.sample import API, MANIFEST
from tests.support.browser import watched_page
from tests.support.local_server import serving
from tests.support.objects import node, pod
from tests.support.service import NOW, put
from whypod.core.time import MINUTE
from whypod.fleet import links

PAGES_WITH_TABLES = [
    "/",
    API,
    links.cluster("prod-eu"),
    links.workload("staging", "Deployment", "ml", "embedder"),
    "/waits",
    "/taints",
    "/search?q=pay",
    "/reports",
    "/capacity",
    "/pools",
    links.pool("prod-us", "gpu"),
]
CELLS_OFF_THE_SCREEN = """() => [...document.querySelectorAll("tbody th, tbody td")]
  .filter((cell) => cell.getBoundingClientRect().right > innerWidth)
  .map((cell) => cell.innerText)"""


@pytest.fixture(scope="module")
def url(sample_store):
    with serving(sample_store) as address:
        yield address


@pytest.fixture
def phone(browser, url):
    size = {"width": 390, "height": 844}
    with watched_page(browser, url, allowed=["status of 400"], viewport=size) as page:
        yield page


def test_no_cell_is_off_a_phones_or_a_tablets_screen(phone):
    for path in PAGES_WITH_TABLES:
        phone.goto(path)
        assert phone.locator("tbody td:visible").count(), path
        for width in (820, 390):
            phone.set_viewport_size({"width": width, "height": 844})
            assert phone.evaluate(CELLS_OFF_THE_SCREEN) == [], (path, width)
    phone.goto("/check")
    phone.get_by_label("Manifest").fill(MANIFEST)
    phone.get_by_role("button", name="Check").click()
    expect(phone.locator("#placements .badge").first).to_be_visible()
    assert phone.evaluate(CELLS_OFF_THE_SCREEN) == []


@pytest.mark.parametrize(
    ("path", "name", "typed"),
    [
        ("/?namespace=ml", "selector", "team in (a"),
        (links.cluster("prod-eu"), "node_selector", "a b c"),
        ("/waits?cluster=prod-eu", "min_duration", "a while"),
        ("/reports?cluster=prod-eu", "time_zone", "Mars/Olympus"),
    ],
)
def test_a_bad_value_stays_in_its_field_with_the_message_beside_it(phone, path, name, typed):
    phone.goto(path)
    field = phone.locator(f".filters [name={name}]")
    field.fill(typed)
    before = phone.evaluate("[...new FormData(document.querySelector('.filters'))]")
    field.press("Enter")
    message = phone.locator(f"#problem-{name}")
    expect(message).to_contain_text(typed)
    expect(field).to_have_accessible_description(message.inner_text())
    assert 0 < message.bounding_box()["y"] - field.bounding_box()["y"] < 60
    assert phone.evaluate("[...new FormData(document.querySelector('.filters'))]") == before


def test_in_a_wide_window_a_message_wraps_together_with_its_field(phone):
    phone.goto("/waits?min_duration=abc&time_zone=mars")
    for width in (900, 1100, 1280):
        phone.set_viewport_size({"width": width, "height": 844})
        for name in ("min_duration", "time_zone"):
            field, message = (
                phone.locator(each).bounding_box() for each in (f"input[type=text][name={name}]", f"#problem-{name}")
            )
            assert 0 < message["x"] - field["x"] - field["width"] < 20, (name, width)


def test_search_finds_a_workload_however_its_name_is_typed(phone):
    phone.goto("/")
    for text, name in [
        *((each, "payments/api") for each in ("payments-api", "Payment API", "api payments", "paymnts")),
        ("log shipper", "monitoring/log-shipper"),
    ]:
        phone.get_by_role("searchbox").fill(text)
        phone.get_by_role("searchbox").press("Enter")
        expect(phone.get_by_role("heading", level=1)).to_contain_text(text)
        expect(phone.locator("#results tbody a").first).to_have_text(name)
        expect(phone.get_by_text("These are spelt nearly like it")).to_have_count(int(text == "paymnts"))


@pytest.mark.parametrize(
    ("query", "window"),
    [
        ("since=yesterday&time_zone=europe/berlin", "from 2026-02-28 00:00"),
        ("since=1d", "from 2026-02-28 12:00 UTC"),
    ],
)
def test_times_and_zones_are_read_as_people_type_them(phone, query, window):
    assert phone.goto(f"/reports?{query}").status == 200
    expect(phone.get_by_role("main")).to_contain_text(window)


def test_go_keeps_the_milliseconds_of_the_moment(browser, store):
    put(store, "prod", NOW - MINUTE, node("n1"))
    put(store, "prod", NOW - 250, node("n1"), pod("late", nodeSelector={"pool": "none"}))
    with serving(store) as url, watched_page(browser, url, viewport={"width": 320, "height": 640}) as page:
        page.goto(links.cluster("prod"))
        for _ in range(2):
            with page.expect_navigation():
                page.get_by_role("button", name="Go").click()
            expect(page.locator("#stuck")).to_contain_text("late")
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        page.get_by_label("Moment (UTC)").fill("2026-03-01T11:59:30")
        page.get_by_role("button", name="Go").click()
        expect(page.locator("#stuck")).to_contain_text("No workload waits")
