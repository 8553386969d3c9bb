"""Generates a cluster's final state, and stores it with the real writer and recorder."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from random import Random

from msgspec.structs import replace

from benchmarks.fleet.plan import END, ClusterPlan, Service, by_rank, new_uid
from whypod.core.time import DAY, MINUTE
from whypod.demo.apps import app
from whypod.ingest.recorder.recorder import Recorder
from whypod.kube.base import Fact
from whypod.kube.kinds import KINDS
from whypod.kube.nodes import Node
from whypod.kube.pods import Owner, Pod, WaitStatus
from whypod.kube.policies import NAMESPACE_NAME_LABEL, Namespace
from whypod.kube.snapshot import Change, Listing, Snapshot
from whypod.kube.taints import Toleration
from whypod.kube.workloads import Workload
from whypod.store.store import Store

WRITTEN_FROM = END - 2 * DAY
_NEVER_STALE = 36_500 * DAY
_DAEMONS = ("kube-system/kube-proxy", "kube-system/cilium", "monitoring/node-agent", "monitoring/log-shipper")
_REVISIONS = 3
_STUCK_SHARE = 0.03
_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"
REFUSAL = (
    "0/200 nodes are available: 76 Insufficient cpu, 124 node(s) had untolerated taint(s). preemption: 0/200 nodes are"
    " available: 76 No preemption victims found for incoming pod, 124 Preemption is not helpful for scheduling."
)


def suffix(random: Random, length: int = 5) -> str:
    return "".join(random.choices(_SUFFIX_LETTERS, k=length))


def stuck_services(cluster: ClusterPlan) -> list[Service]:
    deployments = [each for each in cluster.services if each.kind == "Deployment"]
    count = _STUCK_SHARE * len(cluster.services) * cluster.share * cluster.fleet.size.clusters
    return cluster.random("stuck").sample(deployments, max(round(count), 1))


def write_present(store: Store, cluster: ClusterPlan) -> None:
    facts: defaultdict[str, list[Fact]] = defaultdict(list)
    waiting = []
    for fact in _facts(cluster):
        if isinstance(fact, Pod) and not fact.node_name:
            waiting.append(Change(fact.kind, fact.uid, fact, fact.created_at or END))
        else:
            facts[fact.kind].append(fact)
    listings = [Listing(kind, facts[kind], WRITTEN_FROM) for kind in KINDS]
    with store.writer(cluster.name, interval=_NEVER_STALE) as writer:
        writer.commit(Snapshot(WRITTEN_FROM, listings, version=cluster.cloud.version))
        writer.commit(Snapshot(END, sorted(waiting, key=lambda each: each.at), continuous=True))
    Recorder(store, cluster.name).catch_up()


def _facts(cluster: ClusterPlan) -> Iterator[Fact]:
    random, size = cluster.random("present"), cluster.fleet.size
    nodes = [replace(life.node, ready=True) for life in cluster.lives() if life.end is None]
    yield from nodes
    for name in sorted({each.namespace for each in cluster.services} | {each.split("/")[0] for each in _DAEMONS}):
        yield Namespace(
            uid=new_uid(random), name=name, labels={NAMESPACE_NAME_LABEL: name, "team": name.rpartition("-")[2]}
        )
    for name in _DAEMONS:
        daemon = app("DaemonSet", name, None, "50m", "64Mi", "", tolerations=(Toleration(operator="Exists"),))
        yield replace(daemon, uid=new_uid(random))
        yield from (replace(_pod(daemon, random, node), pinned_node=node.name) for node in nodes)

    places = {pool: cycle([node for node in nodes if node.pool() == pool]) for pool in ("general", "spot", "data")}
    weights = [weight**0.5 for weight in by_rank(len(cluster.services))]
    pods_per_weight = (size.pods_per_node - len(_DAEMONS)) * len(nodes) / sum(weights)
    stuck = stuck_services(cluster)
    for service, weight in zip(cluster.services, weights, strict=True):
        replicas, missing = max(round(weight * pods_per_weight), 1), random.randint(1, 6) * (service in stuck)
        name = f"{service.namespace}/{service.name}"
        top = app(service.kind, name, replicas + missing, "250m", "768Mi", service.pool)
        *_, owner = workloads = list(_with_children(replace(top, uid=new_uid(random)), random))
        if missing:
            workloads[0], workloads[-1] = _unschedulable(workloads[0], service), _unschedulable(owner, service)
            yield from _waiting_pods(workloads[-1], missing, random)
        yield from workloads
        for ordinal in range(replicas):
            pod = _pod(owner, random, next(places[service.pool]))
            yield replace(pod, name=f"{owner.name}-{ordinal}") if owner.kind == "StatefulSet" else pod


def _with_children(top: Workload, random: Random) -> Iterator[Workload]:
    """Yield a workload and then its ReplicaSets or Jobs. The last one owns the pods."""
    yield top
    kind = {"Deployment": "ReplicaSet", "CronJob": "Job"}.get(top.kind)
    for age in reversed(range(_REVISIONS if kind else 0)):
        revision = suffix(random, 9)
        labels = top.labels | {"pod-template-hash": revision} if kind == "ReplicaSet" else top.labels
        yield replace(
            top,
            uid=new_uid(random),
            workload_kind=kind,
            name=f"{top.name}-{revision}",
            owner=Owner(top.kind, top.name, top.api_version),
            labels=labels,
            template_labels=labels,
            replicas=0 if age else top.replicas,
            finished=kind == "Job" and age > 0,
        )


def _unschedulable(workload: Workload, service: Service) -> Workload:
    """Make a workload unschedulable: drop its toleration or, in the untainted pool, request too much CPU."""
    name = f"{service.namespace}/{service.name}"
    cpu = "12" if service.pool == "general" else "250m"
    return replace(workload, template=app(service.kind, name, 1, cpu, "768Mi", service.pool, tolerations=()).template)


def _waiting_pods(owner: Workload, count: int, random: Random) -> Iterator[Pod]:
    since = END - min(round(random.lognormvariate(3.5, 1.5) + 1) * MINUTE, END - WRITTEN_FROM - MINUTE)
    for _ in range(count):
        yield replace(_pod(owner, random, None), created_at=since, status=WaitStatus("Unschedulable", REFUSAL, since))


def _pod(owner: Workload, random: Random, node: Node | None) -> Pod:
    assert owner.template is not None
    return Pod(
        uid=new_uid(random),
        name=f"{owner.name}-{suffix(random)}",
        namespace=owner.namespace,
        spec=owner.template,
        labels=owner.template_labels,
        owner=Owner(owner.kind, owner.name, owner.api_version),
        node_name=node.name if node else "",
        running=node is not None,
        created_at=WRITTEN_FROM - DAY,
        start_time=WRITTEN_FROM - DAY if node else None,
    )
