"""Groups a cluster's workloads by the selectors and tolerations that say where their pods may run."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from whypod.advice.context import AdviceContext
from whypod.advice.pod_under_review import PodUnderReview
from whypod.core.caches import cached
from whypod.core.deadlines import in_steps
from whypod.kube.pods import Pod
from whypod.kube.podspec import PodSpec
from whypod.kube.workloads import WorkloadKey
from whypod.placement.state.cluster_state import ClusterState


@dataclass(frozen=True, eq=False, slots=True)
class AlikeWorkloads:
    """The workloads whose pods have the same node selector, required node affinity and tolerations."""

    spec: PodSpec
    """The spec of one of those pods."""
    keys: set[WorkloadKey]
    """The workloads, including those outside the caller's scope."""


@cached(key=lambda context: None)
def alike_workloads(state: ClusterState, context: AdviceContext) -> list[AlikeWorkloads]:
    """Group the workloads. During a rollout, one can be in several groups. Static pods are left out."""
    groups: dict[Hashable, AlikeWorkloads] = {}
    for key, spec in _specs(state, context):
        wishes = spec.tolerations, spec.affinity.node_affinity.required, spec.node_name, *spec.node_selector.items()
        if (group := groups.get(wishes)) is None:
            group = groups[wishes] = AlikeWorkloads(spec, set())
        group.keys.add(key)
    return list(groups.values())


def _specs(state: ClusterState, context: AdviceContext) -> Iterator[tuple[WorkloadKey, PodSpec]]:
    """The specs of each workload's pods, which show what webhooks add. For one without pods, that of its next pod."""
    with_pods = set()
    for pod in in_steps(_distinct_pods(state)):
        if not pod.is_static:
            with_pods.add(key := state.workload_of(pod))
            yield key, pod.spec
    for workload in in_steps(state.top_workloads(), 100):
        key = WorkloadKey(workload.kind, workload.namespace, workload.name)
        lacks_pods = key not in with_pods and not workload.finished
        if lacks_pods and (review := PodUnderReview.of_next_replica(state, context, key)):
            yield key, review.pod.spec


def _distinct_pods(state: ClusterState) -> list[Pod]:
    """One pod for each owner and spec, and every pod without an owner."""
    pods = []
    for layer in state.pods.layers:
        owners, specs, slots = layer.batch.owners, layer.batch.specs, layer.alive.nonzero()[0]
        is_bare = owners.where(lambda each: each[1] is None)[slots]
        codes = np.where(is_bare, -1 - slots, owners.codes[slots] * len(specs.values) + specs.codes[slots])
        pods += layer.pods(slots[np.unique(codes, return_index=True)[1]])
    return pods
