"""The cause of a wait in one sentence, for a row of a list."""

from whypod.advice.explanation import Explanation, Verdict
from whypod.advice.fixes.remedies.selector_slips import selector_slip
from whypod.advice.likely_nodes import likeliest_group
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.summary.causes import is_broken_claim, mirrors_own_anti_affinity
from whypod.advice.summary.headline import leading_answer
from whypod.advice.summary.not_created import not_created
from whypod.advice.summary.not_waiting import describe_status, status_if_not_waiting
from whypod.advice.text.names import shorten_node_names
from whypod.advice.text.phrases import counted, excerpt, sentence
from whypod.placement.evaluation import competing_nominated_pods
from whypod.placement.filters import Rule
from whypod.placement.rules.node_affinity import NodeAffinityBlocker

_LONGEST_CAUSE = 200


def short_cause(explanation: Explanation) -> str:
    """Says in one sentence why a pod waits, for a row of a list."""
    return shorten_node_names(_cause(explanation), explanation.review.state.nodes)


def _cause(explanation: Explanation) -> str:
    if status := status_if_not_waiting(explanation):
        return sentence(describe_status(status))
    review, verdict = explanation.review, explanation.verdict
    if lacking := not_created(review):
        return lacking
    if explanation.queue:
        return _whole_sentences(explanation.queue.cause)
    if answer := leading_answer(explanation):
        return excerpt(answer.sentence, _LONGEST_CAUSE)
    is_blocked = verdict in (Verdict.UNSCHEDULABLE, Verdict.AWAITING_CAPACITY, Verdict.PREEMPTING)
    # A pod can be blocked by its gang although nodes fit it.
    if is_blocked and review.evaluation.groups and not review.evaluation.feasible_count:
        outlook = {Verdict.AWAITING_CAPACITY: " A node is coming.", Verdict.PREEMPTING: " Preemption makes room."}
        obstacle = explanation.outlook and explanation.outlook.obstacle
        if obstacle and not review.evaluation.meant.any():  # The present nodes are then beside the point.
            return _whole_sentences(obstacle)
        otherwise = _nomination(review) or (f" {_whole_sentences(obstacle)}" if obstacle else "")
        return sentence(_what_blocks(review)) + outlook.get(verdict, otherwise)
    if finding := next((each for each in explanation.findings if each.is_cause), None):
        return _whole_sentences(finding.message)
    if verdict is Verdict.UNKNOWN and review.lacks_node_import:
        return "No nodes have been imported."
    return {
        Verdict.PLACED: f"It is on {review.pod.node_name}, and has not started.",
        Verdict.SCHEDULABLE: "A node fits.",
        Verdict.UNKNOWN: "A node fits, as far as could be checked.",
        Verdict.GATED: "A scheduling gate holds it.",
        Verdict.REFUSED: "Its next pod cannot be created.",
    }.get(verdict, "No node fits.")


def _what_blocks(review: PodUnderReview) -> str:
    """The first blocker of the nodes that are nearest to fitting, and then where it holds and what else does."""
    evaluation, nearest = review.evaluation, likeliest_group(review.evaluation, review.context.taints)
    found = [(rejection, blocker) for rejection, blocker in nearest.evidence if not rejection.is_duplicate]
    found = [each for each in found if not mirrors_own_anti_affinity(each[1], [blocker for _, blocker in found])]
    # A broken claim or a selector that matches nothing would stop the pod whatever else were mended.
    found.sort(key=lambda each: not (is_broken_claim(*each) or (each[0].selects_nodes and each[0].mask.all())))
    rejection, blocker = (found or nearest.evidence)[0]
    cause, others = blocker.message, len({blocker.message for _, blocker in found}) - 1
    if isinstance(blocker, NodeAffinityBlocker) and (slip := selector_slip(evaluation, blocker)):
        # The nearest nodes are not the ones that it was meant for, so their other blockers say nothing.
        return f"no node has {slip.written}: {slip.why}"
    is_everywhere = is_broken_claim(rejection, blocker) or (rejection.selects_nodes and rejection.mask.all())
    asides = [] if is_everywhere else [f"on {counted(nearest.count, 'node')}"]
    asides += [f"with {counted(others, 'more cause')}"] if others > 0 else []
    cause, aside = excerpt(cause, _LONGEST_CAUSE), ", ".join(asides)
    if not aside:
        return cause
    return f"{cause[:-1]}; {aside})" if cause.endswith(")") else f"{cause} ({aside})"


def _nomination(review: PodUnderReview) -> str:
    """A sentence, after a space, if the nearest nodes lack room that is kept for a nominated pod."""
    nearest = likeliest_group(review.evaluation, review.context.taints)
    nominated = competing_nominated_pods(review.state, review.pod)
    if not nominated or all(each.rule is not Rule.NODE_RESOURCES_FIT for each in nearest.rejections):
        return ""
    is_kept = review.state.nodes.named(pod.node_name for pod in nominated)[nearest.rows].all()
    return " The room is kept for a nominated pod." if is_kept else ""


def _whole_sentences(text: str) -> str:
    """Shortens a text to the whole sentences that fit. A first sentence that is too long is cut."""
    end = f"{text} ".rfind(". ", 0, _LONGEST_CAUSE + 1)
    return text[: end + 1] if len(text) > _LONGEST_CAUSE and end > 0 else excerpt(text, _LONGEST_CAUSE)
