"""In Chromium: the windows of the pages of reports and of waits, and the way from a figure to its waits."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import watched_page
from tests.support.local_server import serving


@pytest.fixture(scope="module")
def url(sample_store):
    with serving(sample_store) as address:
        yield address


@pytest.fixture
def page(browser, url):
    with watched_page(browser, url) as page:
        yield page


def show(page, **fields):
    for name, text in fields.items():
        page.locator(f".filters [name={name}]").fill(text)
    with page.expect_navigation():
        page.get_by_role("button", name="Show").click()


def total(page):
    return int(page.locator("#total strong").inner_text().split()[0])


def test_a_month_outlasts_a_change_of_the_time_zone(page):
    page.goto("/reports?month=2026-02")
    expect(page.get_by_label("Month")).to_have_value("2026-02")
    show(page, time_zone="Asia/Tokyo")
    expect(page.locator("main")).to_contain_text("until 2026-03-01 00:00 JST")

    page.get_by_role("link", name="Yesterday").click()
    expect(page.locator("main")).to_contain_text("from 2026-02-28 00:00 JST until 2026-03-01 00:00 JST")
    page.get_by_role("link", name="Last month").click()
    expect(page.get_by_label("Month")).to_have_value("2026-02")
    expect(page.get_by_label("Or from")).to_have_value("")
    expect(page.get_by_label("Time zone")).to_have_value("Asia/Tokyo")


def test_waits_have_a_window_in_a_time_zone_and_a_total(page):
    # Two pods of checkout waited from 02:10 to 02:50 UTC, which is 03:10 to 03:50 in Berlin.
    page.goto("/waits?cluster=prod-eu&cause=TAINT&min_duration=10m")
    show(page, since="2026-03-01T03:00", until="2026-03-01T04:00", time_zone="europe/berlin")
    expect(page.locator("#total")).to_have_text("2 waits from 2026-03-01 03:00:00 CET until 2026-03-01 04:00:00 CET.")
    expect(page.locator("tbody time")).to_have_text([re.compile(r"2026-03-01 03:10:\d\d CET")] * 2)

    show(page, until="2026-03-01T03:30")
    assert total(page) == 0
    page.get_by_role("link", name="Add the 2 that lasted beyond the window").click()
    expect(page.locator("tbody tr")).to_have_count(2)


def test_a_figure_leads_to_as_many_waits(page):
    page.goto("/reports?since=2d&team=retail")
    figure = page.locator(".facts a")
    number = int(figure.inner_text())
    figure.click()
    expect(page.locator("tbody tr")).to_have_count(number)
    assert total(page) == number > 2
    expect(page.get_by_label("Team", exact=True)).to_have_value("retail")


def test_all_waits_of_a_workload_leave_no_hidden_filter(page):
    page.goto("/waits?name=shop/storefront&cluster=prod-eu")
    page.locator("tbody a").first.click()
    link = page.get_by_role("link", name=re.compile(r"All \d+"))
    number = int(link.inner_text().split()[1])
    link.click()
    assert total(page) == number
    expect(page.locator(".filters [type=hidden]")).to_have_count(0)

    for name in ("queue", "data/queue", "StatefulSet data/queue"):
        show(page, name=name)
        expect(page.locator("tbody tr").first).to_contain_text("StatefulSet data/queue")
    page.goto("/waits?kind=Deployment&name=queue")
    expect(page.get_by_label("Kind")).to_have_value("Deployment")
