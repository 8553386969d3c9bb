"""The summary's lines on what keeps the pod off the nodes that it was meant for, and one line on the other nodes."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from whypod.advice.explanation import Explanation, Verdict
from whypod.advice.findings import Finding
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes
from whypod.advice.fixes.remedies.selector_slips import nodes_meant_but_for_slips
from whypod.advice.node_sets import NodeSet
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.summary.headline import leading_answer
from whypod.advice.summary.phrases import SummaryLine, Weight, describe_taint, describe_unselected, name_selector
from whypod.advice.text.lines import Style
from whypod.advice.text.names import name_nodes
from whypod.advice.text.phrases import agree, counted, listed
from whypod.placement.claims import ClaimBlocker
from whypod.placement.devices.blockers import DeviceBlocker
from whypod.placement.filters import Blocker, Rejection, Rule
from whypod.placement.replica_fit import evaluate_first_unplaced
from whypod.placement.rules.inter_pod_affinity import AffinityDirection, PodAffinityBlocker
from whypod.placement.rules.taint_toleration import TaintBlocker
from whypod.placement.state.columns import Mask

_MOST_NODE_SETS, _MOST_BLOCKERS = 3, 3
_NUMBERS = ("One thing keeps", "Two things keep", "Three things keep")

_Remarks = list[tuple[BlockerOnNodes, list[Finding]]]


def cause_lines(explanation: Explanation) -> Iterator[SummaryLine]:
    review, node_sets = explanation.review, explanation.node_sets
    if not node_sets:
        if explanation.verdict not in (Verdict.REFUSED, Verdict.QUEUED) and not leading_answer(explanation):
            yield from _where_it_does_not_fit(review)
    elif broken := [each for each in node_sets[0].remarks if is_broken_claim(each[0].rejection, each[0].blocker)]:
        yield from _broken_claims(node_sets, broken)
    elif not review.evaluation.meant.any():
        yield from _nothing_meant(review, node_sets)
    else:
        if len(node_sets) == 1:
            yield from _one_node_set(review, node_sets[0])
        elif all(_holds_on_all(review, blocked) for blocked in node_sets[0].blockers):
            yield from _common_cause(review, node_sets[0])
        else:
            yield from _several_node_sets(review, node_sets)
        yield from _the_rest(review)


def is_broken_claim(rejection: Rejection, blocker: Blocker) -> bool:
    """Whether a claim of a volume or of devices keeps the pod off every node, whatever that is like."""
    return isinstance(blocker, ClaimBlocker) or (rejection.rule is Rule.DYNAMIC_RESOURCES and rejection.in_prefilter)


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))


def _detail(text: str, weight: Weight) -> SummaryLine:
    return SummaryLine(text, weight, Style.DETAIL)


def _distinct(node_set: NodeSet) -> _Remarks:
    """The node set's blockers and findings, with mutual anti-affinity by the same term listed only once."""
    blockers = [each.blocker for each in node_set.blockers]
    return [remark for remark in node_set.remarks if not mirrors_own_anti_affinity(remark[0].blocker, blockers)]


def mirrors_own_anti_affinity(blocker: Blocker, blockers: Sequence[Blocker]) -> bool:
    """Whether a blocker is other pods' anti-affinity, by a term that is among the blockers as the pod's own too."""
    if not isinstance(blocker, PodAffinityBlocker) or blocker.direction is not AffinityDirection.EXISTING_ANTI_AFFINITY:
        return False
    affinities = (each for each in blockers if isinstance(each, PodAffinityBlocker))
    return any(each.direction is AffinityDirection.ANTI_AFFINITY and each.term == blocker.term for each in affinities)


def _describe(blocked: BlockerOnNodes, said: set[str] | None = None) -> str:
    """Describe a blocker. A taint's meaning and age are left out if `said` shows that they were given before."""
    blocker = blocked.blocker
    if not isinstance(blocker, TaintBlocker):
        return blocker.message
    description = describe_taint(blocked, blocker)
    if said is None:
        return description
    told = description.removeprefix(f"taint {blocker.taint}") + blocker.taint.key
    is_repeated = told in said
    said.add(told)
    return f"taint {blocker.taint}" if is_repeated else description


def _details(remarks: _Remarks) -> Iterator[SummaryLine]:
    said: set[str] = set()
    for position, (blocked, notes) in enumerate(remarks[:_MOST_BLOCKERS]):
        more = len(remarks) - _MOST_BLOCKERS if position == _MOST_BLOCKERS - 1 else 0
        yield _detail(
            _describe(blocked) + (f" (and {counted(more, 'more thing')})" if more > 0 else ""), Weight.ESSENTIAL
        )
        yield from _notes(notes, said, Weight.IMPORTANT if position == 0 else Weight.USEFUL)


def _notes(notes: list[Finding], said: set[str], weight: Weight) -> Iterator[SummaryLine]:
    for note in notes:
        if note.message not in said:
            said.add(note.message)
            yield _detail(note.message, weight)


def _broken_claims(node_sets: list[NodeSet], broken: _Remarks) -> Iterator[SummaryLine]:
    others = [blocked for blocked in node_sets[0].blockers if not is_broken_claim(blocked.rejection, blocked.blocker)]
    what = "storage" if isinstance(broken[0][0].blocker, ClaimBlocker) else "resource claim"
    yield SummaryLine(f"Its {what} keeps it off every node:" if others else "No node is at fault:", Weight.ESSENTIAL)
    yield from _details(broken)
    yield from _besides(others)


def _nothing_meant(review: PodUnderReview, node_sets: list[NodeSet]) -> Iterator[SummaryLine]:
    """The lines for a pod whose selectors match no node. The nearest nodes show which one cannot be met."""
    corrected = nodes_meant_but_for_slips(review.evaluation)
    nearest = min(
        node_sets,
        key=lambda each: (
            sum(blocked.rejection.selects_nodes for blocked in each.blockers),
            not corrected[each.nodes].any(),
        ),
    )
    unmet = [(blocked, notes) for blocked, notes in nearest.remarks if blocked.rejection.selects_nodes]
    where = name_nodes(review, nearest.nodes)
    if all(blocked.rejection.mask.all() for blocked, _ in unmet):
        demands = listed(dict.fromkeys(name_selector(blocked.rejection, detailed=True) for blocked, _ in unmet))
        yield SummaryLine(f"No node matches {demands}:", Weight.ESSENTIAL)
        notes = [note for _, notes in unmet for note in notes]
        yield from _notes(notes, set(), Weight.IMPORTANT) if notes else _details(unmet)
    else:
        selectors = dict.fromkeys(
            name_selector(each, detailed=True) for each in review.evaluation.rejections if each.selects_nodes
        )
        demands = f"{listed(selectors)} together" if len(selectors) > 1 else f"all of {listed(selectors)}"
        are = agree(_count(nearest.nodes), "is", "are")
        yield SummaryLine(f"No node matches {demands}. Nearest {are} {where}:", Weight.ESSENTIAL)
        yield from _details(unmet)
    yield from _besides([blocked for blocked in nearest.blockers if not blocked.rejection.selects_nodes])


def _besides(others: list[BlockerOnNodes]) -> Iterator[SummaryLine]:
    if others:
        where = name_nodes(others[0].review, others[0].nodes)
        yield SummaryLine(
            f"Even with that mended, on {where}: {'; '.join(map(_describe, others[:2]))}.", Weight.IMPORTANT
        )


def _selector_names(review: PodUnderReview) -> str:
    """Name the parts of the pod that select the meant nodes. Empty when all nodes are meant."""
    return listed(dict.fromkeys(name_selector(each) for each in review.evaluation.rejections if each.selects_nodes))


def _things_keep(remarks: _Remarks) -> str:
    return _NUMBERS[len(remarks) - 1] if len(remarks) <= len(_NUMBERS) else f"{len(remarks)} things keep"


def _holds_on_all(review: PodUnderReview, blocked: BlockerOnNodes) -> bool:
    blocker = blocked.blocker
    mask = review.state.nodes.tainted([blocker.taint]) if isinstance(blocker, TaintBlocker) else blocked.rejection.mask
    return bool(mask[review.evaluation.meant].all())


def _common_cause(review: PodUnderReview, nearest: NodeSet) -> Iterator[SummaryLine]:
    """The lines for blockers that hold on all meant nodes, which a few full or tainted nodes must not bury."""
    meant, selectors, remarks = review.evaluation.meant, _selector_names(review), _distinct(nearest)
    if selectors:
        opening = f"{name_nodes(review, meant)} match {selectors}. {_things_keep(remarks)} it off all of them:"
    else:
        opening = f"{_things_keep(remarks)} it off every node:"
    yield SummaryLine(opening, Weight.ESSENTIAL)
    yield from _details(remarks)
    common = [blocked.rejection for blocked in nearest.blockers]
    others = _commonest(review, meant & ~nearest.nodes, besides=common)
    yield SummaryLine(
        f"On {name_nodes(review, nearest.nodes)} that is all. The others also have: {others}.", Weight.USEFUL
    )


def _one_node_set(review: PodUnderReview, node_set: NodeSet) -> Iterator[SummaryLine]:
    remarks, count, names = _distinct(node_set), _count(node_set.nodes), name_nodes(review, node_set.nodes)
    things = _things_keep(remarks)
    has_room = all(blocked.rejection.rule is not Rule.NODE_RESOURCES_FIT for blocked, _ in remarks)
    if review.pod.pinned_node and review.workload_key.kind == "DaemonSet":
        opening = f"It is the DaemonSet's pod for {names}, so only that node matters. {things} it off:"
    elif selectors := _selector_names(review):
        room = f" and {agree(count, 'has', 'have')} room" if has_room else ""
        them = agree(count, "that node", "them")
        opening = f"{names} {agree(count, 'matches', 'match')} {selectors}{room}. {things} it off {them}:"
    else:
        opening = f"{things} it off {'all ' if count > 3 else ''}{names}:"
    yield SummaryLine(opening, Weight.ESSENTIAL)
    yield from _details(remarks)


def _several_node_sets(review: PodUnderReview, node_sets: list[NodeSet]) -> Iterator[SummaryLine]:
    meant, selectors = review.evaluation.meant, _selector_names(review)
    matching = f"{name_nodes(review, meant)} match {selectors}. " if selectors else ""
    yield SummaryLine(f"{matching}What keeps it off them:", Weight.ESSENTIAL)
    said: set[str] = set()
    for position, node_set in enumerate(node_sets[:_MOST_NODE_SETS]):
        remarks = _distinct(node_set)
        causes = "; ".join(_describe(blocked, said) for blocked, _ in remarks[:_MOST_BLOCKERS])
        causes += f"; and {len(remarks) - _MOST_BLOCKERS} more" if len(remarks) > _MOST_BLOCKERS else ""
        yield _detail(
            f"{name_nodes(review, node_set.nodes)}: {causes}", Weight.IMPORTANT if position else Weight.ESSENTIAL
        )
        notes = [note for _, notes in remarks for note in notes]
        yield from _notes(notes[:1], said, Weight.USEFUL if position else Weight.IMPORTANT)
        yield from _notes(notes[1:], said, Weight.EXTRA)
    if rest := node_sets[_MOST_NODE_SETS:]:
        nodes = np.logical_or.reduce([node_set.nodes for node_set in rest])
        yield _detail(f"{name_nodes(review, nodes)}: {_commonest(review, nodes)}", Weight.IMPORTANT)


def _commonest(review: PodUnderReview, nodes: Mask, besides: Collection[Rejection] = ()) -> str:
    candidates = (each for each in review.evaluation.rejections if not each.is_duplicate and each not in besides)
    rejections = [(rejection, count) for rejection in candidates if (count := _count(rejection.mask & nodes))]
    rejections.sort(key=lambda each: -each[1])
    if rejections and rejections[0][0].selects_nodes and rejections[0][1] == _count(nodes):
        # What else is wrong with nodes that it does not want is of no interest.
        del rejections[1:]
    total = _count(nodes)
    first = [f"{_label(each, nodes)}{f' on {count:,}' if count < total else ''}" for each, count in rejections[:3]]
    return listed([*first, *rejections[3:]], 3)


def _label(rejection: Rejection, nodes: Mask) -> str:
    if rejection.rule is Rule.NODE_RESOURCES_FIT:
        return "no free pod slot" if rejection.cause == "pods" else f"too little {rejection.cause}"
    if rejection.selects_nodes:
        return f"no match for {name_selector(rejection)}"
    blocker = rejection.evidence(rejection.mask & nodes)
    if isinstance(blocker, TaintBlocker):
        return f"taint {rejection.cause if blocker.variants else blocker.taint}"
    if isinstance(blocker, DeviceBlocker):
        return f"too few devices for {blocker.claim} ({blocker.step.value})"
    return blocker.message


def _the_rest(review: PodUnderReview) -> Iterator[SummaryLine]:
    others = ~review.evaluation.meant
    if not (count := _count(others)) or (review.pod.pinned_node and review.workload_key.kind == "DaemonSet"):
        return
    who = name_nodes(review, others) if count <= 3 else f"The other {count:,} nodes"
    selectors = [each for each in review.evaluation.rejections if each.selects_nodes]
    covering = [each for each in selectors if each.mask[others].all()]
    phrases = dict.fromkeys(describe_unselected(each, count) for each in covering[:1] or selectors)
    reasons = listed(phrases, conjunction="or")
    yield SummaryLine(f"{who} {reasons}.", Weight.IMPORTANT)


def _where_it_does_not_fit(review: PodUnderReview) -> Iterator[SummaryLine]:
    """The lines on the blocked nodes, for a pod that fits on others."""
    if review.pod.node_name:
        return
    yield from _what_stops_the_rest(review)
    blocked = ~review.evaluation.feasible
    if blocked.any():
        yield SummaryLine(
            f"It is kept off {name_nodes(review, blocked)}: {_commonest(review, blocked)}.", Weight.USEFUL
        )


def _what_stops_the_rest(review: PodUnderReview) -> Iterator[SummaryLine]:
    """The line on what blocks the remaining replicas, for a manifest of which only some fit."""
    if review.from_manifest is None or review.workload is None or review.workload_key.kind == "DaemonSet":
        return
    fit = review.replica_fit
    if fit.is_exact and 0 < fit.fitting < fit.wanted:
        left_over = evaluate_first_unplaced(review.state, review.pod, review.workload, fit)
        usable = review.evaluation.feasible
        rejections = (each for each in left_over.rejections if not each.is_duplicate and (each.mask & usable).any())
        reasons = "; ".join(rejection.evidence(rejection.mask & usable).message for rejection in rejections)
        yield SummaryLine(f"Replica {fit.fitting + 1:,} fits on none of them: {reasons}.", Weight.ESSENTIAL)
