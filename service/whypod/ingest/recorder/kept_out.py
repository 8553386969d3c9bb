"""Finds the nodes from which one taint alone keeps a waiting pod, and which changes to other pods can alter that."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from whypod.kube.pods import Pod
from whypod.kube.podspec import DEFAULT_SCHEDULER
from whypod.kube.selectors import LabelSelector
from whypod.placement.evaluation import Evaluation, evaluate
from whypod.placement.filters import Rule
from whypod.placement.profiles import has_unknown_scheduler, is_unanswered
from whypod.placement.requests import host_ports
from whypod.placement.rules.node_resources_fit import checked_requests
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Mask, has_any, mask_key

NodesByTaint = tuple[tuple[str, bytes], ...]
"""For each taint, as key:Effect, the nodes on which it is the only thing in a pod's way, as a packed mask."""


def can_affect_others(pod: Pod) -> bool:
    """Whether the pod has or claims a node, or may show that another scheduler than the default one is running."""
    return bool(pod.node_name or pod.nominated_node) or pod.spec.scheduler_name != DEFAULT_SCHEDULER


@dataclass(frozen=True, slots=True)
class PodChange:
    """A version of a pod that has come or gone, with what it can mean for the pods that wait."""

    pod: Pod
    row: int | None
    """The row of its node, if it has one."""
    free: dict[str, tuple[int, int]]
    """The lower and the higher of what that node had free before and after, for each resource in which they differ."""
    is_beyond_resources: bool
    """Whether more than `free` matters: the pod has host ports or disks, or pods are nominated for its node."""
    repels: list[LabelSelector]

    @classmethod
    def of(cls, pod: Pod, before: ClusterState, after: ClusterState) -> "PodChange":
        """The two states must have the same nodes."""
        row, free = after.nodes.row_of.get(pod.node_name), {}
        for resource in after.nodes.resources if row is not None else ():
            allocatable = after.nodes.allocatable(resource)[row]
            low, high = sorted(int(allocatable - each.pods.used(resource)[row]) for each in (before, after))
            if low != high:
                free[resource] = low, high
        has_nominee = any(each.nominated_node == pod.node_name for each in after.pods.nominated)
        repels = [term.label_selector for term in pod.spec.affinity.pod_anti_affinity.required if term.label_selector]
        return cls(pod, row, free, has_nominee or _has_ports_or_disks(after, pod), repels)


@dataclass(frozen=True, slots=True)
class KeptOut:
    """Where taints keep out a pod that fits nowhere, for as long as only pods change and none of them can alter it."""

    pod: Pod
    nodes_by_taint: NodesByTaint
    candidates: Mask | None
    """The nodes that some placement of other pods would leave with at most a taint in the way. None if none has one."""
    requests: dict[str, int]
    selectors: list[LabelSelector]
    """Those by which its affinity, anti-affinity and spread count other pods."""

    @classmethod
    def of(cls, state: ClusterState, pod: Pod) -> "KeptOut":
        evaluation = evaluate(state, pod)
        taints = [each for each in evaluation.rejections if each.rule is Rule.TAINT_TOLERATION]
        if not taints or pod.spec.scheduling_gates:
            return cls(pod, (), None, {}, [])
        requests, taint_counts = checked_requests(evaluation.filter_input), sum(each.mask for each in taints)
        candidates = (taint_counts <= 1) & ~_rejected_whatever_runs(evaluation, requests)
        if not has_any(candidates & (taint_counts == 1)):
            return cls(pod, (), None, {}, [])
        found: NodesByTaint = ()
        if not evaluation.feasible_count and (pod.handwritten or not is_unanswered(state, pod)):
            is_sole = np.count_nonzero([each.mask for each in evaluation.rejections], axis=0) == 1
            found = tuple((each.cause, mask_key(nodes)) for each in taints if has_any(nodes := each.mask & is_sole))
        return cls(pod, found, candidates, requests, list(_selectors(pod)))

    def can_be_altered_by(self, change: PodChange, state: ClusterState) -> bool:
        """Whether the pod must be evaluated again. It errs towards yes."""
        if self.candidates is None:
            return False
        if change.row is not None and self.candidates[change.row]:
            if any(low < self.requests.get(name, low) <= high for name, (low, high) in change.free.items()):
                return True
            if change.is_beyond_resources and (state.pods.nominated or _has_ports_or_disks(state, self.pod)):
                return True
        own, other = self.pod, change.pod
        return bool(
            other.nominated_node
            or any(selector.matches(other.labels) for selector in self.selectors)
            or any(selector.matches(own.labels) for selector in change.repels)
            or (other.namespace == own.namespace and not set(own.claim_names).isdisjoint(other.claim_names))
            or (other.spec.scheduler_name == own.spec.scheduler_name and has_unknown_scheduler(state, own.spec))
        )


def _rejected_whatever_runs(evaluation: Evaluation, requests: dict[str, int]) -> Mask:
    nodes = evaluation.filter_input.nodes
    rejected = nodes.nowhere()
    for each in evaluation.rejections:
        if each.rule is Rule.NODE_RESOURCES_FIT and each.cause in requests:
            rejected |= each.mask & (nodes.allocatable(each.cause) < requests[each.cause])
        elif each.selects_nodes and each.rule is not Rule.INTER_POD_AFFINITY:
            rejected |= each.mask
    return rejected


def _selectors(pod: Pod) -> Iterator[LabelSelector]:
    affinity = pod.spec.affinity
    spread = (each for each in pod.spec.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule")
    yield from (each.label_selector for each in spread if each.label_selector)
    for term in (*affinity.pod_affinity.required, *affinity.pod_anti_affinity.required):
        if term.label_selector:
            yield term.label_selector


def _has_ports_or_disks(state: ClusterState, pod: Pod) -> bool:
    return bool(pod.spec.volumes) or any(host_ports(pod.spec, state.release))
