"""Reduces the evaluation of a waiting pod to the few stable cause codes under which its wait is recorded."""

from collections.abc import Iterator
from dataclasses import dataclass

from whypod.advice.context import AdviceContext
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.queues.gangs import Gang
from whypod.history.waits import CauseCode, WaitCause
from whypod.kube.pods import Pod
from whypod.kube.taints import CORDON
from whypod.placement.absent_nodes import AbsentNodeBlocker
from whypod.placement.devices.blockers import DeviceBlocker
from whypod.placement.devices.candidates import DeviceStep
from whypod.placement.devices.claims import unready_devices
from whypod.placement.evaluation import Evaluation, evaluate
from whypod.placement.filters import Rejection, Rule
from whypod.placement.profiles import is_unanswered
from whypod.placement.rules import RULES
from whypod.placement.rules.inter_pod_affinity import AffinityDirection
from whypod.placement.rules.node_affinity import NodeAffinityBlocker
from whypod.placement.rules.taint_toleration import TaintBlocker
from whypod.placement.state.cluster_state import ClusterState
from whypod.placement.state.columns import Column, Mask

_MOST_CAUSES, _LONGEST_DETAIL = 12, 400
_CODES = {rule: CauseCode(spec.cause_code) for rule, spec in RULES.items()}


@dataclass(frozen=True, slots=True)
class Diagnosis:
    causes: tuple[WaitCause, ...]
    """The causes, with the leading one first."""
    pool: str | None
    """The pool of the nodes that the pod selects, if they are all in one."""


def diagnose(state: ClusterState, pod: Pod, pool_labels: tuple[str, ...]) -> Diagnosis:
    evaluation, pools = evaluate(state, pod), state.nodes.pools(pool_labels)
    if gates := pod.spec.scheduling_gates:
        causes = [WaitCause(CauseCode.GATED, gate.name) for gate in gates]
    elif not pod.handwritten and is_unanswered(state, pod):
        causes = [WaitCause(CauseCode.NO_SCHEDULER, pod.spec.scheduler_name)]
    elif evaluation.feasible_count and (unready := unready_devices(state, pod)):
        causes = [WaitCause(CauseCode.DEVICES, f"driver {device.driver}: device not ready") for _, device in unready]
    elif evaluation.feasible_count and (gang := _stuck_gang(state, pod)):
        causes = [WaitCause(CauseCode.GANG, gang.name)]
    elif evaluation.feasible_count or state.info.not_imported("Node"):
        causes = [WaitCause(CauseCode.UNKNOWN, each.code) for each in evaluation.unchecked]
        causes = causes or [WaitCause(CauseCode.NOT_BLOCKED)]
    elif not len(state.nodes):
        causes = [WaitCause(CauseCode.NO_NODES)]
    else:
        causes = [
            cause
            for rejection, nodes in _decisive_rejections(evaluation)
            for cause in _causes(rejection, nodes, state, pools)
        ]
    distinct = tuple(dict.fromkeys(causes))[:_MOST_CAUSES]
    return Diagnosis(distinct or (WaitCause(CauseCode.UNKNOWN),), _only_pool(pools, evaluation.meant))


def _stuck_gang(state: ClusterState, pod: Pod) -> Gang | None:
    # Whether a gang can start depends on the state alone, so any context will do.
    gang = Gang.of(PodUnderReview.of_pod(state, AdviceContext(cluster_name="", moment=0), pod)) if pod.group else None
    return gang if gang and gang.cannot_start else None


def _decisive_rejections(evaluation: Evaluation) -> list[tuple[Rejection, Mask]]:
    """The rejections that explain the wait, leading one first, each with the nodes on which it counts."""
    meant = evaluation.meant
    if not meant.any():
        selecting = [
            rejection for rejection in evaluation.rejections if rejection.selects_nodes and not rejection.is_duplicate
        ]
        everywhere = [rejection for rejection in selecting if rejection.mask.all()]
        nearest = evaluation.groups[0]
        return [
            (rejection, rejection.mask)
            for rejection in everywhere or selecting
            if everywhere or rejection in nearest.rejections
        ]

    # A group with all the rejections of another group, and more, says nothing about why the pod waits.
    nodes, kept = evaluation.filter_input.nodes.nowhere(), list[set[Rejection]]()
    by_group = [
        ({b for b in group.rejections if not b.is_duplicate}, group) for group in evaluation.groups if group.is_meant
    ]
    for rejections, group in sorted(by_group, key=lambda each: len(each[0])):
        if not any(other < rejections for other in kept):
            kept.append(rejections)
            nodes |= group.mask

    def rank(rejection: Rejection) -> tuple[bool, bool, int]:
        # A taint on only some of them mostly marks nodes that are kept for others.
        partial = bool((meant & ~rejection.mask).any())
        return partial, partial and rejection.rule is Rule.TAINT_TOLERATION, -int((rejection.mask & meant).sum())

    decisive = (rejection for rejection in evaluation.rejections if any(rejection in rejections for rejections in kept))
    return [(rejection, rejection.mask & nodes) for rejection in sorted(decisive, key=rank)]


def _causes(rejection: Rejection, nodes: Mask, state: ClusterState, pools: Column[str | None]) -> Iterator[WaitCause]:
    code, detail = _CODES[rejection.rule], rejection.cause
    match rejection.evidence(nodes):
        case TaintBlocker(taint, variants):
            for each in sorted((taint, *variants))[:_MOST_CAUSES]:
                yield WaitCause(code, str(each), _only_pool(pools, nodes & state.nodes.tainted([each])))
            return
        case DeviceBlocker(step=DeviceStep.TAINT | DeviceStep.TAKEN | DeviceStep.COUNTERS) as blocker:
            pool = _only_pool(pools, nodes)
            # Where the other devices are taken, the taints still keep the pod from those that they are on.
            if blocker.step is not DeviceStep.TAINT:
                yield WaitCause(code, detail[:_LONGEST_DETAIL], pool)
            yield from (WaitCause(CauseCode.DEVICE_TAINT, text, pool) for text in sorted(map(str, blocker.taints)))
            return
        case NodeAffinityBlocker(mismatches):
            detail = " or ".join(str(each.requirement) for each in mismatches)
        case AbsentNodeBlocker():
            code, detail = CauseCode.NO_NODES, ""
        case _ if code is CauseCode.CORDON:
            detail = str(CORDON)
        case _ if code is CauseCode.POD_ANTI_AFFINITY:
            code, detail = CauseCode.POD_AFFINITY if rejection.reason == AffinityDirection.AFFINITY.value else code, ""
    yield WaitCause(
        code, detail[:_LONGEST_DETAIL] or None, None if rejection.selects_nodes else _only_pool(pools, nodes)
    )


def _only_pool(pools: Column[str | None], nodes: Mask) -> str | None:
    found = pools.counts(nodes)
    return next(iter(found)) if len(found) == 1 else None
