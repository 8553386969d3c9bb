"""Runs every rule on every node for one pod, and groups the nodes by why they were rejected."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from whypod.core.caches import CacheOwner, cached
from whypod.core.deadlines import check_deadline
from whypod.core.lazy import lazy
from whypod.kube.devices import ResourceClaim
from whypod.kube.pods import Pod
from whypod.placement import reasons
from whypod.placement.absent_nodes import absent_node_rejections
from whypod.placement.devices.claims import extended_resource_claims_of, is_idle, pod_device_claims
from whypod.placement.equivalence import evaluation_key
from whypod.placement.filters import Blocker, Check, FilterInput, FilterResult, Narrowing, Rejection, Rule, Unchecked
from whypod.placement.plugins import checks_of, unchecked_of_profile
from whypod.placement.rules import KUBELET_CHECKS
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Indexes, Mask, has_any, mask_key, partition


class RejectedNodes(msgspec.Struct, frozen=True, eq=False, dict=True):
    """A group of nodes that all have the same rejections."""

    rows: Indexes
    node_count: int
    """The number of nodes in the whole cluster, which is the length of a mask."""
    rejections: tuple[Rejection, ...]

    @property
    def count(self) -> int:
        return len(self.rows)

    @lazy
    def mask(self) -> Mask:
        mask = np.zeros(self.node_count, np.bool_)
        mask[self.rows] = True
        return mask

    @property
    def is_meant(self) -> bool:
        """Whether the pod's selectors and volumes allow these nodes."""
        return not any(rejection.selects_nodes for rejection in self.rejections)

    @lazy
    def distance(self) -> float:
        """Roughly how many things would have to change on the node that is nearest to fitting."""
        total: Any = 0.0
        for rejection in self.rejections:
            if not rejection.is_duplicate:
                total = total + (1 if rejection.distance is None else 0.5 + rejection.distance().take(self.rows))
        return total if isinstance(total, float) else float(total[total.argmin()])

    @property
    def evidence(self) -> list[tuple[Rejection, Blocker]]:
        return [(rejection, rejection.evidence(self.mask)) for rejection in self.rejections]


@dataclass(frozen=True, eq=False)
class Evaluation(CacheOwner):
    """The results of all the rules for one pod in one cluster state."""

    filter_input: FilterInput
    rejections: tuple[Rejection, ...]
    """The rejections in the scheduler's order. Those that hold only without the nominated pods come last."""
    unchecked: tuple[Unchecked, ...]
    narrowings: tuple[Narrowing, ...]

    @lazy
    def feasible(self) -> Mask:
        """The nodes that no rule rejects."""
        return ~self.blocked_by(self.rejections)

    @lazy
    def feasible_count(self) -> int:
        return int(np.count_nonzero(self.feasible))

    @lazy
    def meant(self) -> Mask:
        """The nodes that the pod's selectors and volumes allow."""
        return ~self.blocked_by(rejection for rejection in self.rejections if rejection.selects_nodes)

    @lazy
    def meant_key(self) -> bytes:
        return mask_key(self.meant)

    def blocked_by(self, rejections: Iterable[Rejection]) -> Mask:
        """Return the nodes that any of these rejections rules out."""
        mask = self.filter_input.nodes.nowhere()
        for rejection in rejections:
            mask |= rejection.mask
        return mask

    @cached(key=lambda rejection, nodes: (rejection, mask_key(nodes)), size=384)
    def evidence(self, rejection: Rejection, nodes: Mask) -> Blocker:
        """Return a rejection's blocker on these nodes. It is cached, since an explanation asks many times."""
        check_deadline()
        return rejection.evidence(nodes)

    def blockers(self, row: int) -> list[tuple[Rejection, Blocker]]:
        """Return each rejection of one node, with its blocker there."""
        node = self.filter_input.nodes.nowhere()
        node[row] = True
        return [(rejection, rejection.evidence(node)) for rejection in self.rejections if rejection.mask[row]]

    @lazy
    def groups(self) -> list[RejectedNodes]:
        """The groups of nodes that do not fit: the meant nodes first, then those nearest to fitting."""
        groups = [
            RejectedNodes(rows, len(self.filter_input.nodes), rejections)
            for rows in partition([rejection.mask for rejection in self.rejections])
            if (rejections := tuple(rejection for rejection in self.rejections if rejection.mask[rows[0]]))
        ]
        return sorted(groups, key=lambda group: (not group.is_meant, group.distance, -group.count))


def evaluate(state: ClusterState, pod: Pod) -> Evaluation:
    """Run all the rules for a pod. One that is on a node is evaluated as if it had to be placed again.

    Pods that differ in nothing that a rule reads share one evaluation.
    """
    if not pod.node_name:
        # Each attempt makes such a claim anew, so the devices of the last one are not in the pod's own way.
        if own := extended_resource_claims_of(state, pod):
            return _evaluate(state.changed(removals=[each.key for each in own]), pod)
        return _evaluate_unbound(state, pod)
    without_pod = state.changed(removals=[pod.key])
    if pod.spec.node_name and pod.spec.resource_claims:
        # The removal has freed its devices, but the kubelet judges a pod with the claims that it has.
        without_pod = without_pod.changed([each.claim for each in pod_device_claims(state, pod) if each.claim])
    return _evaluate(without_pod, msgspec.structs.replace(pod, node_name=""))


# An evaluation takes some 30 bytes for each node, so a large cluster keeps few.
@cached(key=evaluation_key, size=lambda state: min(max(160_000 // (len(state.nodes) + 1), 32), 128))
def _evaluate_unbound(state: ClusterState, pod: Pod) -> Evaluation:
    return _evaluate(state, pod)


def _evaluate(state: ClusterState, pod: Pod) -> Evaluation:
    filter_input = FilterInput.of(state, pod)
    if filter_input.spec.node_name:
        return run_checks(filter_input, KUBELET_CHECKS)
    evaluation = run_with_nominated(filter_input, competing_nominated_pods(state, pod))
    if pod.spec.resource_claims and not evaluation.feasible_count and (released := _idle_claims_released(evaluation)):
        return _evaluate(state.changed(released), pod)
    beyond = tuple(_unsupported(filter_input))
    return replace(evaluation, unchecked=beyond + evaluation.unchecked) if beyond else evaluation


def _idle_claims_released(evaluation: Evaluation) -> list[ResourceClaim]:
    """The pod's claims that the scheduler deallocates, since they keep it off a node and no other pod uses them."""
    state, pod = evaluation.filter_input.state, evaluation.filter_input.pod
    claims = [each.claim for each in pod_device_claims(state, pod) if each.claim and is_idle(each.claim, pod)]
    passing = ~evaluation.blocked_by(each for each in evaluation.rejections if each.reason != reasons.DEVICES_ELSEWHERE)
    return [
        msgspec.structs.replace(claim, allocation=None, reserved_for=())
        for claim in claims
        if (allocation := claim.allocation)
        if has_any(passing if allocation.failed_device else passing & ~state.nodes.matching(allocation.node_selector))
    ]


def fits_any(state: ClusterState, pod: Pod, nodes: Mask) -> bool:
    """Whether the pod fits on one of these nodes. Unlike `evaluate`, it stops as soon as none of them is left."""
    if pod.node_name or pod.spec.node_name or pod.spec.resource_claims or competing_nominated_pods(state, pod):
        return has_any(evaluate(state, pod).feasible & nodes)
    filter_input = FilterInput.of(state, pod)
    for result in _results(filter_input, checks_of(filter_input.profile)):
        if isinstance(result, Rejection) and not has_any(nodes := nodes & ~result.mask):
            return False
    return has_any(nodes)


def competing_nominated_pods(state: ClusterState, pod: Pod) -> list[Pod]:
    """Return the pods whose nominations this pod must respect, as if they were on their nominated nodes."""
    return [
        msgspec.structs.replace(other, node_name=other.nominated_node)
        for other in state.pods.nominated
        if other.priority >= pod.priority and other.uid != pod.uid
    ]


def run_with_nominated(filter_input: FilterInput, nominated: list[Pod]) -> Evaluation:
    """Run the rules with the nominated pods and without them. A node must pass both, since they may never arrive."""
    checks = checks_of(filter_input.profile)
    plain = run_checks(filter_input, checks)
    if not nominated:
        return plain
    with_nominated = run_checks(
        replace(filter_input, pods_on_nodes=filter_input.pods_on_nodes.changed(nominated)), checks
    )
    covered = {(rejection.rule, rejection.cause): rejection.mask for rejection in with_nominated.rejections}
    rest = (
        msgspec.structs.replace(b, mask=b.mask & ~covered.get((b.rule, b.cause), np.False_)) for b in plain.rejections
    )
    return replace(
        with_nominated,
        filter_input=filter_input,
        rejections=(*with_nominated.rejections, *(rejection for rejection in rest if rejection.mask.any())),
    )


def run_checks(filter_input: FilterInput, checks: Mapping[Rule, Check]) -> Evaluation:
    """Run some rules' checks, and collect their results into an evaluation."""
    rejections, unchecked, narrowings = [], [], []
    for result in _results(filter_input, checks):
        if isinstance(result, Narrowing):
            narrowings.append(result)
        elif isinstance(result, Unchecked):
            unchecked.append(result)
        elif result.in_prefilter or has_any(result.mask):
            rejections.append(result)
    return Evaluation(filter_input, tuple(rejections), tuple(dict.fromkeys(unchecked)), tuple(narrowings))


def _results(filter_input: FilterInput, checks: Mapping[Rule, Check]) -> Iterator[FilterResult]:
    check_deadline()
    narrowings, earlier = [], list[Rejection]()
    for check in checks.values():
        for result in check(filter_input):
            check_deadline()
            if isinstance(result, Narrowing):
                narrowings.append(result)
            elif isinstance(result, Rejection):
                earlier.append(_spread_to_all_nodes(result, earlier) if result.ends_attempt else result)
            yield earlier[-1] if isinstance(result, Rejection) else result
    yield from absent_node_rejections(filter_input, narrowings)


def _spread_to_all_nodes(error: Rejection, earlier: list[Rejection]) -> Rejection:
    """Make an error reject every node, if the scheduler gets as far as it on any."""
    reached = error.mask & ~np.logical_or.reduce([each.mask for each in earlier], initial=False)
    if not has_any(reached):
        return error
    everywhere = np.ones_like(reached)
    return msgspec.structs.replace(
        error, mask=everywhere, in_prefilter=True, evidence=lambda _: error.evidence(reached), distance=None
    )


def _unsupported(filter_input: FilterInput) -> Iterator[Unchecked]:
    """Report what can keep a pod waiting and is outside all the rules."""
    spec = filter_input.spec
    yield from unchecked_of_profile(filter_input)
    if spec.scheduling_group or spec.workload_ref:
        yield Unchecked(
            "GANG_NOT_EVALUATED",
            "It is in a gang of Kubernetes' own API, whose rules are not evaluated.",
            "spec.schedulingGroup" if spec.scheduling_group else "spec.workloadRef",
        )
    yield from filter_input.unknown(["Node", "Pod"], "The room on the nodes")
