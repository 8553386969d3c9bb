"""Findings about the cluster's own scheduler: it is absent, fails on the pod, or disagrees with whypod's verdict."""

from collections.abc import Iterator

from whypod.advice.findings.finding import Finding, Severity
from whypod.advice.findings.provisioning import awaited_driver
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.scheduler_answer import AnswerKind, scheduler_answer, similar_scheduler
from whypod.advice.text.phrases import counted, duration, listed, quoted
from whypod.core.time import MINUTE, SECOND
from whypod.kube.podspec import PREFERRED
from whypod.kube.schedulers import SchedulerConfiguration
from whypod.placement import reasons
from whypod.placement.profiles import has_unknown_scheduler, is_unanswered

_NAME_PATH = "spec.schedulerName"
_LONGEST_SILENCE = 5 * MINUTE


def inspect(review: PodUnderReview) -> Iterator[Finding]:
    pod, status = review.pod, review.pod.status
    if pod.node_name:
        return
    if review.evaluation.feasible_count > 1:
        yield from _unparsable_preferences(review)
    yield from _claims_not_generated(review)
    answer = scheduler_answer(review)
    if answer and answer.kind is AnswerKind.BINDING:
        return
    if answer and answer.kind is AnswerKind.NO_SCHEDULER:
        evidence = "No pod that whypod sees has been placed or refused under that name, and no known profile has it."
        yield Finding("NO_SCHEDULER", Severity.ERROR, f"{answer.sentence} {evidence}", _NAME_PATH, is_cause=True)
    elif is_unanswered(review.state, pod) and (meant := similar_scheduler(review)):
        message = f"No scheduler is known by the name {pod.spec.scheduler_name}. Did you mean {meant}?"
        yield Finding("SCHEDULER_NEAR_MISS", Severity.WARNING, message, _NAME_PATH, is_cause=True)
    if status and status.reason == "SchedulerError":
        message = answer.sentence if answer else f"The scheduler failed while placing it: {quoted(status.message)}."
        yield Finding("SCHEDULER_ERROR", Severity.ERROR, message, is_cause=True)
    elif answer and answer.kind is AnswerKind.REFUSED:
        yield _disagreement(review, answer.sentence)
    elif answer is None and _is_overlooked(review):
        message = "The scheduler has neither placed nor refused it, which it does within seconds when it runs."
        step = f"Check that kube-scheduler runs, and has a profile named {pod.spec.scheduler_name}."
        yield Finding("SCHEDULER_SILENT", Severity.WARNING, message, is_cause=True, next_step=step)


def _is_overlooked(review: PodUnderReview) -> bool:
    """Whether a pod that fits has long gone without any word from the scheduler. An import's own age is unknown."""
    pod, moment = review.pod, review.context.moment
    may_be_held_back = pod.group or pod.spec.scheduling_gates or pod.spec.resource_claims
    if review.hypothetical or review.state.info.imported_at or pod.status or may_be_held_back:
        return False
    is_late = moment - (pod.created_at or moment) >= _LONGEST_SILENCE and review.evaluation.feasible_count > 0
    # While it waits for a new volume, the scheduler says nothing for ten minutes.
    return is_late and awaited_driver(review) is None


def _claims_not_generated(review: PodUnderReview) -> Iterator[Finding]:
    """The scheduler does not try a pod until the claims of its templates exist, which takes a moment at most."""
    pod, moment = review.pod, review.context.moment
    is_overdue = moment - (pod.created_at or moment) > MINUTE and not (review.hypothetical or pod.handwritten)
    templates = (each for each in pod.spec.resource_claims if each.resource_claim_template_name)
    missing = [each.resource_claim_template_name for each in templates if each.name not in (pod.generated_claims or {})]
    if missing and is_overdue and pod.status is None and review.evaluation.feasible_count:
        yield Finding(
            "CLAIM_NOT_GENERATED",
            Severity.ERROR,
            f"It is not tried, since no ResourceClaim has been made from the template {listed(missing)}.",
            "spec.resourceClaims",
            is_cause=True,
            next_step="Look for a FailedResourceClaimCreation event, and see that kube-controller-manager runs.",
        )


def _disagreement(review: PodUnderReview, refusal: str) -> Finding:
    pod, evaluation, context = review.pod, review.evaluation, review.context
    waited = context.moment - ((pod.status and pod.status.since) or pod.created_at or context.moment)
    lasted = f"That has lasted {duration(waited)}. " if waited >= SECOND else ""
    nodes = f"{counted(evaluation.feasible_count, 'node')} ({listed(review.state.nodes.names(evaluation.feasible))})"
    is_configured = any(review.state.catalog.all(SchedulerConfiguration))
    rules = "the rules that whypod knows" if is_configured else "the default rules"
    why = (
        ""
        if has_unknown_scheduler(review.state, pod.spec)
        else " The scheduler may have other plugins, extenders or settings, or may have stopped."
    )
    if pod.status and reasons.NO_DEVICES in pod.status.message and pod.spec.resource_claims and evaluation.unchecked:
        step = "Compare its claims with what the drivers offer: kubectl get resourceclaims,resourceslices,deviceclasses"
        message = f"{refusal} {lasted}Apart from its devices, {nodes} would take it."
        return Finding("SCHEDULER_DISAGREES", Severity.WARNING, message, is_cause=True, next_step=step)
    if pod.status and reasons.DEVICE_SEARCH_TIMED_OUT in pod.status.message:
        devices = "Its devices aside," if evaluation.unchecked else "With its devices,"
        message = f"{refusal} {lasted}{devices} {nodes} would take it, but the scheduler's search ran out of time."
        step = "Narrow its claims' selectors, or raise filterTimeout in the scheduler's args for DynamicResources."
        return Finding("SCHEDULER_DISAGREES", Severity.WARNING, message, is_cause=True, next_step=step)
    message = f"{refusal} {lasted}By {rules}, {nodes} would take it.{why}"
    # Only kube-scheduler has such a file, and only its message opens with the count of nodes.
    is_kube_scheduler = pod.status is not None and pod.status.message.startswith("0/")
    setting = f"clusters.{context.cluster_name}.scheduler_config"
    step = (
        f"If the scheduler has a configuration file, name it in whypod's setting {setting}. "
        "If not, its view of the cluster may be out of date: restart kube-scheduler."
    )
    next_step = step if is_kube_scheduler and not is_configured else ""
    return Finding("SCHEDULER_DISAGREES", Severity.WARNING, message, is_cause=True, next_step=next_step)


def _unparsable_preferences(review: PodUnderReview) -> Iterator[Finding]:
    for index, term in enumerate(review.pod.spec.affinity.node_affinity.preferred):
        for requirement in term.preference.match_expressions:
            if not requirement.is_valid:
                yield Finding(
                    "UNPARSABLE_PREFERENCE",
                    Severity.ERROR,
                    f"The scheduler cannot parse the preferred node affinity {requirement}, and fails whenever it has "
                    "to choose between nodes.",
                    f"spec.affinity.nodeAffinity.{PREFERRED}[{index}]",
                    is_cause=True,
                )
