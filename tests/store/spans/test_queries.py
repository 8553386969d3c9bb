import base64
from functools import partial

import pytest
from msgspec.structs import replace

from tests.store.samples import GPU, all_pages, gone, listed, node, pod, prune, put, watched
from tests.support import objects, service
from tests.support.databases import new_store
from tests.support.sqlite_steps import steps_of
from whypod.core.errors import InvalidInputError
from whypod.history.spans import EndReason, SpanFilter
from whypod.kube.selectors import parse_selector
from whypod.kube.snapshot import FieldManagers, Listing, Snapshot
from whypod.kube.taints import CORDON

DAY = 86_400_000


def bounds(store):
    spans = store.reader.taint_spans(SpanFilter()).items
    return [(span.last_seen_absent_at, span.first_seen_at, span.last_seen_at, span.ended_at) for span in spans]


def test_a_span_is_bounded_by_the_snapshots_before_its_events(store, writer):
    writer.commit(listed(1000, node("a")))
    writer.commit(watched(2000, put(1500, node("a", GPU))))
    writer.commit(watched(3000))
    assert bounds(store) == [(1000, 1500, 3000, None)]
    writer.commit(watched(4000, put(3200, node("a", GPU, ready=True)), put(3500, node("a"))))
    assert bounds(store) == [(1000, 1500, 3000, 3500)]


def test_stays_between_two_snapshots_are_spans(store, writer):
    writer.commit(listed(1000, node("a")))
    on, off = node("a", GPU), node("a")
    writer.commit(watched(9000, put(2000, on), put(3000, off), put(4000, on), put(4000, off)))
    assert bounds(store) == [(1000, 4000, 4000, 4000), (1000, 2000, 2000, 3000)]
    assert store.reader.taint_spans(SpanFilter(since=4000, until=4000)).total_count == 1


def test_an_import_without_nodes_is_no_sight_of_them(store):
    with store.writer("prod", interval=None) as writer:
        writer.commit(listed(1000, node("a", GPU)))
        writer.commit(listed(2000, pod("p")))
        writer.commit(listed(3000, node("a", CORDON)))
    assert bounds(store) == [(1000, 3000, 3000, None), (None, 1000, 1000, 3000)]


def test_a_node_that_returns_under_its_name_is_another_node(store, writer):
    writer.commit(listed(1000, node("a", GPU)))
    writer.commit(listed(2000, node("a", GPU, uid="reborn")))
    new, old = store.reader.taint_spans(SpanFilter(node_name="a")).items
    assert (new.node_uid, new.last_seen_absent_at, new.end_reason) == ("reborn", None, None)
    assert (old.node_uid, old.end_reason) == ("uid-a", EndReason.NODE_DELETED)
    assert new.id != old.id


def test_the_manager_is_that_of_the_very_write(store, writer):
    writer.commit(listed(1000, node("a", GPU)))
    changed = node("a", GPU, CORDON, labels={"pool": "a"})
    first, second = FieldManagers("kubectl-taint", {"pool": "kubectl-label"}), FieldManagers("other", {"pool": "other"})
    writer.commit(watched(2000, put(1500, changed, first), put(1600, replace(changed, ready=True), second)))
    assert [span.added_by_manager for span in store.reader.taint_spans(SpanFilter()).items] == ["kubectl-taint", None]
    assert [span.added_by_manager for span in store.reader.label_spans(SpanFilter()).items] == ["kubectl-label"]


def test_filters_and_pages(store, writer):
    writer.commit(listed(1000, node("a", GPU), node("b", CORDON)))
    tpu = replace(GPU, value="tpu", effect="NoExecute")
    writer.commit(watched(4000, gone(2000, node("a")), put(3000, node("c", tpu))))
    with store.writer("test", interval=None) as other:
        other.commit(listed(5000, node("d", GPU)))

    def names(**fields):
        return "".join(span.node_name for span in all_pages(partial(store.reader.taint_spans, SpanFilter(**fields)), 1))

    assert names() == "dcba"
    assert names(clusters=["prod", "unknown"]) == "cba"
    assert names(clusters=[]) == names(node_uids=[]) == names(clusters=["unknown"], open_only=True) == ""
    assert names(node_uids=["uid-a", "uid-d"]) == names(key="dedicated", value="gpu") == "da"
    assert names(node_name="b") == names(value="") == "b"
    assert names(effect="NoExecute") == "c"
    assert names(open_only=True) == "dcb"
    assert names(since=2001, until=3000) == "cb"
    assert [span.node_name for span in store.reader.open_taint_spans("prod", GPU, 1999)] == ["a"]
    assert store.reader.open_taint_spans("prod", GPU, None) == []


def test_malformed_and_foreign_cursors_are_refused(store, writer):
    writer.commit(listed(1000, node("a", GPU, labels={"pool": "a"})))
    texts = ['["taint_spans",1,1]', '["taint_spans",1,1,"1"]', f'["taint_spans",1,1,{2**63}]', "{}", "[" * 5000]
    foreign = store.reader.label_spans(SpanFilter()).end_cursor
    for cursor in ["", "é", "a b", foreign, *(base64.urlsafe_b64encode(text.encode()).decode() for text in texts)]:
        with pytest.raises(InvalidInputError, match="cursor"):
            store.reader.taint_spans(SpanFilter(), 10, cursor)


def test_a_skipped_node_stays_and_widens_only_its_own_bounds(store, writer):
    skipping = {"continuous": True, "unreadable": {"Node": "skipped a"}}
    writer.commit(listed(1000, node("a", GPU), node("b")))
    writer.commit(Snapshot(2000, [Listing("Node", [node("b")], 2000, skipped=frozenset({"uid-a"}))], **skipping))
    writer.commit(Snapshot(3000, [put(2500, node("b", GPU), FieldManagers())], **skipping))
    assert bounds(store) == [(2000, 2500, 3000, None), (None, 1000, 3000, None)]
    writer.commit(watched(4000, put(3500, node("a"))))
    assert bounds(store)[1] == (None, 1000, 1000, 3500)


def test_an_import_without_nodes_does_not_prolong_a_span(store):
    with store.writer("prod", interval=None) as writer:
        writer.commit(listed(1000, node("a", GPU)))
        writer.commit(listed(2000, pod("p")))
    assert bounds(store) == [(None, 1000, 1000, None)]


def test_one_clusters_node_history_is_read_without_that_of_the_others(tmp_path):
    with new_store(tmp_path) as store:

        def read():
            store.reader.removed_nodes("small", None)
            store.reader.removed_labels("small", "pool", None)
            store.reader.label_spans(SpanFilter(["small"], key="pool", open_only=True))

        service.put(store, "small", 1000, objects.node("a", labels={"pool": "web"}))
        service.put(store, "large", 1000, objects.node("b", labels={"pool": "web"}))
        before = steps_of(read)
        service.put(
            store, "large", 2000, *(objects.node(f"n{number}", labels={"pool": "web"}) for number in range(200))
        )

        assert steps_of(read) < before + 200


def test_changed_labels_are_found_without_reading_those_that_come_and_go_with_nodes(tmp_path):
    with new_store(tmp_path) as store, store.writer("prod", interval=1000) as writer:

        def read():
            added = store.reader.label_spans(SpanFilter(["prod"], key="pool", open_only=True, changed_only=True)).items
            assert [span.value for span in (*store.reader.removed_labels("prod", "pool", None), *added)] == [
                "web",
                "db",
            ]

        writer.commit(listed(1000, node("a", labels={"pool": "web"})))
        writer.commit(watched(2000, put(2000, node("a", labels={"pool": "db"}))))
        before = steps_of(read)
        others = [node(f"n{number}", labels={"pool": "web"}) for number in range(200)]
        writer.commit(
            watched(4000, *(put(3000, each) for each in others), *(gone(4000, each) for each in others[:100]))
        )

        assert steps_of(read) < before + 100


@pytest.mark.parametrize(
    ("selector", "starts"),
    [
        ("pool=web", [1000]),
        ("pool=db", [4000, 3000]),
        ("pool!=db", [5000, 1000]),
        ("pool,kubernetes.io/hostname=a", [4000, 3000, 1000]),
        ("kubernetes.io/hostname!=a", [5000]),
    ],
)
@pytest.mark.parametrize("days_later", [0, 2])
def test_a_node_selector_is_about_the_labels_when_the_span_began(store, writer, selector, starts, days_later):
    def labelled(pool, *taints):
        return node("a", *taints, labels={"pool": pool, "kubernetes.io/hostname": "a"})

    writer.commit(listed(1000, labelled("web", GPU)))
    writer.commit(watched(2000, put(2000, labelled("db", GPU))))
    writer.commit(watched(3000, put(3000, labelled("db", CORDON))))
    writer.commit(watched(4000, put(4000, labelled("db", GPU))))
    writer.commit(watched(6000 + days_later * DAY, put(5000, node("b", GPU))))

    found = all_pages(partial(store.reader.taint_spans, SpanFilter(node_selector=parse_selector(selector))), 1)
    assert [span.first_seen_at for span in found] == starts


@pytest.mark.parametrize("selector", ["team=a", "team=a,kubernetes.io/hostname"])
def test_a_span_is_found_by_a_label_whose_own_stay_has_been_pruned(store, writer, selector):
    def of_team(name, team):
        return node(name, GPU, labels={"team": team, "kubernetes.io/hostname": name})

    writer.commit(listed(DAY, of_team("old", "a")))
    writer.commit(watched(2 * DAY, put(2 * DAY, of_team("old", "b"))))
    writer.commit(watched(10 * DAY, put(10 * DAY, of_team("new", "a"))))
    prune(store, 5 * DAY)

    for size in (1, 10):
        found = all_pages(partial(store.reader.taint_spans, SpanFilter(node_selector=parse_selector(selector))), size)
        assert [span.node_name for span in found] == ["new", "old"]


@pytest.mark.parametrize("clusters", [None, ["prod"], []])
@pytest.mark.parametrize("changed_only", [False, True])
def test_a_node_selector_that_matches_nothing_gives_an_empty_page(store, writer, clusters, changed_only):
    writer.commit(listed(1000, node("a", labels={"team": "a"})))
    writer.commit(watched(2000, put(2000, node("a", GPU, labels={"team": "b"}))))
    wanted = SpanFilter(clusters, changed_only=changed_only, node_selector=parse_selector("team=none"))

    for read in (store.reader.taint_spans, store.reader.label_spans, store.reader.node_spans):
        assert all_pages(partial(read, wanted), 5) == []
