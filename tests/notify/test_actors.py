"""Notifications name whoever added a taint, even if the audit event comes after the change."""

from types import SimpleNamespace

import pytest

from tests.ingest.recorder.watching import at
from tests.notify.test_rules import TAINTS, Rule
from tests.store.spans.test_actors import BARE, by, log, written
from whypod.kube.snapshot import Listing, Snapshot
from whypod.store.store import Store


@pytest.mark.parametrize(("namespaces", "users"), [(None, ["ana"]), (["default"], [])])
def test_a_message_names_the_user_if_its_scope_may(sqlite_url, namespaces, users):
    with Store.open(sqlite_url) as store, store.writer("c", interval=30_000) as writer:
        writer.commit(Snapshot(at(0), [Listing("Node", [BARE], at(0))]))
        rule = Rule(SimpleNamespace(store=store), events=TAINTS, namespaces=namespaces)
        assert rule.notices(1, commit=False) == []
        writer.commit(Snapshot(at(10), [written(at(10), 5, "x:NoExecute")], continuous=True))
        assert rule.notices(11, commit=False) == []
        log(store, "c", by("ana", 5, at(10)))

        [notice] = rule.notices(41, commit=False)

    assert [each["user"] for each in notice["data"]["taints"][0]["addedBy"]] == users
    assert ("first seen at 12:00 UTC, added by ana." in notice["lines"][1]["text"]) == bool(users)
