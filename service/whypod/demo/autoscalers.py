"""The sample fleet's autoscalers: HorizontalPodAutoscalers, and the status of a cluster autoscaler."""

from whypod.demo.cluster import SimulatedCluster
from whypod.demo.simulation import Incident
from whypod.kube.policies import HorizontalPodAutoscaler
from whypod.kube.pools import STATUS_CONFIG_MAP, AutoscalerStatus, NodeGroup


def autoscale_workload(cluster: SimulatedCluster, full_name: str, max_replicas: int) -> Incident:
    workload = cluster.workload(full_name)
    cluster.put(
        HorizontalPodAutoscaler(
            uid=f"autoscaler of {workload.uid}",
            name=workload.name,
            namespace=workload.namespace,
            target_kind=workload.kind,
            target_name=workload.name,
            min_replicas=2,
            max_replicas=max_replicas,
        )
    )
    yield 0


def autoscale_pool(cluster: SimulatedCluster, pool: str, max_size: int) -> Incident:
    size = len(cluster.nodes(pool))
    groups = (NodeGroup(pool, target=size, ready=size, max_size=max_size),)
    cluster.put(AutoscalerStatus(uid=f"status of {cluster.name}", name=STATUS_CONFIG_MAP, groups=groups))
    yield 0
