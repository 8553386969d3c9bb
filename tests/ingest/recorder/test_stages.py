from functools import partial

import pytest

from tests.advice.findings.test_start_failures import OUT_OF_CPU, from_kubelet
from tests.advice.queues.test_custom_resources import ray_workload
from tests.advice.test_workload_status import NO_PODS, PULLING, QUEUED, changed, job, refused
from tests.ingest.recorder.watching import API, MAINTENANCE, at, replica, seconds, web
from tests.store.samples import prune, row_counts
from tests.support.objects import IMAGE, deployment, workload
from tests.support.queues import admission
from whypod.core.time import format_time
from whypod.history.pending import PendingFilter
from whypod.history.reports import GROUPINGS, Periods, Report, ReportQuery
from whypod.history.search import NameSearch
from whypod.history.stages import Stage, StageFilter
from whypod.ingest.recorder.recorder import Recorder
from whypod.kube.selectors import LabelSelector
from whypod.store.db.tables import recorders


def periods(cluster):
    found = reversed(cluster.store.reader.stages(StageFilter(), 100).items)
    return [
        (each.workload.name, f"{each.stage} {each.cause}", seconds(each.start), seconds(each.end)) for each in found
    ]


def pending(cluster, moment=None, **wanted):
    read = partial(cluster.store.reader.waiting_workloads, PendingFilter(**wanted), moment and at(moment), 1)
    pages = [read(None)]
    while pages[-1].has_next:
        pages.append(read(pages[-1].end_cursor))
    return [(each.key.name, each.pod_count, seconds(each.since)) for page in pages for each in page.items]


def starting(name, created, status=None):
    return replica(name, created, on="web-1") | {"status": status or {"phase": "Pending"}}


@pytest.mark.parametrize("keeps_up", [True, False])
def test_the_way_from_refused_to_running(cluster, keeps_up):
    cluster.begin(web("web-1", MAINTENANCE))
    changes = {
        100: [refused(API), NO_PODS],
        200: [API, replica("api-1", 200, refused="0/1 nodes are available")],
        300: [web(), starting("api-1", 200, PULLING)],
        400: [replica("api-1", 200, on="web-1")],
    }
    for moment in range(50, 501, 50):
        cluster.put(moment, *changes.get(moment, ()))
        (cluster.record if keeps_up else cluster.commit)(moment)
    cluster.record()
    assert periods(cluster) == [
        ("api", "REFUSED QUOTA", 100, 200),
        ("api", "SCHEDULING TAINT", 200, 300),
        ("api", "STARTING IMAGE", 300, 400),
    ]
    assert [pending(cluster, moment) for moment in (99, 150, 250, 450)] == [
        [],
        [("api", 0, 100)],
        [("api", 1, 200)],
        [],
    ]
    group_by = [each for each in GROUPINGS[Report.STAGES] if each not in ("remedy", "team")]
    question = ReportQuery(Report.STAGES, Periods((at(150), at(320))), ["prod"], group_by)
    assert [
        (row.group.stage, row.group.detail, row.values["held"]) for row in cluster.store.reader.report_rows(question)
    ] == [
        ("SCHEDULING", None, 100_000),
        ("REFUSED", "compute", 50_000),
        ("STARTING", IMAGE, 20_000),
    ]


def test_a_custom_resource_is_held_until_its_workload_is_admitted(cluster):
    cluster.begin(web())
    changes = {100: [ray_workload()], 300: [ray_workload(admission({"cpu": "7"}))]}
    for moment in range(50, 401, 50):
        cluster.put(moment, *changes.get(moment, ()))
        cluster.record(moment)
    assert periods(cluster) == [("tune", "QUEUED QUEUE", 100, 300)]
    assert pending(cluster, 200) == [("tune", 0, 100)]


def test_normal_starts_write_nothing_even_if_one_is_always_under_way(cluster):
    cluster.begin(web(cpu="64"))
    cluster.put(1, changed(API, replicas=12))
    for number in range(12):
        moment = 2 + 12 * number
        cluster.put(moment, starting(f"api-{number}", moment))
        cluster.commit(moment + 1)
        cluster.put(moment + 11, replica(f"api-{number}", moment, on="web-1"))
        cluster.commit(moment + 11)
    cluster.record(600)
    assert periods(cluster) == []


def test_workloads_without_pods_are_listed_filtered_and_found(cluster):
    cluster.begin(web(), changed(deployment("paused"), paused=True), deployment("off", replicas=0))
    cluster.put(10, job(metadata=QUEUED | {"creationTimestamp": format_time(at(10))}, suspend=True))
    cluster.put(20, NO_PODS, refused(changed(API, replicas=3)), starting("api-1", 20))
    cluster.record(25)
    assert pending(cluster) == [("api", 1, 20)]  # A short time in a queue is normal.
    cluster.record(100)
    train, api = ("train", 0, 10), ("api", 1, 20)
    assert pending(cluster) == pending(cluster, 60) == [train, api]
    assert pending(cluster, placed=False) == [train, ("api", 0, 20)]
    assert pending(cluster, placed=True) == pending(cluster, stage=Stage.REFUSED) == [api]
    assert pending(cluster, stage=Stage.QUEUED) == pending(cluster, selector=LabelSelector({"app": "train"})) == [train]
    assert pending(cluster, namespaces=["other"]) == pending(cluster, stage=Stage.GATED) == []
    [hit] = cluster.store.reader.find_names([NameSearch("trai")])
    assert seconds(hit.waiting_since) == 10
    held = {(each.cluster, each.stage): each.workload_count for each in cluster.store.maintenance.store_metrics().held}
    assert held == {("prod", stage): 1 for stage in ("QUEUED", "REFUSED", "STARTING")}

    cluster.delete(110, job())
    cluster.record(111)
    assert pending(cluster) == [api]


def test_stages_are_known_only_from_where_a_release_that_records_them_took_over(cluster):
    def lacks_stages():
        [extent] = cluster.store.reader.report_extents(["prod"])
        return [extent.lacks_at(at(moment), extent.stages_since) for moment in (-5, 399, 400)]

    cluster.begin(web())
    cluster.record(400)
    assert lacks_stages() == [False, False, False]
    with cluster.store.database.write() as connection:
        connection.execute(recorders.update().values(stages_since=None))
    assert lacks_stages() == [True, True, True]

    cluster.record(800)
    cluster.record(1200)
    assert lacks_stages() == [True, True, False]


def test_a_loop_of_pods_that_the_kubelet_refuses_is_one_period(cluster):
    agent = workload("DaemonSet", "agent")
    cluster.begin(web())
    cluster.put(10, agent)
    for moment in range(10, 200, 9):
        doomed = replica(f"agent-{moment:05}", moment, of=agent, on="web-1") | {"status": {"phase": "Pending"}}
        cluster.put(moment, doomed)
        cluster.commit(moment + 1)
        cluster.put(moment + 5, from_kubelet(doomed, "OutOfcpu", OUT_OF_CPU, minutes_ago=0))
        cluster.delete(moment + 5, doomed)
        cluster.commit(moment + 6)
    cluster.record()
    assert [name for name, *_ in pending(cluster, placed=True)] == ["agent"]
    assert pending(cluster, placed=False) == []

    cluster.put(210, replica("agent-fine", 210, of=agent, on="web-1"))
    cluster.record(300)
    [period] = cluster.store.reader.stages(StageFilter(), 10).items
    assert (period.stage, period.cause, period.detail) == ("STARTING", "KUBELET_REFUSED", "OutOfcpu")
    assert (seconds(period.start) < 30, seconds(period.end)) == (True, 210)


def test_pruning_takes_the_periods_that_have_ended_and_their_events(cluster):
    cluster.begin(web(), NO_PODS)
    cluster.put(10, refused(API), refused(deployment("cart")))
    cluster.record(50)
    cluster.delete(100, API)
    cluster.record(300)
    assert row_counts(cluster.store.database)["stage_events"] == 3

    prune(cluster.store, at(200))

    assert periods(cluster) == [("cart", "REFUSED QUOTA", 10, None)]
    assert row_counts(cluster.store.database)["stage_events"] == 0
    assert pending(cluster, 250) == [("cart", 0, 10)]


def test_a_pod_that_its_kubelet_takes_up_late_has_one_period(cluster):
    cluster.begin(web(), API, starting("api-1", 0, PULLING))
    cluster.record(35)
    recorder = Recorder(cluster.store, cluster.name)
    for moment in (40, 50, 90):
        cluster.put(
            moment, starting("api-1", 0, PULLING | {"startTime": format_time(at(45))} if moment > 45 else PULLING)
        )
        cluster.commit(moment)
        recorder.catch_up()
    assert periods(cluster) == [("api", "STARTING IMAGE", 0, None)]
