"""Finds the services that a change leaves without any running replica."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from whypod.advice.what_if.budgets import BudgetConflict
from whypod.advice.what_if.rescheduling import ReschedulingResult
from whypod.core.deadlines import in_steps
from whypod.core.grouping import grouped
from whypod.kube.workloads import WORKLOAD_KINDS, WorkloadKey
from whypod.placement.state.cluster_state import ClusterState

_OPERATOR_KINDS = ("CloneSet", "Cluster", "StrimziPodSet")  # Of OpenKruise, CloudNativePG and Strimzi.
SERVICE_KINDS = (WORKLOAD_KINDS - {"CronJob", "DaemonSet", "Job"}).union(_OPERATOR_KINDS)
"""The kinds that keep a number of replicas running for good, unlike a Job, a DaemonSet or a bare pod."""


@dataclass(frozen=True, slots=True)
class Outage:
    """A service that drops to zero running replicas."""

    key: WorkloadKey
    pod_count: int
    comes_back: bool
    """Whether a replacement gets one of the present nodes."""


def outages(
    state: ClusterState, rescheduling: ReschedulingResult, budgets: Sequence[BudgetConflict]
) -> Iterator[Outage]:
    """The outages, sorted by kind, namespace and name. `state` is the one before the change."""
    # A budget that covers several workloads may let all the pods of one of them go at once.
    protected = {
        key
        for conflict in budgets
        for key, pods in grouped(conflict.pods, state.workload_of).items()
        if conflict.overlaps or len(pods) > conflict.budget.disruptions_allowed
    }
    running = (each for each in in_steps(rescheduling.evictions) if each.pod.running)
    for key, evictions in in_steps(sorted(grouped(running, lambda each: state.workload_of(each.pod)).items())):
        if key.kind not in SERVICE_KINDS or key in protected:
            continue
        if len(evictions) < sum(pod.running and pod.deletion_time is None for pod in state.pods_of(key)):
            continue
        replaced = [each for each in evictions if rescheduling.node_for(each.pod)]
        # A replica that is replaced before the last one has to leave keeps the service up.
        if all(each.after_seconds == evictions[-1].after_seconds for each in replaced):
            yield Outage(key, len(evictions), comes_back=bool(replaced))
