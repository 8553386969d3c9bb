"""Matching audit events to spans, and who may see the result."""

from dataclasses import replace
from itertools import permutations

import pytest

from tests.support.audit import FORMATS, event, lines, read
from tests.support.objects import facts, node
from whypod.advice.text.actors import by_whom
from whypod.core.time import DAY, MINUTE
from whypod.history.spans import SpanFilter
from whypod.kube.snapshot import Change, Listing, Snapshot

T = 1_800_000_000_000
CORDON = "node.kubernetes.io/unschedulable:NoSchedule"
CORDON_PATCH = {"spec": {"unschedulable": True}}
BLIND = {"requestURI": "/api/v1/nodes/a?fieldManager=kubectl-patch"}
LOCKED = {"metadata": {"resourceVersion": "4"}, "spec": {"taints": []}}
[BARE] = facts(node("a"))


def written(at, version, *taints, **spec):
    [fact] = facts(node("a", taints=taints, **spec))
    return Change("Node", fact.uid, fact, at, None, str(version))


def watch(store, cluster, *snapshots):
    """Store a first list, and then each list of observations as a snapshot."""
    with store.writer(cluster, interval=MINUTE) as writer:
        writer.commit(Snapshot(T - MINUTE, [Listing("Node", [BARE], T - MINUTE)]))
        for observations in snapshots:
            writer.commit(Snapshot(observations[-1].at, observations, continuous=True))


def by(user, version, at, **fields):
    return event(user, version, at, uid=BARE.uid, **fields)


def log(store, cluster, *events):
    return store.node_writes.add(cluster, read(lines(events))[0])


def who(store, cluster="c"):
    spans = store.reader.taint_spans(SpanFilter([cluster])).items
    return [(span.added_by and span.added_by.user, span.removed_by and span.removed_by.user) for span in spans[::-1]]


def test_the_order_of_events_and_their_repetition_make_no_difference(store):
    events = [by("ana", 5, T - 10), by("no-op", 5, T + 50), by("ben", 6, T + 990)]
    for number, order in enumerate(permutations(events)):
        watch(store, cluster := str(number), [written(T, 5, "x:NoSchedule")], [written(T + 1000, 6)])

        assert [log(store, cluster, each) for each in (*order, *order)] == [1, 1, 1, 0, 0, 0]
        assert who(store, cluster) == [("ana", "ben")]


def test_an_event_may_come_before_its_change(store):
    with store.writer("c", interval=MINUTE) as writer:
        writer.commit(Snapshot(T - MINUTE, [Listing("Node", [BARE], T - MINUTE)]))
        log(store, "c", by("ana", 5, T - 10))
        writer.commit(Snapshot(T, [written(T, 5, "x:NoSchedule")], continuous=True))

    assert who(store) == [("ana", None)]


@pytest.mark.parametrize(
    ("events", "user"),
    [
        pytest.param([by("ana", 4, T - 10)], None, id="another version at that time"),
        pytest.param([event("ana", 5, T - 10, uid="other")], None, id="another node"),
        pytest.param([by("ana", 5, T + MINUTE)], None, id="only a later no-op was logged"),
        pytest.param([by("ana", 5, T + 1, **BLIND)], None, id="only a prompt repetition was logged"),
        pytest.param([by("ana", 5, T + 1, userAgent="operator/v1")], None, id="or that of a program"),
        pytest.param([by("ana", 5, T - 10, **BLIND)], "ana", id="the same request before the change"),
        pytest.param([by("ana", 5, T + 900)], "ana", id="kubectl taint, by a clock that is ahead"),
        pytest.param([by("ana", 5, T + 900, request=LOCKED, **BLIND)], "ana", id="a required version, by that clock"),
        pytest.param([by("ana", 5, T + 900, **BLIND), by("ben", 5, T + 902)], None, id="a rival, by that clock"),
        pytest.param(
            [by("ana", 5, T - 30, request=CORDON_PATCH), by("ben", 5, T - 10)], None, id="the version existed before"
        ),
        pytest.param([by("ana", 5, T - 10), by("ben", 5, T - 8)], None, id="the same request at once"),
        pytest.param([by("ana", 5, T - 10), by("ben", 5, T - 12, request=CORDON_PATCH)], "ana", id="another field"),
    ],
)
def test_no_credit_is_given_on_a_guess(store, events, user):
    watch(store, "c", [written(T, 5, "x:NoSchedule")])
    log(store, "c", *events)

    assert who(store) == [(user, None)]


@pytest.mark.parametrize(
    ("form", "fields", "name"),
    [
        pytest.param("log", {}, "ana", id="kubectl taint"),
        pytest.param("log", BLIND, "ana (unconfirmed)", id="kubectl patch"),
        pytest.param("log", {"request": LOCKED, **BLIND}, "ana", id="a required version"),
        pytest.param(
            "log", {"verb": "update", "request": {"metadata": {"resourceVersion": "0"}}}, "ana (unconfirmed)", id="any"
        ),
        pytest.param("log", {"request": [{"op": "add", "path": "/spec/taints/-"}], **BLIND}, "ana", id="appended"),
        pytest.param(
            "log", {"request": [{"op": "add", "path": "/spec/taints"}], **BLIND}, "ana (unconfirmed)", id="set"
        ),
        pytest.param("GKE sink", {"lasts": 20}, "ana (unconfirmed)", id="some kubectl command, answered later"),
        pytest.param("GKE sink", {"request": LOCKED}, "ana", id="a required version on GKE"),
    ],
)
def test_a_request_that_could_be_a_repetition_is_unconfirmed(store, form, fields, name):
    watch(store, "c", [written(T, 5, "x:NoSchedule")])
    store.node_writes.add("c", read(FORMATS[form]([by("ana", 5, T - 10, **fields)]))[0])

    [span] = store.reader.taint_spans(SpanFilter(["c"])).items
    assert str(span.added_by) == name
    assert by_whom([replace(span.added_by, confirmed=False), span.added_by]) == f" by {name}"


def test_a_change_that_a_list_found_gets_no_credit(store):
    watch(store, "c", [Listing("Node", [written(T, 5, "x:NoSchedule").fact], T)], [Listing("Node", [], T + 1000)])
    log(store, "c", by("ana", 5, T - 10), by("ben", 6, T + 900, verb="delete"))

    assert who(store) == [(None, None)]


@pytest.mark.parametrize("in_one_snapshot", [True, False])
def test_the_taint_of_a_cordon_is_credited_to_whoever_cordoned(store, in_one_snapshot):
    changes = [
        written(T, 1, unschedulable=True),
        written(T + 100, 2, CORDON, unschedulable=True),
        written(T + 200, 3, CORDON),
        written(T + 300, 4),
        # This time the taint is put on by hand, and the controller takes it off.
        written(T + 400, 5, CORDON),
        written(T + 500, 6),
    ]
    watch(store, "c", *([changes] if in_one_snapshot else ([each] for each in changes)))
    cordons = by("ana", 1, T, request=CORDON_PATCH), by("ben", 3, T + 200, request=CORDON_PATCH)
    log(
        store,
        "c",
        *cordons,
        by("cy", 5, T + 400),
        *(by("controller", each, T + 100 * each - 100) for each in (2, 4, 6)),
    )

    assert who(store) == [("ana", "ben"), ("cy", "controller")]


def test_a_write_is_kept_as_long_as_its_span(store):
    changes = [written(T, 5, "x:NoSchedule"), written(T + 10, 6, "x:NoSchedule", "y:NoSchedule")]
    watch(store, "c", [*changes, written(T + 20, 7, "x:NoSchedule")], [written(T + 2 * DAY, 8, "x:NoSchedule")])
    events = by("ana", 5, T), by("ben", 6, T + 10), by("ben", 7, T + 20)
    log(store, "c", *events)
    store.maintenance.move_horizon("c", T + DAY)
    list(store.maintenance.prune("c"))

    assert who(store) == [("ana", None)]
    assert log(store, "c", *events) == 2
