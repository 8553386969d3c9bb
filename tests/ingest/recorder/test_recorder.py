"""However and whenever the history is read, the same rows come of it."""

import json
import random
from dataclasses import replace

import pytest
import sqlalchemy as sa

from tests.ingest.recorder.watching import API, MAINTENANCE, Watched, at, replica, seconds, web
from tests.support.objects import node, pod
from whypod.cli.commands.import_ import run_import
from whypod.core.errors import ConflictError, UnavailableError
from whypod.history.waits import EvictionFilter, WaitFilter
from whypod.ingest.imports import ImportOptions
from whypod.ingest.recorder.recorder import Recorder
from whypod.settings import Settings
from whypod.store.db import tables
from whypod.store.db.database import Database
from whypod.store.snapshots import replay
from whypod.store.waits import recording


def usage(database_url, resource="cpu"):
    database, c = Database(database_url), tables.pool_usage.c
    with database.read() as connection:
        rows = connection.execute(
            sa.select(tables.pool_usage).where(c.resource == resource).order_by(c.start_at, c.pool)
        )
        found = [(seconds(r.start_at), seconds(r.end_at), r.pool, r.requested, r.allocatable) for r in rows]
    database.close()
    return found


def test_usage_is_the_mean_of_each_observed_part_of_an_hour(cluster, database_url):
    nodes = web(resources={"nvidia.com/gpu": 2}), node("loose", cpu="1")
    busy = pod("busy", on="web-1", cpu="2", requests={"nvidia.com/gpu": 1})
    recorder = Recorder(cluster.store, "prod")
    cluster.begin(*nodes)
    cluster.put(900, busy)
    cluster.commit(1000)
    recorder.catch_up()
    cluster.commit(4000)
    cluster.return_from_outage(8000, *nodes)
    cluster.commit(8100)
    recorder.catch_up()

    assert [row for row in usage(database_url) if row[2]] == [
        (0, 3600, "web", 1500, 4000),
        (3600, 4000, "web", 2000, 4000),
        (8000, 8100, "web", 0, 4000),
    ]
    assert usage(database_url)[0] == (0, 4000, "", 0, 1000)
    assert usage(database_url, "nvidia.com/gpu")[0] == (0, 3600, "web", 0.75, 2)
    assert not usage(database_url, "pods")


def test_import_records_waits_and_the_time_between_imports_is_not_observed(store, database_url, tmp_path):
    dump = tmp_path / "dump.json"
    dump.write_text(json.dumps({"kind": "List", "items": [web("web-1", MAINTENANCE), replica("a", -60)]}))
    for moment in (0, 7200):
        run_import(Settings(database_url=database_url), [str(dump)], "dump", ImportOptions(at(moment)))

    assert store.reader.waits(WaitFilter(open=True)).total_count == 1
    assert not usage(database_url)


def test_state_is_loaded_once_and_a_quiet_snapshot_writes_nothing(cluster, monkeypatch):
    recorder = Recorder(cluster.store, "prod")
    cluster.begin(web("web-1", MAINTENANCE), replica("a", -60, refused="no"))
    recorder.catch_up()
    monkeypatch.delattr(type(cluster.store), "load")

    cluster.commit(30)
    recorder.catch_up()
    assert cluster.store.reader.recorded_until() == {"prod": at(0)}

    cluster.delete(40, replica("a"))
    cluster.commit(60)
    recorder.catch_up()
    assert cluster.waits()["a"][0].end == at(40)


def test_recorder_that_was_overtaken_writes_nothing(cluster):
    slow = Recorder(cluster.store, "prod")
    cluster.begin(web("web-1", MAINTENANCE))
    slow.catch_up()
    for moment, name in ((10, "a"), (20, "b")):
        cluster.put(moment, replica(name, moment, refused="no"))
        cluster.commit(moment + 1)
        if name == "a":
            cluster.record()

    with pytest.raises(ConflictError):
        slow.advance(cluster.store.reader.cluster("prod"))
    assert cluster.waits().keys() == {"a"}
    slow.catch_up()
    assert cluster.store.reader.waits(WaitFilter()).total_count == 2


def live_through(cluster, after_snapshot):
    """Changes are a minute apart, so that each is looked at on its own. Returns the ends of the waits."""
    dice, waiting, placed, ends, tainted = random.Random(7), {}, {}, {}, False
    cluster.begin(web(cpu="2"), API)
    for minute in range(1, 61):
        moment, action = minute * 60, dice.choice(["create", "create", "bind", "delete", "taint", "evict"])
        if action == "create":
            waiting[f"p{minute}"], ends[f"p{minute}"] = moment, None
            cluster.put(moment, replica(f"p{minute}", moment, refused="no"))
        elif action == "taint":
            tainted = not tainted
            cluster.put(moment, web("web-1", *["x:NoExecute"] * tainted, cpu="2"))
        elif action == "evict" and placed:
            name, created = placed.popitem()
            cluster.put(moment, replica(name, created, on="web-1", evicted=True))
            cluster.delete(moment, replica(name))
        elif waiting:
            name = dice.choice(list(waiting))
            created, ends[name] = waiting.pop(name), moment
            if action == "bind":
                placed[name] = created
                cluster.put(moment, replica(name, created, on="web-1"))
            else:
                cluster.delete(moment, replica(name))
        if minute % 5 == 0:
            cluster.commit(moment + 40)
            after_snapshot(minute)
    return ends


@pytest.mark.slow
def test_following_catching_up_and_crashing_give_the_same_rows(store, monkeypatch):
    def rows(name, after_snapshot):
        recorder = Recorder(store, name)
        with store.writer(name, interval=30_000) as writer:
            ends = live_through(Watched(store, writer, name), lambda minute: after_snapshot(recorder, minute))
        recorder.catch_up()
        waits = store.reader.waits(WaitFilter(clusters=[name])).items
        assert {wait.pod.name: seconds(wait.end) for wait, _ in waits} == ends
        return (
            [(replace(w, cluster="", stuck_at=w.end and w.stuck_at), periods) for w, periods in waits],
            [replace(each, cluster="") for each in store.reader.evictions(EvictionFilter(clusters=[name])).items],
        )

    def crash(recorder, minute):
        def fail_at_the_end(self, connection, table, values):
            if table is tables.pool_usage:
                raise UnavailableError("The disk is full.")
            upsert(self, connection, table, values)

        upsert = recording.Recording._upsert
        with monkeypatch.context() as patch:
            patch.setattr(recording.Recording, "_upsert", fail_at_the_end)
            with pytest.raises(UnavailableError):
                recorder.catch_up()
        if minute % 10:
            recorder.catch_up()

    followed = waits, evictions = rows("followed", lambda recorder, _: recorder.catch_up())
    assert evictions
    assert max(len(periods) for _, periods in waits) > 2
    assert rows("crashed", crash) == followed
    assert rows("late", lambda *_: None) == followed
    monkeypatch.setattr(replay, "_ENDED_PER_CLASS", 1)
    assert rows("in-pieces", lambda *_: None) == followed
