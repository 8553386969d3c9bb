"""Finds out whether any present node could take a CronJob's next run.

Between runs there is only the template to judge by. So this gives a CronJob the benefit of every doubt.
"""

import dataclasses

from msgspec.structs import replace

from whypod.advice.autoscaling.pools import autoscaler_status, pools_of
from whypod.advice.context import AdviceContext
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.what_if.batch_scheduler import BatchScheduler
from whypod.advice.what_if.daemons import is_daemon
from whypod.core.caches import cached
from whypod.kube.replicas import next_replica
from whypod.kube.taints import Toleration
from whypod.kube.virtual_nodes import is_fargate
from whypod.kube.workloads import Workload, WorkloadKey
from whypod.placement.filters import Rule
from whypod.placement.queues.holds import queue_on_creation
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import has_any
from whypod.placement.visible_pods import distinct_pods

_TAINT_RULES = (Rule.NODE_UNSCHEDULABLE, Rule.TAINT_TOLERATION)


def run_without_a_node(
    state: ClusterState, context: AdviceContext, scheduler: BatchScheduler, cron_job: Workload
) -> PodUnderReview | None:
    """The pod of the next run, if every present node rules it out."""
    key = WorkloadKey(cron_job.kind, cron_job.namespace, cron_job.name)
    # Kueue adds the selector and the tolerations of a flavor.
    if cron_job.template is None or cron_job.suspended or queue_on_creation(state, cron_job):
        return None
    review = PodUnderReview.of_replica(state, context, key, next_replica(cron_job, cron_job.template, ()))
    pod = review.pod
    if review.refusal or (scheduler.needs_only_room(pod) and has_any(scheduler.nodes_with_room(pod))):
        return None
    if not _is_ruled_out(review) or _may_gain_unknown_nodes(state, context):
        return None
    added = _tolerations_from_admission(state).get(pod.namespace, set()) - set(pod.spec.tolerations)
    tolerant = replace(pod, spec=replace(pod.spec, tolerations=(*pod.spec.tolerations, *sorted(added, key=str))))
    review = dataclasses.replace(review, pod=tolerant)
    return review if _is_ruled_out(review) else None


def _is_ruled_out(review: PodUnderReview) -> bool:
    """Whether no node takes the pod, whichever other pods run. It is normal for a run to wait until others end."""
    evaluation, nodes = review.evaluation, review.state.nodes
    ruled_out = nodes.nowhere()
    for each in evaluation.rejections:
        if each.rule is Rule.NODE_RESOURCES_FIT:
            ruled_out |= each.mask & (
                nodes.allocatable(each.cause) < evaluation.filter_input.requests.get(each.cause, 1)
            )
        elif each.rule in _TAINT_RULES or (each.selects_nodes and each.rule is not Rule.INTER_POD_AFFINITY):
            ruled_out |= each.mask
    return bool(ruled_out.all())


@cached(key=lambda context: None)
def _may_gain_unknown_nodes(state: ClusterState, context: AdviceContext) -> bool:
    """Whether nodes of which nothing is known could come for a run: Fargate's, or those of a group that is at zero."""
    status = autoscaler_status(state)
    known = {group.name for pool in pools_of(state, context) for group in pool.node_groups}
    has_unknown_group = status is not None and any(group.name not in known for group in status.groups)
    return has_unknown_group or not state.nodes.nodes or any(map(is_fargate, state.nodes.nodes))


@cached()
def _tolerations_from_admission(state: ClusterState) -> dict[str, set[Toleration]]:
    """The tolerations that pods have beyond their templates, by namespace. A webhook may give them to a run too."""
    added: dict[str, set[Toleration]] = {}
    for pod in distinct_pods(state):
        if not is_daemon(pod) and (owner := state.controller_of(pod)) and owner.template:
            added.setdefault(pod.namespace, set()).update(set(pod.spec.tolerations) - set(owner.template.tolerations))
    return added
