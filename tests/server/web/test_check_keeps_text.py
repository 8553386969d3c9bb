"""In Chromium: the Check page keeps a pasted text through Back, errors and signing in."""

import pytest
from playwright.sync_api import expect

from tests.server.web.sample import MANIFEST
from tests.support.browser import watched_page
from tests.support.callers import new_token
from tests.support.databases import new_store
from tests.support.local_server import serving
from tests.support.objects import node
from tests.support.service import NOW, put

SCOPES = {"pay": {"clusters": ["prod"], "namespaces": ["payments"], "taint_values": False}}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with new_store(tmp_path_factory.mktemp("check")) as store:
        put(store, "prod", NOW, node("n1", labels={"pool": "payments"}))
        with serving(store, access={"tokens": True}, scopes=SCOPES, limits={"body_bytes": 5000}) as url:
            yield url, new_token(store, "alex", ["pay"]), new_token(store, "old", ["pay"], lifetime=-1)


@pytest.fixture
def page(browser, site):
    with watched_page(browser, site[0], allowed=["status of 403", "status of 413"]) as opened:
        opened.goto("/check")
        sign_in(opened, site)
        yield opened


def sign_in(page, site):
    page.get_by_label("API token").fill(site[1])
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url("**/check*")


def check(page, text):
    page.get_by_label("Manifest").fill(text)
    with page.expect_navigation():
        page.get_by_role("button", name="Check").click()


def test_a_scoped_user_sees_the_scope_and_is_asked_for_a_namespace(page):
    page.get_by_text("Scope: pay").click()
    expect(page.locator(".account")).to_contain_text(
        "alex. pay: the namespace payments in the cluster prod. Hidden: taint values."
    )
    text, field = MANIFEST.replace(", namespace: payments", ""), page.get_by_label("Namespace, where")
    check(page, text)
    expect(page.get_by_label("Manifest")).to_have_value(text)
    expect(field).to_have_accessible_description(
        "The namespace default is outside your scope. Name one of yours for the objects that name none."
    )
    field.fill("payments")
    field.press("Enter")
    expect(page.locator("#placements")).to_contain_text("payments/ledger")


def test_back_shows_each_text_again_and_the_answer_that_it_had(page):
    other = MANIFEST.replace("ledger", "refunds")
    check(page, MANIFEST)
    page.get_by_role("link", name="Waits").click()
    page.wait_for_url("**/waits")
    page.go_back(wait_until="commit")
    expect(page.locator("#placements")).to_contain_text("payments/ledger")
    expect(page.get_by_label("Manifest")).to_have_value(MANIFEST)
    page.go_back()
    expect(page.locator("#placements")).to_have_count(0)
    expect(page.get_by_label("Manifest")).to_have_value(MANIFEST)
    page.get_by_label("Manifest").fill(other)
    page.get_by_role("link", name="Waits").click()
    page.wait_for_url("**/waits")
    page.go_back()
    expect(page.get_by_label("Manifest")).to_have_value(other)


def test_an_expired_token_leads_through_sign_in_back_to_the_text(page, site):
    page.context.add_cookies([{"name": "whypod_token", "value": site[2], "url": site[0]}])
    page.get_by_label("Namespace, where").fill("payments")
    check(page, MANIFEST)
    expect(page.get_by_role("alert")).to_contain_text("The token expired at")
    sign_in(page, site)
    expect(page.get_by_label("Manifest")).to_have_value(MANIFEST)
    expect(page.get_by_label("Namespace, where")).to_have_value("payments")


def test_a_refused_request_is_a_page_that_leads_back_to_the_text(page):
    check(page, MANIFEST * 20)
    expect(page.get_by_role("main")).to_contain_text("body_bytes")
    page.get_by_role("link", name="Back to your text").click()
    expect(page.get_by_label("Manifest")).to_have_value(MANIFEST * 20)


def test_a_shared_link_passes_through_sign_in(page, site):
    check(page, MANIFEST)
    link = page.locator("#shared-link").evaluate("(link) => link.href")
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/signin")
    page.goto(link)
    sign_in(page, site)
    expect(page.locator("#placements")).to_contain_text("payments/ledger")
    expect(page.get_by_label("Manifest")).to_have_value(MANIFEST)


def test_a_manifest_that_quotes_a_message_in_a_comment_is_read_as_both(page):
    check(page, f"# Warning  FailedScheduling  0/3 nodes are available: 3 Insufficient cpu.\n{MANIFEST}")
    expect(page.locator("#placements")).to_contain_text("payments/ledger")
    expect(page.locator("#quoted")).to_contain_text("None of 3 nodes fitted")
