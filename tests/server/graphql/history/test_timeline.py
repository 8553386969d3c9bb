import random

from tests.server.graphql.history.node_history import NodeHistory, client_at, moment, node

GPU, CORDON = "dedicated=gpu:NoSchedule", "node.kubernetes.io/unschedulable:NoSchedule"
TIMELINE = """query ($filter: TimelineFilter, $first: Int, $after: String) {
  timeline(filter: $filter, first: $first, after: $after) {
    pageInfo { hasNextPage endCursor }
    items {
      kind description clusterName value nodeCount changeCount manager nodes { name uid seenAt }
      notBefore firstSeenAt lastSeenAt
    }
  }
}"""


def events(client, first=500, **wanted):
    """The events of all pages, oldest first."""
    found, after = [], None
    while True:
        page = client.query(TIMELINE, filter=wanted, first=first, after=after)["timeline"]
        found += page["items"]
        if not page["pageInfo"]["hasNextPage"]:
            return found[::-1]
        after = page["pageInfo"]["endCursor"]


def lines(client, **wanted):
    return [event["description"] for event in events(client, **wanted)]


def test_one_change_to_forty_nodes_is_one_event(store):
    names = [f"n{number:02}" for number in range(40)]
    history = NodeHistory(store, *(node(name, pool="gpu") for name in names), node("other", pool="web"))
    history.snapshot(170)
    # It runs across 03:00, where a long episode would be cut.
    for number, name in enumerate([*names, "other"]):
        history.taint(175 + number / 4, name, GPU, by="kubectl-taint")
    history.taint(190, "n00")
    history.taint(201, "n01")
    history.snapshot(202)

    many, *rest = events(client_at(store, 202))

    assert many["description"] == f"Taint {GPU} was added to 40 nodes of pool gpu over 9 min with kubectl-taint"
    assert (many["kind"], many["nodeCount"], many["manager"]) == ("TAINT_ADDED", 40, "kubectl-taint")
    assert [each["name"] for each in many["nodes"]] == names
    assert [many["notBefore"], many["firstSeenAt"], many["lastSeenAt"]] == [moment(170), moment(175), moment(184.75)]
    assert [event["description"] for event in rest] == [
        f"Taint {GPU} was added to node other of pool web with kubectl-taint",
        f"Taint {GPU} was removed from node n00 of pool gpu",
        f"Taint {GPU} was removed from node n01 of pool gpu",
    ]


def test_uses_of_a_taint_on_one_node_after_another_are_not_merged(store):
    history = NodeHistory(store, *(node(name, pool="p") for name in ("p1", "p2")))
    for minute, name in ((10, "p1"), (14, "p2")):
        history.taint(minute, name, GPU, by="kubectl-taint")
        history.taint(minute + 1, name)
    history.snapshot(20)
    client = client_at(store, 20)

    assert [(event["firstSeenAt"], event["description"]) for event in events(client)] == [
        (moment(10), f"Taint {GPU} was added to node p1 of pool p with kubectl-taint"),
        (moment(11), f"Taint {GPU} was removed from node p1 of pool p"),
        (moment(14), f"Taint {GPU} was added to node p2 of pool p with kubectl-taint"),
        (moment(15), f"Taint {GPU} was removed from node p2 of pool p"),
    ]
    # This filter reads no removals.
    assert [event["nodeCount"] for event in events(client, manager="kubectl-taint")] == [1, 1]


def test_the_spans_of_an_event_all_overlap(store):
    dice, names, spans = random.Random(2), "abcdefghijklmnopqrstuvwxyz", {}
    history = NodeHistory(store, *map(node, names))
    for name, start in zip(names, dice.sample(range(1, 40), len(names)), strict=True):
        spans[name] = start, start + dice.randint(1, 6)
    for minute, is_added, name in sorted((spans[name][end], not end, name) for name in names for end in (0, 1)):
        history.taint(minute, name, *[GPU] * is_added)
    history.snapshot(50)

    found = events(client_at(store, 50))

    assert sum(event["nodeCount"] for event in found) == 2 * len(names) > len(found)
    for event in found:
        starts, ends = zip(*(spans[each["name"]] for each in event["nodes"]), strict=True)
        assert max(starts) < min(ends)


def test_two_uses_around_a_restart_are_four_events_with_their_authors(store):
    history = NodeHistory(store, node("n"))
    history.taint(1, "n", GPU, by="ops-script")
    history.taint(2, "n")
    history.snapshot(3)
    history.relist(8)
    history.taint(9, "n", GPU, by="kubectl-taint")
    history.taint(10, "n")
    history.snapshot(11)
    subjects = ["TAINT"]

    assert [line for line in lines(client_at(store, 11), subjects=subjects) if "Taint" in line] == [
        f"Taint {GPU} was added to node n with ops-script",
        f"Taint {GPU} was removed from node n",
        f"Taint {GPU} was added to node n with kubectl-taint",
        f"Taint {GPU} was removed from node n",
    ]

    history.taint(12, "n", GPU, by="ops-script")
    history.snapshot(13)
    client = client_at(store, 13)
    assert lines(client, subjects=subjects)[0] == (
        f"Taint {GPU} flapped on node n: 5 changes in 11 min, ending in place,"
        " set with ops-script and kubectl-taint, with a gap in between"
    )
    assert "00:01 to 00:12 UTC in prod: Taint" in client.request("GET", "/api/v1/timeline?format=text").text


def test_nodes_that_flap_one_after_another_and_other_authors_have_events_of_their_own(store):
    history = NodeHistory(store, *map(node, "abcd"))
    for minute in range(1, 13):
        history.taint(minute, "a" if minute <= 6 else "b", *[GPU] * (minute % 2))
    history.taint(14, "c", GPU, by="one")
    history.taint(15, "d", GPU, by="other")
    history.snapshot(16)

    assert [(event["kind"], event["nodeCount"], event["manager"]) for event in events(client_at(store, 16))] == [
        *[("FLAPPING", 1, None)] * 2,
        ("TAINT_ADDED", 1, "one"),
        ("TAINT_ADDED", 1, "other"),
    ]


def test_the_empty_pool_chooses_the_nodes_in_none(store):
    history = NodeHistory(store, node("loose"), node("pooled", pool="p"))
    for name in ("loose", "pooled"):
        history.taint(1, name, GPU)
    history.taint(2, "loose")
    history.snapshot(3)
    client = client_at(store, 3)

    assert lines(client, pool="") == [f"Taint {GPU} was {what} node loose" for what in ("added to", "removed from")]
    spans = client.query('{ taintHistory(filter: {pool: ""}) { totalCount items { nodeName } } }')["taintHistory"]
    assert spans == {"totalCount": 1, "items": [{"nodeName": "loose"}]}


def test_a_life_is_told_without_what_only_came_or_went_with_it(store):
    history = NodeHistory(store, node("old", GPU, pool="a", disk="ssd"))
    history.put(20, node("n", "node.cilium.io/agent-not-ready:NoExecute", pool="a", disk="hdd", ready=False))
    history.set(21, "n", ready=True)
    history.taint(22, "n")
    history.set(40, "n", labels={"pool": "a", "disk": "ssd"}, by="kubectl-label")
    history.set(60, "n", unschedulable=True)
    history.taint(60.1, "n", CORDON, by="kube-controller-manager")
    history.set(80, "n", unschedulable=False)
    history.taint(80.1, "n")
    history.taint(100, "n", GPU)
    history.delete(120, "n")
    history.put(140, node("n", GPU, uid="reborn", pool="a"))
    history.snapshot(150)
    client = client_at(store, 150)
    life = [
        "Node n joined pool a",
        "Node n of pool a became ready",
        "Taint node.cilium.io/agent-not-ready:NoExecute was removed from node n of pool a",
        "Label disk changed from hdd to ssd on node n of pool a with kubectl-label",
        "Node n of pool a was cordoned",
        "Node n of pool a was uncordoned",
        f"Taint {GPU} was added to node n of pool a",
        "Node n of pool a was deleted",
    ]

    assert lines(client) == lines(client, nodeName="n") == [*life, life[0]]
    assert lines(client, nodeUid="uid-n") == life
    assert lines(client, nodeUid="uid-n", excludeCategories=["STARTUP"]) == [life[0], *life[3:]]
    assert lines(client, subjects=["CORDON"]) == lines(client, since=moment(60), until=moment(80)) == life[4:6]
    assert lines(client, manager="kubectl-label") == lines(client, key="disk") == [life[3]]
    assert [event["kind"] for event in events(client, categories=["DRAIN"])] == ["TAINT_ADDED", "TAINT_REMOVED"]
    own = """query ($at: DateTime) { cluster(name: "prod", at: $at) {
      node(name: "n") { timeline { items { description } } } timeline(pool: "a") { items { description } }
    } }"""
    then, now = client.query(own, at=moment(21))["cluster"], client.query(own)["cluster"]
    assert then["timeline"]["items"] == then["node"]["timeline"]["items"] == [{"description": x} for x in life[1::-1]]
    assert now["node"]["timeline"]["items"] == [{"description": life[0]}]


def test_a_move_shows_in_both_pools_and_later_changes_in_the_new_one(store):
    history = NodeHistory(store, node("n", GPU, pool="a"))
    history.set(10, "n", labels={"pool": "b"})
    history.taint(20, "n", CORDON)
    history.snapshot(30)
    client = client_at(store, 30)

    assert lines(client, pool="a") == ["Node n moved from pool a to pool b"]
    assert lines(client, pool="b") == [
        "Label pool changed from a to b on node n of pool b",
        "Node n moved from pool a to pool b",
        f"Taint {GPU} was removed from node n of pool b",
        f"Taint {CORDON} was added to node n of pool b",
    ]


def test_flapping_is_counted_and_fewer_changes_keep_their_order(store):
    history = NodeHistory(store, node("a"), node("b"), node("c"))
    for minute in range(1, 21):
        history.taint(minute, "a", *[GPU] * (minute % 2))
        history.set(minute + 0.5, "b", ready=minute % 2 == 0)
    for minute in (61, 62, 63):
        history.taint(minute, "c", *[GPU] * (minute % 2))
    for minute in range(90, 94):
        history.set(minute, "c", labels={"version": str(minute)})
    for minute, name in ((100, "a"), (101, "b")):
        history.taint(minute, name, f"ToBeDeletedByClusterAutoscaler=1769900{minute}:NoSchedule")
    history.snapshot(110)

    taint, readiness, *rest, drain = events(client_at(store, 110))

    assert taint["description"] == f"Taint {GPU} flapped on node a: 20 changes in 19 min, ending removed"
    assert (taint["kind"], taint["nodeCount"], taint["changeCount"]) == ("FLAPPING", 1, 20)
    assert readiness["description"] == "Readiness flapped on node b: 20 changes in 19 min, ending ready"
    kinds = ["TAINT_ADDED", "TAINT_REMOVED", "TAINT_ADDED", "LABEL_ADDED", *["LABEL_CHANGED"] * 3]
    assert [event["kind"] for event in rest] == kinds
    assert (
        drain["description"]
        == "Taint ToBeDeletedByClusterAutoscaler=*:NoSchedule was added to nodes a and b over 1 min"
    )
    assert drain["value"] is None


def test_pages_of_any_size_hold_every_change_once(store):
    dice, changes = random.Random(1), 0
    for cluster in ("one", "two"):
        history = NodeHistory(store, *(node(name, pool="p") for name in "abcdef"), cluster=cluster)
        minute, tainted = 0, set()
        # Twenty hours without a long pause, and then scattered changes over weeks.
        for pause in [5] * 240 + dice.choices([0, 0, 1, 9, 14, 200, 5000], k=15):
            minute += pause
            name = dice.choice("aaaaaaaaaaaaaaaaaabcdef")
            tainted ^= {name}
            history.taint(minute, name, *[GPU] * (name in tainted))
            changes += 1
        history.snapshot(60_000)
    client = client_at(store, 60_000)

    whole = events(client)

    assert sum(event["changeCount"] for event in whole) == changes
    assert [event["firstSeenAt"] for event in whole] == sorted(event["firstSeenAt"] for event in whole)
    assert events(client, first=7) == whole


def test_later_pages_are_not_regrouped_by_newer_changes(store):
    history = NodeHistory(store, node("a"))
    history.taint(1, "a", GPU)
    history.taint(2, "a")
    history.snapshot(2.5)
    cursor = client_at(store, 3).query(TIMELINE, first=1)["timeline"]["pageInfo"]["endCursor"]
    history.taint(3, "a", GPU)
    history.taint(4, "a")
    history.taint(4.5, "a", GPU)
    history.snapshot(5)
    client = client_at(store, 5)

    assert [event["kind"] for event in client.query(TIMELINE, after=cursor)["timeline"]["items"]] == ["TAINT_ADDED"]
    assert [event["kind"] for event in events(client)] == ["FLAPPING"]
    assert client.error(TIMELINE, after=cursor[4:])[0] == "INVALID_INPUT"
