"""What taints keep idle is recorded once, cheaply, and as the raw history has it."""

import random
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
import sqlalchemy as sa

from tests.ingest.recorder.watching import at
from tests.support.objects import node, pod
from tests.support.service import NOW
from whypod.core.time import DAY, HOUR, format_time
from whypod.history.reports import GROUPINGS, Dimension, Periods, Report, ReportQuery
from whypod.ingest.recorder import meter, pools
from whypod.ingest.recorder.recorder import Recorder
from whypod.kube.visibility import VisibleNamespaces
from whypod.store.db import tables
from whypod.store.reader import HistoryReader

GPU, GIB = "nvidia.com/gpu", 2**30
A, B = "a=1:NoSchedule", "b=2:NoExecute"


def waiting(name, moment=0, namespace="default", on=None, **spec):
    refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no"}
    metadata = {"creationTimestamp": format_time(at(moment))}
    return pod(name, namespace, on=on, metadata=metadata, status={"conditions": [] if on else [refusal]}, **spec)


def pooled(name, pool, *taints, **options):
    return node(name, labels={"pool": pool}, taints=taints, **options)


def idle(store, group_by=(Dimension.POOL, Dimension.TAINT), edges=(NOW - DAY, NOW + 9 * DAY)):
    """Core-hours, GiB-hours, GPU-hours and pod-hours, by the groups' values."""
    query = ReportQuery(Report.IDLE, Periods(edges), ["prod"], group_by)
    units = {"cpu": 1000 * HOUR, "memory": GIB * HOUR, "gpus": HOUR, "pods": HOUR}
    return {
        tuple(getattr(row.group, key) for key in query.keys): pytest.approx(
            [row.values[name] / unit for name, unit in units.items()], abs=1e-6
        )
        for row in store.reader.report_rows(query)
    }


def row_count(store, table):
    with store.database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_overlapping_waits_count_a_node_once(cluster):
    busy = pod("busy", on="g", cpu="1", memory="4Gi", requests={GPU: 1})
    cluster.begin(pooled("g", "gpu", A, resources={GPU: 4}), busy)
    cluster.put(3600, waiting("first", 3600))
    cluster.put(7200, waiting("second", 7200, "other", cpu="2"))
    cluster.delete(10_800, waiting("first"))
    cluster.delete(14_400, waiting("second", namespace="other"))
    cluster.record(20_000)

    assert idle(cluster.store) == {("gpu", A): [3 * 3, 3 * 12, 3 * 3, 4]}


def test_only_a_sole_taint_counts_and_a_quiet_day_takes_one_row(cluster):
    cluster.begin(
        pooled("counted", "one", "ToBeDeletedByClusterAutoscaler=1700000000:NoSchedule"),
        pooled("two-taints", "two", A, B),
        pooled("small", "small", A, cpu="1"),
        pooled("cordoned", "cordoned", "node.kubernetes.io/unschedulable:NoSchedule", unschedulable=True),
        waiting("counted", cpu="2"),
        waiting("gated", cpu="2", schedulingGates=[{"name": "hold"}]),
        waiting("elsewhere", nodeSelector={"pool": "none"}),
        waiting("fits", tolerations=[A]),
    )
    recorder = Recorder(cluster.store, "prod")
    for hour in range(1, 25):
        cluster.commit(hour * 3600)
        recorder.catch_up()

    assert idle(cluster.store) == {("one", "ToBeDeletedByClusterAutoscaler:NoSchedule"): [24 * 4, 24 * 16, 0, 24]}
    days = 1 if NOW % DAY == 0 else 2
    assert row_count(cluster.store, tables.pool_idle) == days
    assert row_count(cluster.store, tables.pool_usage) == days * 4 * 2


def test_many_changes_in_an_hour_take_one_row(cluster):
    cluster.begin(pooled("g", "gpu", A))
    for moment in range(0, 3600, 120):
        cluster.put(moment + 30, waiting(f"p{moment}", moment + 30))
        cluster.delete(moment + 90, waiting(f"p{moment}"))
    cluster.record(3600)

    assert idle(cluster.store) == {("gpu", A): [2, 8, 0, 0.5]}
    assert row_count(cluster.store, tables.pool_idle) == 1


def test_changes_that_are_milliseconds_apart_are_each_measured(cluster):
    cluster.begin(pooled("g", "gpu", A), waiting("small", cpu="1"))
    cluster.put(1, pod("half", on="g", cpu="2"))
    cluster.put(1.005, pod("rest", on="g", cpu="2"))
    cluster.delete(4.6, pod("rest"))
    cluster.record(10)

    assert idle(cluster.store)["gpu", A].expected[::3] == pytest.approx([(4 + 2 * 5.405) / 3600, 6.405 / 3600])
    query = ReportQuery(Report.USAGE, Periods((NOW, NOW + HOUR)), ["prod"], [Dimension.POOL])
    [cpu] = [row for row in cluster.store.reader.report_rows(query) if row.group.resource == "cpu"]
    assert cpu.values["requested"] == pytest.approx(2000 * 9000 + 2000 * 3595)


def term(kind, topology_key="pool"):
    selecting = {"labelSelector": {"matchLabels": {"app": "x"}}, "topologyKey": topology_key}
    return {"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [selecting]}}}


LABELLED = {"labels": {"app": "x"}}
HOST_PORT = {"containers": [{"name": "c", "image": "i", "ports": [{"containerPort": 80, "hostPort": 80}]}]}
SPREAD = {"maxSkew": 1, "topologyKey": "pool", "whenUnsatisfiable": "DoNotSchedule"}
SPREAD |= {"labelSelector": {"matchLabels": {"app": "x"}}}


@pytest.mark.parametrize(
    ("wishes", "other", "hours"),
    [
        (term("podAntiAffinity"), LABELLED | {"on": "full"}, 3),
        (term("podAffinity"), LABELLED | {"on": "full"}, 1),
        (LABELLED, term("podAntiAffinity") | {"on": "full"}, 3),
        (LABELLED | {"topologySpreadConstraints": [SPREAD]}, LABELLED | {"on": "full"}, 3),
        (HOST_PORT, HOST_PORT | {"on": "g"}, 3),
    ],
)
@pytest.mark.slow
def test_a_pod_that_takes_no_room_can_still_decide_whether_only_the_taint_is_in_the_way(cluster, wishes, other, hours):
    cluster.begin(pooled("g", "gpu", A), pooled("full", "gpu", A, B), pooled("w", "web", A, B), waiting("p", **wishes))
    cluster.put(3600, pod("other", **other))
    cluster.delete(7200, pod("other", **other))
    cluster.record(14_400)

    assert idle(cluster.store)["gpu", A].expected[3] == hours


@dataclass
class ModelPod:
    created: int
    namespace: str
    size: tuple[int, int, int]
    """Cores, GiB and GPUs."""
    tolerated: list[str]
    pool: str | None
    on: str | None = None

    def manifest(self, name):
        cpu, memory, gpus = self.size
        spec = {"tolerations": self.tolerated, "nodeSelector": {"pool": self.pool} if self.pool else {}}
        sizes = {"cpu": str(cpu), "memory": f"{memory}Gi", "requests": {GPU: gpus} if gpus else None}
        return waiting(name, self.created, self.namespace, self.on, **sizes, **spec)


class Model:
    """A cluster in plain numbers, which works out what is idle pod by pod and node by node, without the engine."""

    SIZE = (6, 16, 2)

    def __init__(self, dice):
        self.dice, self.pods = dice, {}
        self.taints = {f"{pool}-{number}": self._some_taints() for pool in "xyz" for number in range(2)}

    def _some_taints(self):
        return self.dice.choice([[A], [B], ["a=other:NoSchedule"], [A, B], [A, B], [A, "c:PreferNoSchedule"]])

    def node(self, name):
        return pooled(name, name[0], *self.taints[name], cpu="6", resources={GPU: 2})

    def objects(self):
        return [*map(self.node, self.taints), *(each.manifest(name) for name, each in self.pods.items())]

    def change(self, cluster, moment):
        dice = self.dice
        action = dice.choice(["create", "create", "bind", "delete", "delete", "taint", "node"])
        name = dice.choice([f"{pool}-{number}" for pool in "xyz" for number in range(3)])
        unbound = [each for each in self.pods if not self.pods[each].on]
        if action == "create":
            size = dice.randint(1, 4), dice.randint(1, 9), dice.choice([0, 0, 1])
            wishes = dice.choice([[], [A], [B]]), dice.choice([None, None, *"xyz"])
            self.pods[f"p{moment}"] = ModelPod(moment, dice.choice(["ml", "shop"]), size, *wishes)
            cluster.put(moment, self.pods[f"p{moment}"].manifest(f"p{moment}"))
        elif action == "bind" and unbound and name in self.taints:
            self.pods[chosen := dice.choice(unbound)].on = name
            cluster.put(moment, self.pods[chosen].manifest(chosen))
        elif action == "delete" and self.pods:
            cluster.delete(moment, self.pods.pop(chosen := dice.choice(list(self.pods))).manifest(chosen))
        elif action == "node" and name in self.taints and name.endswith("2"):
            cluster.delete(moment, self.node(name))
            del self.taints[name]
        else:
            self.taints[name] = self._some_taints()
            cluster.put(moment, self.node(name))

    def free(self, name):
        used = [each.size for each in self.pods.values() if each.on == name]
        return [whole - sum(size[index] for size in used) for index, whole in enumerate(self.SIZE)]

    def usage(self):
        """The requested and the allocatable amount of each resource, by pool and resource."""
        found = Counter()
        for name in self.taints:
            for resource, unit, whole, left in zip(
                ("cpu", "memory", GPU), (1000, GIB, 1), self.SIZE, self.free(name), strict=True
            ):
                found[name[0], resource, 0] += (whole - left) * unit
                found[name[0], resource, 1] += whole * unit
        return found

    def _untolerated_where_it_fits(self, each):
        return {
            name: [taint for taint in taints if taint not in each.tolerated and "Prefer" not in taint]
            for name, taints in self.taints.items()
            if each.pool in (None, name[0])
            and all(not need or need <= left for need, left in zip(each.size, self.free(name), strict=True))
        }

    def idle(self):
        """The amounts by pool, namespace, taint and the figure's index."""
        found, kept_out = Counter(), {name: {} for name in self.taints}
        for each in (each for each in self.pods.values() if not each.on):
            nodes = self._untolerated_where_it_fits(each)
            sole = {name: taints[0] for name, taints in nodes.items() if len(taints) == 1}
            for name, taint in sole.items() if all(nodes.values()) else ():
                kept_out[name].setdefault(taint, set()).add(each.namespace)
                found[name[0], each.namespace, taint, 3] += 1 / len(sole)
        for name, taints in kept_out.items():
            for taint, namespaces in taints.items():
                for namespace in namespaces:
                    for index, left in enumerate(self.free(name)):
                        found[name[0], namespace, taint, index] += max(left, 0) / len(taints) / len(namespaces)
        self.is_shared = any(len(taints) > 1 for taints in kept_out.values())
        return found


def summed(history, edges, is_by_period=True):
    """Sum intervals of amounts, whose keys end in the figure's index, by period and group."""
    sums = {}
    for start, end, amounts in history:
        for period, (since, until) in enumerate(pairwise(edges)):
            length = min(end, until) - max(start, since)
            for (*key, index), amount in amounts.items() if length > 0 else ():
                figures = sums.setdefault((period if is_by_period else None, *key), Counter())
                figures[index] += amount * length
    return {
        key: pytest.approx([figures[index] for index in range(len(figures))], rel=1e-7) for key, figures in sums.items()
    }


def reported(reader, report, edges, is_by_period=True):
    group_by = [each for each in GROUPINGS[report] if is_by_period or each is not Dimension.DAY]
    keys, units = ("pool", "resource"), {"requested": 1, "allocatable": 1}
    if report is Report.IDLE:
        keys, units = ("pool", "namespace", "taint"), {"cpu": 1000, "memory": GIB, "gpus": 1, "pods": 1}
    return {
        (row.group.period, *(getattr(row.group, key) for key in keys)): [
            row.values[name] / unit for name, unit in units.items()
        ]
        for row in reader.report_rows(ReportQuery(report, Periods(edges), ["prod"], group_by))
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", [2])
def test_sums_over_any_window_equal_those_over_the_raw_history(cluster, monkeypatch, seed):
    monkeypatch.setattr(meter, "_CHANGES_PER_BATCH", 5)
    dice, store = random.Random(seed), cluster.store
    model, recorder, was_shared = Model(dice), Recorder(store, "prod"), False
    history = {Report.IDLE: [], Report.USAGE: []}
    cluster.begin(*model.objects())
    moment = 0
    for step in range(150):
        start, moment = moment, moment + dice.choice([1, 1, 2, 12, 12, 300, 1700, 12_000])
        history[Report.IDLE].append((at(start), at(moment), model.idle()))
        history[Report.USAGE].append((at(start), at(moment), model.usage()))
        was_shared |= model.is_shared
        if step == 70:
            cluster.commit(moment)
            cluster.return_from_outage(moment := moment + 9000, *model.objects())
            continue
        model.change(cluster, moment)
        if dice.random() < 0.15 or step == 149:
            cluster.commit(moment)
            recorder = dice.choice([recorder, Recorder(store, "prod")])
            recorder.catch_up()

    def check(edges, is_by_period=True):
        for report, amounts in history.items():
            assert reported(store.reader, report, edges, is_by_period) == summed(amounts, edges, is_by_period)

    def some_edges(count, steps=history[Report.USAGE]):
        """Moments among the changes, where a share of an hour's mean would be wrong."""
        return tuple(sorted({dice.randrange(start, end) for start, end, _ in dice.sample(steps, count)}))

    midnight = NOW - NOW % DAY
    utc_days = tuple(range(midnight, midnight + 10 * DAY, DAY))
    assert was_shared
    assert len(summed(history[Report.IDLE], utc_days)) > 30
    check(utc_days)
    check(some_edges(40))
    list(store.maintenance.summarize("prod"))
    check(Periods.days(NOW + 1234, at(moment) - 1, ZoneInfo("Asia/Kolkata")).edges)
    for _ in range(3):
        check(some_edges(2), is_by_period=False)

    edges, only_ml = some_edges(40), VisibleNamespaces(frozenset(["ml"]))
    assert reported(HistoryReader(store.database, lambda _: only_ml), Report.IDLE, edges) == {
        key: figures for key, figures in summed(history[Report.IDLE], edges).items() if key[2] == "ml"
    }

    detail = [tables.pool_idle, tables.pool_idle_steps, tables.pool_usage_steps]
    row_counts = [row_count(store, table) for table in detail]
    store.maintenance.move_horizon("prod", store.maintenance.roll_up("prod", midnight + 2 * DAY))
    assert sum(store.maintenance.prune("prod"))
    assert all(row_count(store, table) < count for table, count in zip(detail, row_counts, strict=True))
    check(utc_days)
    check((midnight, *some_edges(5, [each for each in history[Report.USAGE] if each[0] > midnight + 2 * DAY])), False)


def test_a_window_within_an_hour_has_no_row_for_a_time_in_which_nothing_was_idle(cluster):
    cluster.begin(pooled("g", "gpu\x00'\"", A), waiting("first"))
    cluster.delete(600, waiting("first"))
    cluster.put(1800, waiting("second", 1800))
    cluster.record(3600)

    assert idle(cluster.store, edges=(at(600), at(1800))) == {}
    assert idle(cluster.store, edges=(at(300), at(2400))) == {("gpu\x00'\"", A): [1, 4, 0, 0.25]}


def test_changes_that_are_measured_together_are_remembered_for_as_long_as_their_sums(cluster, monkeypatch):
    monkeypatch.setattr(pools, "_RESERVE", 0)
    store = cluster.store
    cluster.begin(pooled("g", "gpu", A))
    for number, moment in enumerate([1, 2, 2.001, 2.002, 2.003, 3]):
        cluster.put(moment, pod(f"p{number}", on="g", cpu="100m"))
    cluster.record(3 * 86_400)

    # The change at 2 s is measured when the next arrives, and the recorder is then busy for 10 ms.
    assert store.reader.estimated_times(["prod"], NOW, at(10)) == {"prod": 2}
    assert store.reader.estimated_times(["prod"], at(2.003), at(10)) == {}
    horizon = store.maintenance.roll_up("prod", NOW + 2 * DAY)
    store.maintenance.move_horizon("prod", horizon)
    list(store.maintenance.prune("prod"))
    assert row_count(store, tables.pool_estimates) == 1
    store.maintenance.drop_rollups("prod", horizon)
    store.maintenance.move_horizon("prod", store.maintenance.roll_up("prod", NOW + 3 * DAY))
    list(store.maintenance.prune("prod"))
    assert row_count(store, tables.pool_estimates) == 0
