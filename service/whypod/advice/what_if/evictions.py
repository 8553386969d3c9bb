"""Predicts which pods have to leave their nodes, when, and why."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum

from whypod.advice.context import AdviceContext
from whypod.advice.what_if.daemons import DaemonSetController, is_daemon
from whypod.advice.what_if.scenario import Scenario
from whypod.core.deadlines import in_steps
from whypod.core.time import SECOND, Millis
from whypod.kube.pods import Pod
from whypod.kube.taints import Taint, is_tolerated
from whypod.placement.eviction import taint_eviction, taint_evictions
from whypod.placement.state.cluster_state import ClusterState


class EvictionCause(Enum):
    TAINT = "a NoExecute taint"
    DRAIN = "the drain"
    NODE_REMOVED = "the removal of the node"
    DAEMON_SET = "the DaemonSet controller"


@dataclass(frozen=True, eq=False, slots=True)
class PredictedEviction:
    pod: Pod
    cause: EvictionCause
    deadline: Millis
    after_seconds: int = 0
    taint: Taint | None = None


def caused_by(scenario: Scenario, daemons: DaemonSetController) -> list[PredictedEviction]:
    """The evictions that a scenario causes, in the order in which they happen."""
    pods = scenario.before.pods.on_nodes(scenario.edited | scenario.drained | scenario.removed)
    staying = (pod for pod in in_steps(pods) if pod.deletion_time is None and pod.uid not in scenario.scaled_away)
    return _in_order(_eviction_of(scenario, daemons, pod) for pod in staying)


def from_present_taints(state: ClusterState, context: AdviceContext) -> list[PredictedEviction]:
    """The evictions that the cluster's present NoExecute taints will cause, in order."""
    nodes = state.nodes
    pods = state.pods.on_nodes(nodes.names(nodes.tainted(each for each in nodes.taints if each.effect == "NoExecute")))
    return _in_order(
        _running_timer(context, pod, nodes[nodes.row_of[pod.node_name]].taints)
        for pod in in_steps(pods)
        if pod.deletion_time is None and not pod.is_static
    )


def _in_order(evictions: Iterable[PredictedEviction | None]) -> list[PredictedEviction]:
    def turn(each: PredictedEviction) -> tuple[Millis, int, str, str]:
        return each.deadline, -each.pod.priority, each.pod.namespace, each.pod.name

    return sorted(filter(None, evictions), key=turn)


def _eviction_of(scenario: Scenario, daemons: DaemonSetController, pod: Pod) -> PredictedEviction | None:
    now = scenario.context.moment
    # Deleting a static pod's mirror does not stop it.
    by_taint = None if pod.is_static else _by_fresh_taint(scenario, pod)
    if by_taint and not by_taint.after_seconds:
        return by_taint
    if pod.node_name in scenario.drained and not (pod.is_static or is_daemon(pod)):
        return PredictedEviction(pod, EvictionCause.DRAIN, now)
    if pod.node_name in scenario.removed:
        return PredictedEviction(pod, EvictionCause.NODE_REMOVED, now)
    if is_daemon(pod) and daemons.deletes(pod):
        return PredictedEviction(pod, EvictionCause.DAEMON_SET, now)
    return by_taint


def _by_fresh_taint(scenario: Scenario, pod: Pod) -> PredictedEviction | None:
    node, fresh = scenario.after.nodes.find(pod.node_name), scenario.fresh_taints.get(pod.node_name)
    if node is None or not fresh:
        return None
    tolerations, now = pod.spec.tolerations, scenario.context.moment
    new = taint_eviction(tolerations, (each for each in node.taints if each.effect == "NoExecute" and each in fresh))
    if new is None:
        return None
    # A timer that runs already is not shortened by a second taint that is tolerated.
    older = [taint for taint in node.taints if taint not in fresh]
    if is_tolerated(new.taint, tolerations) and (running := _running_timer(scenario.context, pod, older)):
        return replace(running, deadline=max(running.deadline, now))
    return PredictedEviction(pod, EvictionCause.TAINT, now + SECOND * new.after_seconds, new.after_seconds, new.taint)


def _running_timer(context: AdviceContext, pod: Pod, taints: Sequence[Taint]) -> PredictedEviction | None:
    timers = sorted(
        (context.history.first_together(pod, each.taint) or context.moment, each.after_seconds, each.taint)
        for each in taint_evictions(pod.spec.tolerations, taints)
    )
    if not timers:
        return None
    # The first timer stands, unless a taint came that is not tolerated at all.
    deciding = [timers[0], *(timer for timer in timers if not is_tolerated(timer[2], pod.spec.tolerations))]
    deadline, taint = min((since + SECOND * seconds, taint) for since, seconds, taint in deciding)
    seconds_left = max(deadline - context.moment + SECOND - 1, 0) // SECOND
    return PredictedEviction(pod, EvictionCause.TAINT, deadline, seconds_left, taint)
