"""The incidents of the sample fleet. Each does what a person or an autoscaler would, and the simulation reacts."""

from math import ceil

from msgspec.structs import replace

from whypod.core.time import MINUTE, SECOND, Millis
from whypod.demo.cluster import SimulatedCluster
from whypod.demo.controllers import child_of
from whypod.demo.simulation import Incident
from whypod.kube.base import Labels
from whypod.kube.nodes import Node
from whypod.kube.pods import Pod
from whypod.kube.quantity import Resources
from whypod.kube.quotas import ResourceQuota
from whypod.kube.snapshot import FieldManagers
from whypod.kube.taints import CORDON, Taint
from whypod.kube.workloads import Workload

_CONTROLLERS = "kube-controller-manager"
_PLATFORM_USER, _ON_CALL_USER = "platform-admin@example.com", "on-call@example.com"
_NOT_READY = Taint(key="node.kubernetes.io/not-ready", effect="NoSchedule")
_NOT_READY_EVICTING = replace(_NOT_READY, effect="NoExecute")
_UNNEEDED = Taint(key="DeletionCandidateOfClusterAutoscaler", effect="PreferNoSchedule")
_TO_BE_DELETED = Taint(key="ToBeDeletedByClusterAutoscaler", effect="NoSchedule")
_TOLERATED_OUTAGE = 5 * MINUTE
_STOREFRONTS_PER_NODE = 2


def deploy(cluster: SimulatedCluster, workload: Workload) -> Incident:
    cluster.create(workload)
    yield 0


def try_out(cluster: SimulatedCluster, job: Workload, length: Millis) -> Incident:
    """Somebody submits a Job, and gives up on it after a while."""
    created = cluster.create(replace(job, started=True))
    yield length
    _delete_job(cluster, created)


def set_quota(cluster: SimulatedCluster, namespace: str, hard: Resources) -> Incident:
    cluster.create(ResourceQuota(uid="", name="compute", namespace=namespace, hard=hard))
    yield 0


def scale(cluster: SimulatedCluster, name: str, replicas: int) -> Incident:
    cluster.put(replace(cluster.workload(name), replicas=replicas))
    yield 0


def release(cluster: SimulatedCluster, name: str, tag: str) -> Incident:
    workload = cluster.workload(name)
    assert workload.template
    containers = (replace(workload.template.containers[0], image=f"registry.example/{name}:{tag}"),)
    cluster.put(replace(workload, template=replace(workload.template, containers=containers)))
    yield 0


def run_job(cluster: SimulatedCluster, cron_job: str) -> Incident:
    job = cluster.create(
        replace(child_of(cluster.workload(cron_job), "Job", str(cluster.clock // MINUTE)), started=True)
    )
    yield cluster.random.randint(12, 25) * MINUTE
    _delete_job(cluster, job)


def _delete_job(cluster: SimulatedCluster, job: Workload) -> None:
    for pod in cluster.all(Pod):
        if pod.owner and pod.owner.name == job.name:
            cluster.delete(pod)
    cluster.delete(job)


def taint_pool(cluster: SimulatedCluster, pool: str, taint: Taint, lifted_after: Millis | None = None) -> Incident:
    nodes = cluster.nodes(pool)
    for node in nodes:
        cluster.taint(node, "kubectl-taint", taint, user=_PLATFORM_USER)
    if lifted_after:
        yield lifted_after
        for node in nodes:
            cluster.untaint(node, taint, user=_ON_CALL_USER)


def label_pool(cluster: SimulatedCluster, pool: str, labels: Labels) -> Incident:
    for node in cluster.nodes(pool):
        cluster.put(
            replace(node, labels=node.labels | labels),
            FieldManagers(labels=dict.fromkeys(labels, "kubectl-label")),
            _PLATFORM_USER,
        )
    yield 0


def busy_day(cluster: SimulatedCluster, extra_pods: int, length: Millis) -> Incident:
    """The storefront outgrows its pool, and the autoscaler adds nodes until the evening."""
    usual = cluster.workload("shop/storefront").replicas or 0
    yield from scale(cluster, "shop/storefront", usual + extra_pods)
    yield cluster.random.randint(50, 200) * SECOND
    nodes = [_register(cluster, "web") for _ in range(ceil(extra_pods / _STOREFRONTS_PER_NODE))]
    yield from _boot(cluster, nodes)
    yield length
    yield from scale(cluster, "shop/storefront", usual)
    for taint, pause in ((_UNNEEDED, 10 * MINUTE), (_TO_BE_DELETED, MINUTE)):
        for node in nodes:
            cluster.taint(node, "cluster-autoscaler", replace(taint, value=str(cluster.clock // SECOND)))
        yield pause
    for node in nodes:
        _remove(cluster, node)


def reclaim_spot_node(cluster: SimulatedCluster) -> Incident:
    yield from _drain(cluster, cluster.random.choice(cluster.nodes("spot")))
    yield cluster.random.randint(1, 9) * MINUTE
    yield from _boot(cluster, [_register(cluster, "spot")])


def upgrade_pool(cluster: SimulatedCluster, pool: str) -> Incident:
    for node in cluster.nodes(pool):
        yield from _boot(cluster, [_register(cluster, pool)])
        yield MINUTE
        yield from _drain(cluster, node)
        yield 3 * MINUTE


def flap(cluster: SimulatedCluster, pool: str) -> Incident:
    """Make a node lose readiness repeatedly. Only the last outage outlasts the pods' default toleration."""
    node = cluster.nodes(pool)[0]
    for outage in (50 * SECOND, 2 * MINUTE, 40 * SECOND, 3 * MINUTE, 70 * SECOND, 11 * MINUTE):
        cluster.taint(node, _CONTROLLERS, _NOT_READY, _NOT_READY_EVICTING, ready=False)
        yield min(outage, _TOLERATED_OUTAGE)
        if outage > _TOLERATED_OUTAGE:
            _evict(cluster, node, by_taint=True)
            yield outage - _TOLERATED_OUTAGE
        cluster.untaint(node, _NOT_READY, _NOT_READY_EVICTING, ready=True)
        yield cluster.random.randint(4, 12) * MINUTE


def _register(cluster: SimulatedCluster, pool: str) -> Node:
    node = cluster.new_node(pool)
    return cluster.put(replace(node, taints=(*node.taints, _NOT_READY), ready=False), FieldManagers("kubelet"))


def _boot(cluster: SimulatedCluster, nodes: list[Node]) -> Incident:
    yield cluster.random.randint(25, 50) * SECOND
    for node in nodes:
        cluster.untaint(node, _NOT_READY, ready=True)


def _drain(cluster: SimulatedCluster, node: Node) -> Incident:
    cluster.taint(node, _CONTROLLERS, CORDON, unschedulable=True)
    yield 10 * SECOND
    _evict(cluster, node)
    yield 110 * SECOND
    _remove(cluster, node)


def _evict(cluster: SimulatedCluster, node: Node, *, by_taint: bool = False) -> None:
    for pod in cluster.all(Pod):
        if pod.node_name == node.name and not pod.pinned_node:
            if by_taint:
                cluster.put(replace(pod, evicted_by_taint=True))
            cluster.delete(pod)


def _remove(cluster: SimulatedCluster, node: Node) -> None:
    for pod in cluster.all(Pod):
        if pod.node_name == node.name:
            cluster.delete(pod)
    cluster.delete(node)
