"""5,000 nodes in 50 pools, each pool with its own taint, and 45 stuck workloads."""

import pytest

from tests.server.web.html_page import read
from tests.support.databases import new_store
from tests.support.objects import node, pod
from tests.support.service import NOW, Client, put
from whypod.core.time import MINUTE
from whypod.fleet import links

pytestmark = pytest.mark.slow


def write_large_cluster(store):
    nodes = [
        node(f"node-{number:04}", labels={"pool": f"pool-{pool:02}"}, taints=[f"team-{pool:02}=yes:NoSchedule"])
        for number in range(5000)
        # The first pool has half of them, and the others take turns.
        for pool in [0 if number < 2550 else 1 + number % 49]
    ]
    put(store, "large", NOW - 60 * MINUTE, *nodes, *(pod(f"stuck-{number:02}", cpu="1") for number in range(45)))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    with new_store(tmp_path_factory.mktemp("large")) as store:
        write_large_cluster(store)
        yield Client(store)


def pages(client, path, part):
    while path:
        section = read(client, path).part(part)
        yield section
        path = section.all("a", rel="next") and section.link("Next page")


def test_every_view_stays_small_and_says_what_it_leaves_out(large):
    explanation = links.pod("large", "default", "stuck-00")
    for path, expected in {
        "/": "20 of 45 workloads",
        links.cluster("large"): "25 of 5,000 nodes",
        explanation: "And 2,000 nodes in 40 more groups.",
        links.timeline("large"): "10 more lines did not fit",
        links.timeline("large", "pool-00"): "200 of 2,550 stays",
        links.node("large", "node-4999"): "team-02=yes:NoSchedule",
        "/search?q=node-": "Next page",
    }.items():
        page = read(large, path)
        assert expected in page.text
        assert len(page.response.content) < 100_000, path
    assert len(read(large, explanation + "&groups=100").part("nodes").rows) == 50


def test_paging_reaches_every_workload_pool_and_node_once(large):
    workloads = [row[0] for page in pages(large, "/", "stuck") for row in page.rows]
    assert sorted(workloads) == [f"default/stuck-{number:02} Pod" for number in range(45)]
    pools = [row[:2] for page in pages(large, links.cluster("large"), "pools") for row in page.rows]
    assert pools == [[f"pool-{number:02}", "50" if number else "2,550"] for number in range(50)]
    nodes = [row[0] for page in pages(large, links.cluster("large") + "&pool=pool-01", "nodes") for row in page.rows]
    assert nodes == [f"node-{number}" for number in range(2550, 5000) if number % 49 == 0]
