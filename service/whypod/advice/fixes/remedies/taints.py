"""Findings and edits for taints and cordons: tolerate the taint, remove it, or repair what it signals."""

from collections.abc import Iterator
from functools import partial

from whypod.advice.findings.finding import Finding
from whypod.advice.fixes.edit import Edit, ObjectChange, Risk, uncordoned, untainted
from whypod.advice.fixes.remedies.awaited_agents import (
    agent_note,
    agent_remedy,
    is_awaited_itself,
    is_left_over,
    left_over_removal,
    lifted,
)
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, note
from whypod.advice.fixes.remedies.registry import edits_for, notes_for
from whypod.advice.fixes.remedies.tolerations import TolerationNearMiss, add_toleration, correct_toleration, near_miss
from whypod.advice.taint_catalogue import KnownTaint, TaintCategory, Tolerance
from whypod.advice.text.names import name_nodes
from whypod.advice.text.phrases import duration
from whypod.core.time import MINUTE, Millis
from whypod.kube.selectors import equalities
from whypod.kube.taints import Taint
from whypod.placement.rules.node_unschedulable import CordonBlocker
from whypod.placement.rules.taint_toleration import TaintBlocker
from whypod.placement.state.columns import rows

_HEALTH_TAINTS_OF_NEW_NODES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/network-unavailable")
_USUAL_START_UP: Millis = 2 * MINUTE
"""No start-up taint counts as overdue sooner than this."""


@notes_for(TaintBlocker)
def notes(blocked: BlockerOnNodes, blocker: TaintBlocker) -> Iterator[Finding]:
    if miss := _near_miss(blocked, blocker.taint):
        yield note("TOLERATION_NEAR_MISS", miss.message, miss.path)
    if finding := agent_note(blocked, blocker.taint):
        yield finding


@edits_for(TaintBlocker)
def edits(blocked: BlockerOnNodes, blocker: TaintBlocker) -> Iterator[Edit]:
    catalogue = blocked.review.context.taints
    taint = next(each for each in blocked.node.taints if each in (blocker.taint, *blocker.variants))
    known = catalogue.find(taint)
    if catalogue.must_not_be_tolerated(taint):
        if is_awaited_itself(blocked, taint):
            action, change_template = add_toleration(taint)
            caution = "The taint stays until this very pod has run. Other pods should not tolerate it."
            yield Edit(action=action, risk=Risk.LOW, change_template=change_template, caution=caution)
        elif is_left_over(blocked, taint):
            yield left_over_removal(blocked, taint)
        elif known and known.remedy:
            yield _repair_edit(blocked, taint, known)
        return
    yield _toleration(blocked, taint, known)
    if not (known and known.set_by):
        yield _removal(blocked, taint)


@edits_for(CordonBlocker)
def cordon_edits(blocked: BlockerOnNodes, blocker: CordonBlocker) -> Iterator[Edit]:
    nodes, names = blocked.nodes_to_edit()
    yield Edit(
        action=f"uncordon {names}",
        topic="uncordon",
        risk=Risk.MEDIUM,
        object_changes=tuple(ObjectChange(node.key, uncordoned) for node in nodes),
        caution="Find out first why it was cordoned: somebody may be draining or repairing it.",
    )


def _near_miss(blocked: BlockerOnNodes, taint: Taint) -> TolerationNearMiss | None:
    # Every pod tolerates not-ready for a while. That is no attempt to be scheduled on such a node.
    if blocked.review.context.taints.must_not_be_tolerated(taint):
        return None
    return near_miss(blocked.spec.tolerations, taint, blocked.state.nodes)


def _toleration(blocked: BlockerOnNodes, taint: Taint, known: KnownTaint | None) -> Edit:
    miss, target = _near_miss(blocked, taint), blocked.attempt.target
    slipped = miss is not None and not miss.in_use
    # A live pod can gain a toleration, but not have one changed.
    action, change_template = (
        correct_toleration(miss, taint) if miss and slipped and target.kind != "Pod" else add_toleration(taint)
    )
    needs_device = taint.key in blocked.attempt.evaluation.filter_input.requests
    is_add_on = taint.key == "CriticalAddonsOnly" and blocked.pod.namespace.endswith("-system")
    intended = slipped or blocked.is_selected_by_pod or needs_device or is_add_on or target.kind == "DaemonSet"
    if known and known.category is TaintCategory.SYSTEM:
        only_choice = blocked.rejection.mask.all()
        risk = Risk.MEDIUM if intended or only_choice else Risk.HIGH
    elif known and known.tolerance is Tolerance.RESERVED:
        risk = Risk.LOW if intended else Risk.HIGH
    else:
        # An unknown taint that has nothing to do with the pod may be there to keep just such pods off for now.
        is_understood = slipped or known is not None or _is_named_alike(blocked, taint)
        risk = Risk.LOW if intended and is_understood else Risk.MEDIUM
    caution = ""
    if risk is not Risk.LOW:
        caution = f"Mind what those nodes are: {known.meaning}." if known else "Find out first why that taint is there."
    breadth = 0.5 if slipped else 0.9 if known and known.tolerance is Tolerance.SANE else 1
    return Edit(
        action=action,
        risk=risk,
        breadth=breadth,
        change_template=change_template,
        caution=caution,
        enters=None if intended else taint,
    )


def _is_named_alike(blocked: BlockerOnNodes, taint: Taint) -> bool:
    """Whether the taint echoes the pod's selector or namespace, as dedicated=payments does pool=payments."""
    required = blocked.spec.affinity.node_affinity.required
    wanted = [*equalities(blocked.spec.node_selector)]
    wanted += [each for term in (required.node_selector_terms if required else ()) for each in term.match_expressions]
    words = {blocked.pod.namespace, *(word for each in wanted for word in (each.key, *each.values))} - {"", "true"}
    return not words.isdisjoint((taint.key, taint.key.rpartition("/")[2], taint.value))


def _removal(blocked: BlockerOnNodes, taint: Taint) -> Edit:
    nodes, names = blocked.nodes_to_edit()
    return Edit(
        action=f"remove the taint {taint} from {names}",
        risk=Risk.MEDIUM if len(blocked.state.nodes) == 1 else Risk.HIGH,
        topic=f"remove {taint}",
        breadth=3,
        object_changes=tuple(ObjectChange(node.key, partial(untainted, taint)) for node in nodes),
    )


def _repair_edit(blocked: BlockerOnNodes, taint: Taint, known: KnownTaint) -> Edit:
    leaving, remedy = known.category is TaintCategory.DRAIN, agent_remedy(blocked, taint)
    if remedy is None and (age := _age_if_starting(blocked, taint, known)) is not None:
        joined = "the node joined" if blocked.nodes.sum() == 1 else "the first of them joined"
        remedy = f"wait for the start-up to end: {joined} {duration(age)} ago. If it takes long, {known.remedy}"
    return Edit(
        action=f"on {name_nodes(blocked.review, blocked.nodes)}, {remedy or known.remedy}",
        risk=Risk.MEDIUM if leaving else Risk.LOW,
        breadth=4,
        effect=partial(lifted, blocked.node.name, taint.key),
        by_hand=True,
        caution=f"Do not tolerate {taint.key}: {known.meaning}.",
    )


def _age_if_starting(blocked: BlockerOnNodes, taint: Taint, known: KnownTaint) -> Millis | None:
    """The age of the oldest of the nodes, if every new node has this taint for a while and all of them are that new."""
    if known.category is not TaintCategory.STARTUP and taint.key not in _HEALTH_TAINTS_OF_NEW_NODES:
        return None
    created = [blocked.state.nodes[row].created_at or 0 for row in rows(blocked.nodes)]
    age = blocked.review.context.moment - min(created)
    return max(age, 0) if age < _USUAL_START_UP else None
