"""What the Taints and Node pages tell of a taint's history, in Chromium."""

from playwright.sync_api import expect

from tests.server.graphql.history.node_history import NodeHistory, millis, node
from tests.support.browser import watched_page
from tests.support.local_server import serving

TAINT = "maintenance:NoSchedule"


def test_from_the_taints_page_to_the_spans_of_a_node_in_no_pool(browser, store):
    history = NodeHistory(store, node("loose"), node("p1", pool="p"), node("p2", pool="p"))
    for minute, manager in ((10, "ops-script"), (14, "kubectl-taint")):
        history.taint(minute, "loose", TAINT, by=manager)
        history.taint(minute + 0.5, "loose")
    history.taint(20, "p1", TAINT)
    history.taint(23, "p2", TAINT)
    history.snapshot(24)
    history.taint(25, "p1")
    history.relist(30)

    with serving(store, now=millis(30)) as url, watched_page(browser, url) as page:
        page.goto("/taints")
        expect(page.locator("#events li", has_text="p1 and p2")).to_contain_text("2026-02-01 00:20:00 to 00:23:00")
        page.get_by_role("link", name="In no pool").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Taints on nodes in no pool")
        expect(page.locator("#events li", has_text="node loose")).to_have_count(4)
        page.get_by_role("link", name="Its nodes").click()
        expect(page.locator("#nodes tbody tr")).to_have_count(1)
        page.go_back()
        page.locator("#by-node").get_by_role("link", name="loose").click()

        expect(page.locator("#spans tbody td")).to_have_text(
            [
                *(TAINT, "2026-02-01 00:14:00", "2026-02-01 00:14:30", "kubectl-taint", "30 s"),
                *(TAINT, "2026-02-01 00:10:00", "2026-02-01 00:10:30", "ops-script", "30 s"),
            ]
        )
        page.goto("/node?cluster=prod&name=p1")
        expect(page.locator("#spans")).to_contain_text("2026-02-01 00:30:00 or up to 6 min earlier")
