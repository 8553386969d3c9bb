"""The moments that the pages of a pod and of a wait speak of, in Chromium."""

from playwright.sync_api import expect

from tests.advice.test_why_not import bound_and_then_all_changed
from tests.ingest.recorder.watching import MAINTENANCE, Watched, at, replica, web
from tests.support.browser import watched_page
from tests.support.local_server import serving
from whypod.fleet import links


def test_why_not_this_node_is_answered_as_of_the_binding(browser, store):
    with store.writer("prod", interval=30_000) as writer:
        bound_and_then_all_changed(Watched(store, writer, "prod"))

    with serving(store, now=at(600)) as url, watched_page(browser, url) as page:
        page.goto(links.pod("prod", "default", "p"))
        expect(page.locator("#nodes")).to_contain_text("placing the pod again, as things stand at 2026-03-01 12:10:00")
        page.get_by_label("Why not this node?").fill("busy")
        page.keyboard.press("Enter")

        expect(page.locator("#one-node")).to_contain_text("Pod p was bound to web-own at 12:00 UTC")
        expect(page.locator("#one-node")).to_contain_text("web-busy fitted, but ranked third of 3")
        page.locator("#one-node").get_by_role("link").click()
        expect(page.locator("#taints")).to_contain_text("It has none.")


def wait_with_two_causes(store):
    with store.writer("prod", interval=30_000) as writer:
        cluster = Watched(store, writer, "prod")
        cluster.begin(web("web-1", MAINTENANCE))
        # A creation time has whole seconds, so a wait begins before its pod is seen.
        cluster.put(20.4, replica("p", 20, refused="no"))
        cluster.commit(60)
        cluster.put(100, web(cpu="100m"))
        cluster.commit(200)
        cluster.delete(500, replica("p"))
        cluster.record(600)


def test_each_cause_of_a_wait_opens_a_moment_at_which_it_held(browser, store):
    wait_with_two_causes(store)

    with serving(store, now=at(600)) as url, watched_page(browser, url) as page:
        page.goto(links.wait("prod", 1))
        summary, periods = page.get_by_label("Summary"), page.locator("#periods").get_by_role("link")
        expect(summary).not_to_contain_text(MAINTENANCE)
        periods.first.click()
        expect(summary).to_contain_text(MAINTENANCE)
        periods.last.click()
        expect(summary).to_contain_text("cpu", ignore_case=True)
        expect(summary).not_to_contain_text(MAINTENANCE)
