"""Findings about `spec.nodeName`, which bypasses the scheduler and so can put a pod where the scheduler would not."""

from collections.abc import Iterator

from msgspec.structs import replace

from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.text.phrases import listed
from whypod.kube.nodes import HOSTNAME_LABEL
from whypod.kube.storage import PersistentVolumeClaim
from whypod.kube.taints import CORDON
from whypod.placement.evaluation import evaluate
from whypod.placement.filters import Rejection, Rule
from whypod.placement.hypothetical_volumes import waits_for_consumer

_BYPASSED = (Rule.NODE_UNSCHEDULABLE, Rule.TAINT_TOLERATION)


def inspect(review: PodUnderReview) -> Iterator[Finding]:
    pod = review.pod
    if pod.is_static:
        return
    if node_name := pod.node_name or pod.spec.node_name:
        yield from _on_named_node(review, node_name)
        yield from _claims_left_unbound(review)
    elif not review.evaluation.feasible_count and not pod.pinned_node:
        yield from _would_run_if_named(review)


def _is_bypassed(rejection: Rejection) -> bool:
    return rejection.rule in _BYPASSED and not rejection.cause.endswith(":NoExecute")


def _on_named_node(review: PodUnderReview, node_name: str) -> Iterator[Finding]:
    pod, row = review.pod, review.state.nodes.row_of.get(node_name)
    if row is None:
        return
    # A kubelet reports on the containers only of a pod that it has accepted.
    if not pod.running and not (pod.status and pod.status.containers):
        refusals = evaluate(review.state, replace(pod, spec=replace(pod.spec, node_name=node_name))).blockers(row)
        if refusals:
            yield Finding(
                "KUBELET_REFUSES",
                Severity.ERROR,
                f"The kubelet on {node_name} checks every pod itself, even one with spec.nodeName, and will refuse "
                f"this one: {'; '.join(blocker.message for _, blocker in refusals)}.",
                is_cause=True,
            )
    scheduled = evaluate(review.state, replace(pod, spec=replace(pod.spec, node_name=""))).blockers(row)
    if ignored := [
        blocker.message for rejection, blocker in scheduled if _is_bypassed(rejection) and not rejection.is_duplicate
    ]:
        if pod.node_name and not review.bypassed_scheduler and review.context.history.bound_at(pod) is not None:
            return
        how = "spec.nodeName bypasses" if review.bypassed_scheduler else "It was there first, or spec.nodeName bypassed"
        yield Finding(
            "NODE_NAME_BYPASSES_SCHEDULER",
            Severity.INFO,
            f"The scheduler would not put it on {node_name}: {listed(ignored)}. {how} the scheduler, and only the "
            "scheduler heeds NoSchedule and cordons. With a nodeSelector for the same node it would stay Pending.",
            "spec.nodeName",
        )


def _claims_left_unbound(review: PodUnderReview) -> Iterator[Finding]:
    """The scheduler binds a pod only after its volumes, so a pod with a node and such a claim has bypassed it."""
    pod, catalog = review.pod, review.state.catalog
    for name in () if pod.running else pod.claim_names:
        claim = catalog.get(PersistentVolumeClaim, name, pod.namespace)
        if (
            claim is None
            or claim.spec.volume_name
            or claim.selected_node
            or not waits_for_consumer(review.state, claim)
        ):
            continue
        yield Finding(
            "NODE_NAME_LEAVES_CLAIM_UNBOUND",
            Severity.ERROR,
            f"Claim {name} gets a volume only when the scheduler picks a node, which spec.nodeName bypasses.",
            "spec.nodeName",
            is_cause=True,
            next_step=f"Replace nodeName with a nodeSelector or a node affinity for {HOSTNAME_LABEL}.",
        )
        return


def _would_run_if_named(review: PodUnderReview) -> Iterator[Finding]:
    """Explain why a pod whose selector picks one tainted node would run with `nodeName` instead."""
    evaluation, spec = review.evaluation, review.pod.spec
    nearest = evaluation.groups[0] if evaluation.groups else None
    selects = spec.node_selector or spec.affinity.node_affinity.required
    if selects and nearest and evaluation.meant.sum() == 1 and all(map(_is_bypassed, nearest.rejections)):
        [name] = evaluation.filter_input.nodes.names(evaluation.meant)
        taints = review.state.nodes[review.state.nodes.row_of[name]].taints
        # A pod may not run anyway on a node that is unhealthy, draining or starting.
        if any(review.context.taints.is_transient(taint) for taint in taints if taint.key != CORDON.key):
            return
        # Whoever picks a pool that happens to have one node has not tried nodeName, and need not hear of it first.
        picks_a_pool = not spec.node_selector.keys().isdisjoint(review.context.pool_labels)
        yield Finding(
            "NODE_NAME_BYPASSES_SCHEDULER",
            Severity.INFO,
            f"With nodeName: {name} it would run, but only because that bypasses the scheduler, which alone heeds "
            "NoSchedule and cordons. A selector goes through the scheduler.",
            is_cause=not picks_a_pool,
        )
