"""The ways from one page to another, and what a link keeps of the view."""

import pytest

from tests.server.web.html_page import read
from tests.support.service import NOW, Client
from whypod.core.time import HOUR
from whypod.fleet import links


def menu(page):
    [found] = page.all("nav", **{"aria-label": "Main"})
    return found


def current(element):
    return [each.text for each in element.all("a") if "aria-current" in each.attributes]


def test_the_menu_leads_to_capacity_and_marks_the_list_that_a_page_belongs_to(sample):
    page = read(sample, links.pool("prod-us", "gpu"))
    assert menu(page).link("Capacity") == "/capacity"
    assert current(menu(page)) == ["Pools"]


def test_a_pools_name_leads_to_its_page(sample):
    assert read(sample, "/search?q=pool/gpu").part("results").link("gpu") == "/pool?cluster=prod-us&name=gpu"
    node = read(sample, "/cluster?cluster=prod-eu&pool=data").part("nodes").link("ip-")
    assert read(sample, node).link("data") == "/pool?cluster=prod-eu&name=data"


def test_a_relative_window_counts_back_from_the_moment(sample, sample_store):
    page = read(sample, "/waits?since=1d")
    assert current(page) == ["Waits", "Last 24 hours"]
    assert "from 2026-02-27 12:00:00 UTC" in read(sample, page.link("\N{MINUS SIGN}1 day")).part("total").text

    opened_later = read(Client(sample_store, NOW + 5 * HOUR), page.link("Link to this moment"))
    assert "from 2026-02-28 12:00:00 UTC until 2026-03-01 12:00:00 UTC" in opened_later.part("total").text


@pytest.mark.parametrize("path", ["/", "/risks", "/waits"])
def test_a_cluster_selector_from_a_link_gets_a_field(sample, path):
    [form] = read(sample, f"{path}?cluster_selector=a+in+(", 400).all("form", **{"class": "filters"})
    assert [each["value"] for each in form.all("input", name="cluster_selector", type="text")] == ["a in ("]


def test_waits_of_an_inexact_name_offer_a_search(sample):
    assert read(sample, "/waits?name=deploy/checkout").link("Search for it") == "/search?q=deploy/checkout"


@pytest.mark.slow
def test_a_report_lists_its_sections_and_names_the_teams_if_one_is_mistyped(sample):
    page = read(sample, "/reports?since=1h&team=Retail")
    assert "No namespace had Retail as its label team. The teams are data, payments, platform, retail and" in page.text
    [contents] = page.all("nav", **{"aria-label": "Contents"})
    targets = [page.part(link["href"][1:]) for link in contents.all("a")]
    assert targets == page.all("div", **{"class": "report"})[0].all("section")
    assert "No namespace had" not in read(sample, "/reports?since=1h&team=retail").text


def test_a_report_on_one_day_names_it_once(sample):
    [title] = read(sample, "/reports?since=1h").all("h1")
    assert title.text == "Scheduling report, 2026-03-01"


def test_another_moment_of_a_wait_keeps_the_list_of_its_workloads_waits(sample):
    page = read(sample, links.wait("prod-eu", 1))
    pinned = read(sample, page.link("Link to this moment"))
    assert pinned.part("waits").text == page.part("waits").text
    assert pinned.part("waits").link("All") == page.part("waits").link("All")
