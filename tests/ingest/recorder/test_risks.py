"""The background assessment: when it runs, what it stores, and how much of a core it takes."""

import threading

import pytest

from tests.advice.risks.helpers import running
from tests.support.objects import deployment, node, pod
from tests.support.service import NOW, put
from whypod.history.risks import RiskFilter
from whypod.ingest.recorder import risks
from whypod.ingest.recorder.recorder import Recorder
from whypod.settings import Settings
from whypod.store.store import Store

TAINTED = node("a", taints=["x:NoSchedule"])
WEB, API = running(deployment("web"), "a"), running(deployment("api"), "a")


class Clocks:
    """Stands in for the module `time`. Reading the thread's CPU time takes 1 ms of it."""

    def __init__(self):
        self.wall = self.cpu = self.slept = 0.0

    def monotonic(self):
        return self.wall

    def thread_time(self):
        self.cpu += 0.001
        return self.cpu


class StopWhenIdle(threading.Event):
    """Adds up the pauses instead of making them, and ends `run` when it has nothing more to do."""

    def __init__(self, clocks):
        super().__init__()
        self._clocks, self._idle_waits = clocks, 0

    def wait(self, timeout):
        if timeout == risks._IDLE_SECONDS:
            self._idle_waits += 1
        else:
            self._clocks.slept += timeout
        return self._idle_waits > 1


@pytest.fixture
def clocks(monkeypatch):
    monkeypatch.setattr(risks, "time", clocks := Clocks())
    return clocks


@pytest.fixture
def store(sqlite_url):
    with Store.open(sqlite_url) as store:
        yield store


def offer(store, assessor, recorder, cluster="prod"):
    recorder.catch_up()
    assessor.offer(cluster, store.reader.cluster(cluster).revision, recorder.recorded_state)


def listed(store):
    return {each.workload.name: each.since for each in store.reader.risks(RiskFilter(), 500).items}


def test_a_risk_keeps_its_start_until_it_goes_and_an_older_assessment_changes_nothing(database_url):
    with Store.open(database_url) as store:
        recorder, states = Recorder(store, "prod", watched=False), []
        for step, (objects, expected) in enumerate(
            [(WEB, {"web": NOW}), (WEB + API, {"web": NOW, "api": NOW + 1000}), (API, {"api": NOW + 1000})]
        ):
            put(store, "prod", NOW + 1000 * step, TAINTED, *objects)
            recorder.catch_up()
            states.append(recorder.recorded_state())
            risks.assess(store, Settings(), states[-1])
            assert listed(store) == expected
        risks.assess(store, Settings(), states[0])
        assert listed(store) == {"api": NOW + 1000}


def test_it_follows_nodes_soon_and_pods_later_and_leaves_a_quiet_cluster_alone(store, clocks):
    assessor, recorder = risks.BackgroundAssessor(store, Settings()), Recorder(store, "prod", watched=False)

    def assessed_at(seconds, *objects):
        clocks.wall = seconds
        put(store, "prod", NOW + seconds * 1000, *objects)
        offer(store, assessor, recorder)
        assessor.run(StopWhenIdle(clocks))
        return (store.reader.assessments()[0].at - NOW) // 1000

    assert assessed_at(0, node("a"), *WEB) == 0
    assert assessed_at(1, TAINTED, *WEB) == 0
    assert assessed_at(3, TAINTED, *WEB, pod("one")) == 3
    assert assessed_at(20, TAINTED, *WEB, pod("two")) == 3
    assert assessed_at(40, TAINTED, *WEB, pod("three")) == 40
    clocks.wall = 100
    assessor.offer("prod", store.reader.cluster("prod").revision, lambda: pytest.fail("Its state was read."))


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_it_keeps_to_its_share_and_a_large_cluster_holds_up_no_small_one(store, clocks, monkeypatch, share):
    assessor, stored = risks.BackgroundAssessor(store, Settings(risk_cpu_share=share)), []
    monkeypatch.setattr(risks, "write_assessment", lambda _, assessment, __: stored.append(assessment.cluster))
    many = [each for number in range(60) for each in running(deployment(f"app-{number}"), "a")]
    for cluster, objects in (("large", many), ("small", WEB)):
        put(store, cluster, NOW, node("a"), *objects)
        offer(store, assessor, Recorder(store, cluster, watched=False), cluster)
    assessor.run(StopWhenIdle(clocks))
    assert stored == ["small", "large"]
    assert clocks.cpu / (clocks.cpu + clocks.slept) == pytest.approx(share, rel=0.05)


def test_a_share_of_zero_turns_it_off(store, clocks):
    assessor = risks.BackgroundAssessor(store, Settings(risk_cpu_share=0))
    put(store, "prod", NOW, TAINTED, *WEB)
    offer(store, assessor, Recorder(store, "prod", watched=False))
    assessor.run(StopWhenIdle(clocks))
    assert store.reader.assessments() == []


def test_a_cluster_that_is_removed_meanwhile_stops_no_other(store, clocks):
    assessor = risks.BackgroundAssessor(store, Settings())
    for cluster in ("gone", "prod"):
        put(store, cluster, NOW, TAINTED, *WEB)
        offer(store, assessor, Recorder(store, cluster, watched=False), cluster)
    store.maintenance.remove_cluster("gone")
    assessor.run(StopWhenIdle(clocks))
    assert [each.cluster for each in store.reader.risks(RiskFilter()).items] == ["prod"]
