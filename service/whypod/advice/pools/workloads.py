"""Groups a cluster's workloads by the selectors and tolerations that say where their pods may run."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass

from whypod.advice.context import AdviceContext
from whypod.advice.pod_under_review import PodUnderReview
from whypod.core.caches import cached
from whypod.core.deadlines import in_steps
from whypod.kube.podspec import PodSpec
from whypod.kube.taints import Toleration
from whypod.kube.workloads import WorkloadKey
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.visible_pods import distinct_pods, hidden_tolerations


@dataclass(frozen=True, eq=False, slots=True)
class AlikeWorkloads:
    """The workloads whose pods have the same node selector, required node affinity and tolerations."""

    spec: PodSpec
    """The spec of one of those pods."""
    keys: set[WorkloadKey]


@cached(key=lambda context: None)
def alike_workloads(state: ClusterState, context: AdviceContext) -> list[AlikeWorkloads]:
    """Group the workloads in the caller's scope. During a rollout, one can be in several groups."""
    groups: dict[Hashable, AlikeWorkloads] = {}
    for key, spec in _specs(state, context):
        wishes = spec.tolerations, spec.affinity.node_affinity.required, spec.node_name, *spec.node_selector.items()
        if (group := groups.get(wishes)) is None:
            group = groups[wishes] = AlikeWorkloads(spec, set())
        group.keys.add(key)
    return list(groups.values())


@cached(key=lambda context: None)
def tolerations_out_of_scope(state: ClusterState, context: AdviceContext) -> set[Toleration]:
    """The tolerations of other teams' workloads. They are for judging taints, and must not be printed."""
    without_pods = _next_specs(
        state, context, lambda key: not (state.visible.includes(key.namespace) or state.pods_of(key))
    )
    return hidden_tolerations(state).union(*(spec.tolerations for _, spec in without_pods))


def _specs(state: ClusterState, context: AdviceContext) -> list[tuple[WorkloadKey, PodSpec]]:
    """The specs of each workload's pods, which show what webhooks add. For one without pods, that of its next pod."""
    found = [(state.workload_of(pod), pod.spec) for pod in in_steps(distinct_pods(state))]
    with_pods = {key for key, _ in found}
    return [
        *found,
        *_next_specs(state, context, lambda key: key not in with_pods and state.visible.includes(key.namespace)),
    ]


def _next_specs(
    state: ClusterState, context: AdviceContext, is_wanted: Callable[[WorkloadKey], bool]
) -> Iterator[tuple[WorkloadKey, PodSpec]]:
    for workload in in_steps(state.top_workloads(), 100):
        key = WorkloadKey(workload.kind, workload.namespace, workload.name)
        if not workload.finished and is_wanted(key) and (review := PodUnderReview.of_next_replica(state, context, key)):
            yield key, review.pod.spec
