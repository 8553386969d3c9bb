import pytest
from msgspec.structs import replace

from tests.store.samples import gone, listed, node, objects, pod, prune, put, row_counts, watched, workload
from whypod.core.errors import OutOfRangeError
from whypod.history.pending import PendingFilter
from whypod.kube.pods import Owner, WaitStatus
from whypod.store.db import tables
from whypod.store.maintenance.pruning import rows
from whypod.store.reports.rollups import ROLLUP_TABLES

KEPT_OTHERWISE = {
    "clusters": "A cluster keeps its newest state.",
    "collectors": "Withdrawn on stopping, or else removed by the next collector.",
    "contents": "Freed when nothing refers to them.",
    "node_labels": "Freed with their label set.",
    "notifiers": "One row for each rule, dropped 30 days after it last ran.",
    "outbox": "Emptied by delivery, and after 30 days.",
    "pod_labels": "Freed with their label set.",
    "recorders": "One row for each cluster.",
    "risks": "Only the present ones, replaced by each assessment.",
    "rollup_ranges": "One row for each cluster.",
    "tally_ranges": "One row for each cluster.",
    "taint_tallies": "Dropped behind the horizon, by the next tally.",
    "labelled_taint_tallies": "Likewise.",
    "wait_tallies": "Likewise.",
    "taint_totals": "Likewise.",
    "api_tokens": "An operator creates and revokes them.",
    "retention": "One row for each setting.",
    "revoked_tokens": "32 bytes for each token that an operator has revoked.",
    "salts": "One row.",
    "seen_requests": "Dropped after 15 minutes, by the next request.",
    **{table.name: "Dropped after rollup_months." for table in ROLLUP_TABLES},
}


def test_every_table_has_a_retention():
    """A new table belongs in `EXPIRIES`, or above with the reason why it cannot grow for ever."""
    assert sorted(tables.metadata.tables) == sorted([*KEPT_OTHERWISE, *(table.name for table in rows.EXPIRIES)])


def test_horizon_goes_neither_back_nor_past_the_newest_snapshot(store, writer):
    writer.commit(listed(1000, node("a")))
    prune(store, 5000)
    assert store.reader.cluster("prod").horizon is None

    writer.commit(listed(2000, node("b")))
    prune(store, 5000)
    prune(store, 1500)

    assert store.reader.cluster("prod").history_since == 2000
    assert objects(store, 2000) == [node("b")]


def test_moment_before_the_horizon_is_refused_before_any_row_goes(store, writer):
    writer.commit(listed(1000, pod("a")))
    writer.commit(listed(3000, pod("b")))
    store.maintenance.move_horizon("prod", 2000)

    for read in (lambda at: store.load("prod", at), lambda at: store.reader.waiting_pods(PendingFilter(), at)):
        read(2000)
        with pytest.raises(OutOfRangeError, match="detail_days"):
            read(1999)


def test_rows_go_in_chunks_and_other_clusters_keep_theirs(store, writer, database, monkeypatch):
    monkeypatch.setattr(rows, "ROWS_PER_TRANSACTION", 2)
    with store.writer("lab", interval=None) as other:
        for each in (writer, other):
            each.commit(listed(1000, *map(pod, "abcde")))
            each.commit(listed(2000, pod("a")))
            each.commit(listed(3000, pod("a")))
    store.maintenance.move_horizon("prod", 3000)

    assert [count for count in store.maintenance.prune("prod") if count][:2] == [2, 2]
    assert row_counts(database)["pods"] == 1 + 5
    assert list(store.maintenance.prune("prod")) == []
    assert objects(store, 1000, "lab") == list(map(pod, "abcde"))


def test_pod_that_lives_on_keeps_only_the_statuses_that_still_matter(store, writer, database):
    def saying(name, at):
        return put(at, pod(name, status=WaitStatus("Unschedulable", f"0/{at} nodes")))

    writer.commit(watched(1000, saying("stuck", 1000), saying("started", 1000)))
    started = pod("started", node_name="a", running=True)
    writer.commit(watched(5000, saying("stuck", 2000), put(2000, started), saying("stuck", 4000)))
    prune(store, 3000)

    assert row_counts(database)["pod_statuses"] == 2
    assert objects(store, 3000) == [started, saying("stuck", 2000).fact]


def test_deleted_owner_is_kept_while_a_pod_leads_through_it(store, writer, database):
    job = workload("Job", "nightly-1", owner=Owner("CronJob", "nightly"))
    orphan = pod("nightly-1-x", owner=Owner("Job", "nightly-1"))
    writer.commit(listed(1000, replace(job, owner=None), workload("Job", "other"), orphan))
    writer.commit(watched(3000, put(1500, job), gone(2000, job), gone(2000, workload("Job", "other"))))
    prune(store, 3000)
    facts = row_counts(database)["facts"]

    writer.commit(watched(4000, put(4000, replace(orphan, labels={"new": "row"}))))
    assert [each.workload.name for each in store.reader.waiting_pods(PendingFilter()).items] == ["nightly"]

    writer.commit(watched(6000, gone(5000, orphan)))
    prune(store, 6000)
    assert (facts, row_counts(database)["facts"]) == (2, 1)
