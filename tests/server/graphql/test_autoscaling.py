"""What takes the store's history or the config file."""

import pytest
import sqlalchemy as sa

from tests.support.autoscalers import (
    event,
    karpenter_node,
    machine_node,
    machine_set,
    node_claim,
    node_pool,
)
from tests.support.objects import node, node_affinity, node_term, pod
from tests.support.service import NOW, Client, put
from whypod.core.errors import InvalidInputError
from whypod.core.time import MINUTE, format_time
from whypod.fleet import past_nodes
from whypod.store.store import Store

GPU = {"pool": "gpu"}
DAY = 24 * 60 * MINUTE


def explanation(client, fields, at=None):
    query = 'query($at: DateTime) { cluster(name: "prod", at: $at) { pod(namespace: "default", name: "p") { %s } } }'
    data = client.query(query % f"explanation {{ {fields} }}", at=at and format_time(at))
    return data["cluster"]["pod"]["explanation"]


def configured(store, **pool):
    return Client(store, clusters={"prod": {"pools": {"gpu": pool}}})


def test_configured_pool_at_zero(store):
    waiting = pod("p", cpu="1", nodeSelector=GPU)
    put(store, "prod", NOW - DAY, node("a"), node("g", labels=GPU))
    put(store, "prod", NOW, node("a"), waiting)
    prospects = "prospects { pool source fits meant nodeCount atLimit allocatable { resource } taints { text } }"

    client = configured(store, labels=GPU, taints=["spot:PreferNoSchedule"], allocatable={"cpu": 4}, max_size=3)
    outlook = explanation(client, f"outlook {{ sentences {prospects} }}")["outlook"]

    assert outlook["sentences"] == [
        "Pool gpu is at zero nodes; a new one would fit.",
        "Matching nodes last existed on 2026-02-28 at 12:00 UTC.",
    ]
    assert outlook["prospects"] == [
        {
            "pool": "gpu",
            "source": "CONFIGURED",
            "fits": True,
            "meant": True,
            "nodeCount": 0,
            "atLimit": False,
            "allocatable": [{"resource": "cpu"}, {"resource": "memory"}, {"resource": "pods"}],
            "taints": [{"text": "spot:PreferNoSchedule"}],
        }
    ]


def test_new_nodes_blockers_are_typed(store):
    put(store, "prod", NOW, pod("p"))

    client = configured(store, taints=["gpu:NoSchedule"])
    outlook = explanation(client, "outlook { prospects { blockers { __typename } } }")["outlook"]

    assert outlook["prospects"] == [{"blockers": [{"__typename": "TaintBlocker"}]}]


@pytest.mark.parametrize("pool", [{"taints": ["gpu=yes"]}, {"allocatable": {"memory": "16GB"}}])
def test_bad_template_stops_the_start(store, pool):
    with pytest.raises(InvalidInputError, match=r"clusters\.prod\.pools\.gpu: .* is not a"):
        configured(store, **pool)


def test_last_match_had_all_the_labels_at_once_and_lies_before_the_moment(database_url):
    waiting = pod("p", nodeSelector=GPU, affinity=node_affinity(node_term("cores", "Gt", "4")))
    large, small = GPU | {"cores": "8"}, GPU | {"cores": "2"}
    history = [
        [node("first", labels=large)],
        [node("first", labels=small), node("half", labels={"cores": "8"})],
        [node("half", labels=small), node("second", labels=large)],
        [node("half", labels=small)],
        [],
    ]
    start = NOW - 10 * MINUTE
    with Store.open(database_url) as store:
        for step, nodes in enumerate(history):
            put(store, "prod", start + step * MINUTE, waiting, *nodes)

        def last_matched(at):
            return explanation(Client(store), "outlook { lastMatched { nodeName pool at } }", at)["outlook"]

        second = {"nodeName": "second", "pool": "gpu", "at": format_time(start + 2 * MINUTE)}
        assert last_matched(None) == {"lastMatched": second}
        assert last_matched(start + MINUTE)["lastMatched"]["nodeName"] == "first"


def test_machine_set_that_stays_short_of_nodes_stops_being_evidence(database_url):
    with Store.open(database_url) as store:
        for minutes_ago, replicas in ((60, 0), (20, 1), (10, 1), (0, 1)):
            put(store, "prod", NOW - minutes_ago * MINUTE, pod("p"), machine_set("gpu", replicas))

        assert explanation(Client(store), "verdict", NOW - 10 * MINUTE) == {"verdict": "AWAITING_CAPACITY"}
        assert explanation(Client(store), "verdict") == {"verdict": "UNSCHEDULABLE"}


def test_node_shows_its_drift(store, client):
    nodes = (machine_node("new", "gpu", labels=GPU), machine_node("old", "gpu"))
    put(store, "prod", NOW, machine_set("gpu", 2, labels=GPU), *nodes)

    data = client.query('{ cluster(name: "prod") { nodes { items { findings { code } } } } }')

    assert data["cluster"]["nodes"]["items"] == [{"findings": []}, {"findings": [{"code": "POOL_DRIFT"}]}]


def test_last_match_is_the_node_that_stayed_longest_and_not_one_that_came_last(database_url, monkeypatch):
    monkeypatch.setattr(past_nodes, "_PAGE_SIZE", 2)
    waiting, old = pod("p", nodeSelector=GPU), node("old", labels=GPU)
    history = [[old], [old, *(node(f"brief-{number}", labels=GPU) for number in range(5))], [old], []]
    start = NOW - 10 * MINUTE
    with Store.open(database_url) as store:
        for step, nodes in enumerate(history):
            put(store, "prod", start + step * MINUTE, waiting, node("other"), *nodes)

        outlook = explanation(Client(store), "outlook { lastMatched { nodeName at } }")["outlook"]

    assert outlook["lastMatched"] == {"nodeName": "old", "at": format_time(start + 2 * MINUTE)}


def test_last_match_is_found_among_more_values_than_one_statement_takes(database_url):
    hostnames = [*(f"host-{number}" for number in range(12_000)), "was-here"]
    waiting = pod("p", affinity=node_affinity(node_term("kubernetes.io/hostname", "In", *hostnames)))
    with Store.open(database_url) as store:
        put(store, "prod", NOW - MINUTE, waiting, node("other"), node("was-here"))
        put(store, "prod", NOW, waiting, node("other"))

        outlook = explanation(Client(store), "outlook { lastMatched { nodeName } }")["outlook"]

    assert outlook["lastMatched"] == {"nodeName": "was-here"}


TYPE = "node.kubernetes.io/instance-type"


@pytest.fixture
def either_store(database_url):
    with Store.open(database_url) as store:
        yield store


def test_a_size_is_learnt_from_a_former_node_and_read_once(either_store):
    store = either_store
    pool, waiting = node_pool("gpu", labels=GPU), pod("p", cpu="40", nodeSelector=GPU)
    put(store, "prod", NOW - 3 * DAY, node("a"), pool)
    put(store, "prod", NOW - 2 * DAY, node("a"), pool, karpenter_node("big", "gpu", labels=GPU | {TYPE: "l"}, cpu="48"))
    put(store, "prod", NOW - DAY, node("a"), pool, karpenter_node("small", "gpu", labels=GPU | {TYPE: "s"}))
    put(store, "prod", NOW - 2 * MINUTE, node("a"), pool, waiting)
    client, statements = Client(store), []

    def record(connection, cursor, statement, *_):
        statements.append(statement)

    def reads_of_types():
        statements.clear()
        assert explanation(client, "outlook { prospects { fits } }")["outlook"]["prospects"] == [{"fits": True}]
        return sum("max(label_spans.start_at)" in each for each in statements)

    sa.event.listen(sa.Engine, "before_cursor_execute", record)
    try:
        first, second = reads_of_types(), reads_of_types()
        put(store, "prod", NOW - MINUTE, node("a", labels={"changed": "yes"}), pool, waiting)
        assert (first, second, reads_of_types()) == (1, 0, 0)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", record)


@pytest.mark.parametrize(("minutes", "is_overdue"), [(2, False), (6, True)])
def test_a_start_up_taint_is_not_to_be_tolerated_and_is_a_finding_once_overdue(store, minutes, is_overdue):
    def nodes(*names, taints=()):
        return [karpenter_node(name, "gpu", labels=GPU, taints=taints) for name in names]

    pool, warming, joined_at = node_pool("gpu", labels=GPU), ["example.com/warming:NoSchedule"], NOW - minutes * MINUTE
    put(store, "prod", NOW - DAY, pool, *nodes("a", "b", "c", taints=warming))
    put(store, "prod", NOW - DAY + MINUTE, pool, *nodes("a", "b", "c"))
    [late] = nodes("late", taints=warming)
    late["metadata"]["creationTimestamp"] = format_time(joined_at)
    claim = node_claim("gpu-x", joined_at, labels=GPU, node_name="late")
    put(store, "prod", NOW, pool, late, claim, pod("p", nodeSelector=GPU))

    found = explanation(Client(store), "verdict findings { code message } fixes { description patches { kind } }")

    overdue = [each["message"] for each in found["findings"] if each["code"] == "STARTUP_TAINT_OVERDUE"]
    message = (
        "Node late has had the start-up taint example.com/warming for 6 min, "
        "while earlier nodes lost it after about 1 min."
    )
    assert (found["verdict"], overdue) == (("UNSCHEDULABLE", [message]) if is_overdue else ("AWAITING_CAPACITY", []))
    assert "Do not tolerate example.com/warming" in found["fixes"][0]["description"]
    assert not any(fix["patches"] for fix in found["fixes"])


def test_a_refusal_from_before_the_pool_was_edited_no_longer_counts(store):
    waiting = pod("p", cpu="1")
    refusal = event(waiting, "FailedScheduling", "Failed to schedule pod, limits", NOW - 2 * MINUTE, source="karpenter")
    put(store, "prod", NOW - MINUTE, node("a", cpu="0"), waiting, refusal, node_pool("gpu", limits={"cpu": 0}))
    put(store, "prod", NOW, node("a", cpu="0"), waiting, refusal, node_pool("gpu", limits={"cpu": 64}))
    fields = "outlook { sentences prospects { obstacles { kind } } }"

    before, after = (explanation(Client(store), fields, at)["outlook"] for at in (NOW - MINUTE, None))

    assert before["sentences"][1] == "Karpenter will not add a node: limits."
    assert before["prospects"] == [{"obstacles": [{"kind": "LIMIT"}]}]
    assert after["sentences"] == ["Pool gpu is at zero nodes; a new one would fit if it is large enough."]
