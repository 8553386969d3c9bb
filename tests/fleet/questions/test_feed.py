import random
import threading

import pytest
import sqlalchemy as sa

from tests.ingest.recorder.watching import API, MAINTENANCE, Watched, at, replica, seconds, web
from tests.support.objects import deployment
from whypod.advice.taint_catalogue import TaintCategory
from whypod.core.errors import InvalidInputError, OutOfRangeError
from whypod.fleet.fleet import Fleet
from whypod.fleet.questions import feed
from whypod.fleet.questions.feed import taint_events, wait_events, wait_of_event
from whypod.fleet.questions.spans import Categories
from whypod.fleet.scope.scope import EVERYTHING, Scope
from whypod.history.feed import FeedChange, Topic
from whypod.history.spans import SpanFilter
from whypod.history.waits import WaitFilter
from whypod.settings import Settings
from whypod.store.feed.events import write_cursor
from whypod.store.store import Store


@pytest.fixture
def store(database_url):
    with Store.open(database_url) as store:
        yield store


@pytest.fixture
def prod(store):
    with store.writer("prod", interval=30_000) as writer:
        yield Watched(store, writer, "prod")


class Subscriber:
    def __init__(self, store):
        self.fleet = Fleet(store, Settings(), lambda: at(9999))
        self.wait_cursor = self.taint_cursor = None
        assert self.waits() == self.taints() == []

    def waits(self, ends=None, **wanted):
        events = wait_events(self.fleet.request_context(EVERYTHING), WaitFilter(**wanted), self.wait_cursor, ends)
        self.wait_cursor = events.cursor
        return [(seconds(e.at), "ended" if e.is_end else "began", e.subject[0].pod.name) for e in events.items]

    def taints(self, categories=Categories(), **wanted):  # noqa: B008
        events = taint_events(
            self.fleet.request_context(EVERYTHING), SpanFilter(**wanted), self.taint_cursor, None, categories
        )
        self.taint_cursor = events.cursor
        return [
            (seconds(e.at), "-" if e.is_end else "+", e.subject.node_name, str(e.subject.taint)) for e in events.items
        ]


def test_waits_come_in_the_order_in_which_they_were_recorded(store, prod):
    subscriber = Subscriber(store)
    prod.begin(web("web-1", MAINTENANCE), API, replica("before", -600, refused="no"))
    prod.record()
    assert subscriber.waits() == []

    prod.put(10, replica("slow", 10))
    prod.put(12, replica("brief", 12, refused="no"), replica("quick", 12))
    prod.put(13, replica("quick", 12, on="web-1"))
    prod.delete(14, replica("brief"))
    prod.put(15, replica("before", -600, on="web-1"))
    prod.commit(20)
    assert subscriber.waits() == []
    prod.record()
    assert subscriber.waits() == [(12, "began", "brief"), (14, "ended", "brief"), (15, "ended", "before")]

    # It was created before all of those, and is a wait only now.
    prod.record(60)
    assert subscriber.waits() == [(40, "began", "slow")]
    prod.put(70, replica("slow", 10, refused="another message"))
    prod.record(80)
    assert subscriber.waits() == []


def test_only_changes_to_a_node_that_stays_are_events(store, prod):
    subscriber = Subscriber(store)
    prod.begin(web("old", "a=1:NoSchedule"), web("doomed", "a=1:NoSchedule"))
    prod.put(1, web("new", "a=1:NoSchedule"))
    prod.delete(2, web("doomed"))
    prod.put(3, web("old", "a=2:NoSchedule"))
    prod.put(4, web("new", "a=1:NoSchedule", "blink:NoExecute"))
    prod.put(4, web("new"))
    prod.commit(5)

    assert subscriber.taints() == [
        (3, "-", "old", "a=1:NoSchedule"),
        (3, "+", "old", "a=2:NoSchedule"),
        (4, "-", "new", "a=1:NoSchedule"),
        (4, "+", "new", "blink:NoExecute"),
        (4, "-", "new", "blink:NoExecute"),
    ]
    assert subscriber.taints() == []


def test_filters_and_stirs(store, prod):
    shop = deployment("cart", "shop")
    prod.begin(web("a"), web("b"), API, shop)
    prod.record()
    subscribers = [Subscriber(store) for _ in range(3)]
    marks, _ = store.feed_changes(None)
    prod.put(1, web("a", MAINTENANCE), web("b", "karpenter.sh/disrupted:NoSchedule"))
    prod.put(2, replica("api-1", 2, refused="no"), replica("cart-1", 2, of=shop, refused="no"))
    prod.delete(3, replica("api-1"))
    prod.record(5)

    assert subscribers[0].waits(namespaces=["shop"]) == [(2, "began", "cart-1")]
    assert subscribers[1].waits(ends=True) == [(3, "ended", "api-1")]
    assert subscribers[2].waits(clusters=[]) == []
    assert subscribers[0].taints(node_name="a") == [(1, "+", "a", MAINTENANCE)]
    assert subscribers[1].taints(Categories(without=[TaintCategory.DRAIN])) == [(1, "+", "a", MAINTENANCE)]
    marks, feed_changes = store.feed_changes(marks)
    assert feed_changes == {
        *(FeedChange(Topic.WAIT, "prod", namespace) for namespace in ("default", "shop")),
        *(FeedChange(Topic.TAINT, "prod", key) for key in ("maintenance", "karpenter.sh/disrupted")),
    }
    prod.record(9)
    assert store.feed_changes(marks) == (marks, set())


def test_a_scope_gets_only_its_own_events(store, prod):
    shop = deployment("cart", "shop")
    scopes = {"shop": {"clusters": ["prod"], "namespaces": ["shop"], "node_names": False, "taint_values": False}}
    fleet, scope = Fleet(store, Settings(scopes=scopes), lambda: at(9)), Scope(frozenset(["shop"]))
    with store.writer("secret", interval=30_000) as writer:
        for cluster in (prod, Watched(store, writer, "secret")):
            cluster.begin(web(), API, shop)
            cluster.put(1, web("web-1", "tenant=acme:NoSchedule"))
            cluster.put(2, replica("api-1", 2, refused="no"), replica("cart-1", 2, of=shop, refused="no"))
            cluster.record(5)

    # To a cursor that knows no cluster, everything is news.
    [wait] = wait_events(fleet.request_context(scope), WaitFilter(), write_cursor(Topic.WAIT, {})).items
    [taint] = taint_events(fleet.request_context(scope), SpanFilter(), write_cursor(Topic.TAINT, {})).items

    view = wait_of_event(fleet.request_context(scope), wait.subject)
    assert (view.wait.cluster, view.wait.pod.name, taint.subject.cluster) == ("prod", "cart-1", "prod")
    shown = f"{view.wait.cause} {view.periods} {taint.subject.node_name} {taint.subject.taint}"
    assert ("tenant" in shown, "acme" in shown, "web-1" in shown) == (True, False, False)
    assert taint_events(fleet.request_context(scope), SpanFilter(), taint.cursor).items == []


def test_nothing_is_missed_or_repeated_while_several_clusters_commit(store, monkeypatch):
    monkeypatch.setattr(feed, "EVENTS_PER_POLL", 7)
    subscriber, dice = Subscriber(store), random.Random(7)
    # Each cluster has a clock of its own, so a later commit may have earlier times.
    offsets, rounds, nodes = {"a": 0, "b": 500, "c": 250}, 8, ("x", "y")

    def write(name):
        with store.writer(name, interval=1000) as writer:
            cluster = Watched(store, writer, name)
            cluster.begin(*map(web, nodes))
            for turn in range(rounds):
                moment = offsets[name] + turn + 1
                cluster.put(moment, *(web(each, f"turn={turn}:NoSchedule") for each in nodes))
                cluster.commit(moment)

    writers = [threading.Thread(target=write, args=(name,)) for name in offsets]
    for writer in writers:
        writer.start()
    seen, cursor, is_done = {name: [] for name in offsets}, subscriber.taint_cursor, False
    while not is_done:
        is_written = not any(writer.is_alive() for writer in writers)
        events = taint_events(subscriber.fleet.request_context(EVERYTHING), SpanFilter(), cursor)
        # As a subscriber that loses its connection part of the way through.
        handled = events.items[: dice.randint(1, 8)]
        for event in handled:
            seen[event.subject.cluster].append((event.subject.node_name, event.is_end, int(event.subject.taint.value)))
        cursor, is_done = handled[-1].cursor if handled else events.cursor, is_written and not handled

    expected = [(is_end, turn) for turn in range(rounds) for is_end in (False, True)][:-1]
    for name in offsets:
        for node in nodes:
            assert [event[1:] for event in seen[name] if event[0] == node] == expected


def test_a_cursor_that_cannot_be_followed_is_refused(store, prod, tmp_path):
    prod.begin(web())
    prod.record()
    late, kept_up = Subscriber(store), Subscriber(store)
    prod.put(1, web("web-1", MAINTENANCE), replica("api-1", 1, refused="no"))
    prod.put(2, web(), replica("api-1", 1, on="web-1"))
    prod.record(50)
    assert len(kept_up.taints()) == len(kept_up.waits()) == 2
    store.maintenance.move_horizon("prod", at(50))
    list(store.maintenance.prune("prod"))

    assert kept_up.taints() == kept_up.waits() == []
    for poll in (late.taints, late.waits):
        with pytest.raises(
            OutOfRangeError, match=r"too old: the events of prod before 2026-03-01T12:00:50.*detail_days"
        ):
            poll()
    for cursor in (kept_up.wait_cursor, "", "é", "AAAA", kept_up.taint_cursor[:-4]):
        late.taint_cursor = cursor
        with pytest.raises(InvalidInputError, match="not one of taint events"):
            late.taints()
    with Store.open(f"sqlite:///{tmp_path}/restored.db") as restored, restored.writer("prod", interval=1) as writer:
        Watched(restored, writer, "prod").begin(web())
        with pytest.raises(OutOfRangeError, match="ahead of the history of prod"):
            restored.reader.taint_events(SpanFilter(), None, kept_up.taint_cursor, 10)


def test_a_quiet_fleet_takes_one_statement_for_each_topic(store):
    for name in "abcd":
        with store.writer(name, interval=1000) as writer:
            cluster = Watched(store, writer, name)
            cluster.begin(web())
            cluster.put(1, web("web-1", MAINTENANCE))
            cluster.commit(2)
    cursor, (marks, _), statements = Subscriber(store).taint_cursor, store.feed_changes(None), []
    sa.event.listen(store.database.engine, "before_cursor_execute", lambda *call: statements.append(call[2]))

    store.feed_changes(marks)
    store.reader.taint_events(SpanFilter(), None, cursor, 10)

    assert len([each for each in statements if each.startswith("SELECT")]) == len(Topic) + 1
