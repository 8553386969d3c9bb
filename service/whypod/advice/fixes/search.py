"""The search for fixes.

For the most promising node sets, it combines one edit for each blocker into a plan, tries the cheapest plans on an
overlay, adds edits for blockers that then appear, and drops those that prove needless.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, takewhile

import msgspec

from whypod.advice.fixes import remedies
from whypod.advice.fixes.attempt import FixAttempt
from whypod.advice.fixes.edit import ADD_NODE, Edit, Risk
from whypod.advice.fixes.fix import Fix
from whypod.advice.fixes.kept_search import kept_search
from whypod.advice.fixes.refusals import refusal_fixes
from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes, blockers_on, node_sets
from whypod.advice.fixes.remedies.scheduler import unanswered_name_edits
from whypod.advice.fixes.target import PatchTarget, is_outdated
from whypod.advice.fixes.undo import undoing_edits
from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.refusals import refusal
from whypod.advice.root_cause import CausingChange, WaitOrigin
from whypod.advice.text.phrases import agree, listed
from whypod.kube.pods import Pod, split_spec
from whypod.kube.queues import KUEUE_GATES
from whypod.kube.replicas import next_replica
from whypod.kube.taints import Taint
from whypod.placement.filters import first_row
from whypod.placement.state.columns import Mask

_MOST_FIXES = 5
_MOST_NODE_SETS = 12
_MOST_PLANS_TRIED = 12
# The limit while no fix of patches alone has been found. A pod with hundreds of volumes has a plan for each.
_MOST_PLANS_TRIED_FOR_A_PATCH = 48
_MOST_EDITS = 16

_Plan = tuple[tuple[Edit, ...], Mask]
_Outcomes = dict[tuple[Edit, ...], FixAttempt | None]


def find_fixes(review: PodUnderReview, origin: WaitOrigin | None = None) -> list[Fix]:
    """The fixes for a pod, safest first. Empty for a pod that has a node, or that nothing holds back.

    `origin` has the recorded changes that began its wait, if they are known.
    """
    if review.pod.node_name:
        return []
    target = PatchTarget.of(review)
    start = FixAttempt(review, target)
    if review.hypothetical and (refused := refusal(review)):
        return refusal_fixes(start, refused)
    fixes = [Fix(start.with_edits(edit), was_tried=edit.change_template is not None) for edit in _gate_edits(start)]
    if renaming := list(_with_another_scheduler(start)):
        return _best([*fixes, *renaming])
    if review.evaluation.feasible_count:
        return fixes
    fixes = [fix for fix in fixes if not fix.was_tried]
    has_old_template = not review.hypothetical and is_outdated(review.state, target, review.pod)
    if has_old_template and (fresh := _from_template(review, target)):
        start = FixAttempt(fresh, target, is_outdated=True)
        if fresh.evaluation.feasible_count:
            return [Fix(start.with_edits(_replace_outdated(start)))]
    fixes += _undoing(start, origin.changes) if origin and origin.changes else ()
    fixes += kept_search(review, start, _search)
    fixes += _with_new_capacity(start)
    return _best(fixes)


def _undoing(start: FixAttempt, changes: Sequence[CausingChange]) -> Iterator[Fix]:
    """The fix that takes back as much of these changes as the pod needs, if that can be done."""
    attempt = start.with_edits(*(edit for change in changes for edit in undoing_edits(start, change)))
    if attempt.edits and attempt.succeeds:
        # What a new node will be like is not known for sure, so no count is promised for it.
        smallest = _minimized(attempt)
        yield Fix(smallest, was_tried=not any(edit.by_hand for edit in smallest.edits))


def _with_new_capacity(start: FixAttempt) -> Iterator[Fix]:
    """Advice to supply what is missing, with edits for whatever would block the pod after that, or else not at all."""
    for edit in remedies.capacity_edits(start):
        attempt: FixAttempt | None = start.with_edits(edit)
        if edit.effect:
            attempt = _completed(start.with_edits(edit), start.state.nodes.everywhere(), by_hand_too=True)
        if attempt and edit in (attempt := _minimized(attempt)).edits:
            yield Fix(attempt, was_tried=False)


def _with_another_scheduler(start: FixAttempt) -> Iterator[Fix]:
    """The fixes for a scheduler name that nothing answers for, with what else the pod needs under the new name."""
    for edit in unanswered_name_edits(start.review):
        attempt, nodes = start.with_edits(edit), start.state.nodes
        can_be_tried = not edit.by_hand and len(nodes) > 0
        completed = _completed(attempt, nodes.everywhere(), by_hand_too=False) if can_be_tried else None
        yield Fix(completed or attempt, was_tried=completed is not None)


def _search(start: FixAttempt) -> list[Fix]:
    """Try plans for the node sets. One with all the blockers of another and more is tried only as a fallback."""
    promising = node_sets(start.evaluation)[:_MOST_NODE_SETS]
    untolerated = set(start.state.nodes.untolerated(start.evaluation.filter_input.spec.tolerations))
    causes = [_causes(start, node_set, untolerated) for node_set in promising]
    is_worse = [any(other < own for other in causes) for own in causes]
    simplest = (node_set for node_set, worse in zip(promising, is_worse, strict=True) if not worse)
    plans = [*_with_corrected_selectors(start), *(plan for node_set in simplest for plan in _plans(start, node_set))]
    outcomes: _Outcomes = {}
    fixes = list(_tried(start, plans, outcomes))
    if not any(is_worse) or any(map(_is_good, fixes)):
        return fixes
    plans += (plan for node_set in compress(promising, is_worse) for plan in _plans(start, node_set))
    return list(_tried(start, plans, outcomes))


def _causes(start: FixAttempt, node_set: Mask, untolerated: set[Taint]) -> set[object]:
    """What blocks a node set, with the taints themselves, since one value may be easier to tolerate than another."""
    row = first_row(node_set)
    rejections = [rejection for rejection in start.evaluation.rejections if rejection.mask[row]]
    return {*rejections, *untolerated.intersection(start.state.nodes[row].taints)}


def _is_good(fix: Fix) -> bool:
    return fix.is_all_patches and fix.risk < Risk.HIGH


def _tried(start: FixAttempt, plans: list[_Plan], outcomes: _Outcomes) -> Iterator[Fix]:
    found: list[set[tuple[str, bool]]] = []
    seen: set[frozenset[str]] = set()
    has_patch = has_safe_fix = False
    for edits, nodes in sorted(plans, key=lambda plan: sum(edit.cost for edit in plan[0])):
        actions = _actions(edits)
        by_hand = any(edit.by_hand for edit in edits)
        enough = len(seen) >= _MOST_PLANS_TRIED or len(found) >= _MOST_FIXES
        if (has_patch and enough) or len(seen) >= _MOST_PLANS_TRIED_FOR_A_PATCH:
            return
        # Past the budget, only the first fix that is all patches is still looked for.
        if (enough and by_hand) or actions in seen:
            continue
        if has_safe_fix and any(edit.risk is Risk.HIGH for edit in edits):
            continue
        # A plan that does what a cheaper fix does, if only on another node or to another degree, would not be offered.
        if any(map(_approaches(edits).issuperset, found)):
            continue
        seen.add(actions)
        if edits not in outcomes:
            completed = _completed(start.with_edits(*edits), nodes, by_hand_too=by_hand)
            smallest = completed and _minimized(completed)
            outcomes[edits] = None if smallest and (smallest.strands_moved_pods or _is_split(smallest)) else smallest
        if (attempt := outcomes[edits]) and _approaches(attempt.edits) not in found:
            found.append(_approaches(attempt.edits))
            fix = Fix(attempt)
            has_patch = has_patch or fix.is_all_patches
            has_safe_fix = has_safe_fix or (fix.verified and fix.risk is Risk.LOW)
            yield fix


def _is_split(attempt: FixAttempt) -> bool:
    """Whether it both adds a node and changes a present one, which leaves no single node that fits."""
    changes = (change for edit in attempt.edits if edit.topic != ADD_NODE for change in edit.object_changes)
    return any(edit.topic == ADD_NODE for edit in attempt.edits) and any(each.key.kind == "Node" for each in changes)


def _approaches(edits: Sequence[Edit]) -> set[tuple[str, bool]]:
    return {(edit.topic or edit.action, edit.by_hand) for edit in edits}


def _actions(edits: Sequence[Edit]) -> frozenset[str]:
    return frozenset(edit.action for edit in edits)


def _options(blocked: BlockerOnNodes) -> list[Edit]:
    return sorted((_as_applicable(blocked.attempt, edit) for edit in remedies.edits(blocked)), key=lambda e: e.cost)


def _as_applicable(attempt: FixAttempt, edit: Edit) -> Edit:
    """Mark an edit as manual if it changes something that the template does not have."""
    if edit.change_template is None or edit.change_template(attempt.template) != attempt.template:
        return edit
    caution = "That is not in its template: admission or a controller adds it, or it is from an earlier template."
    return replace(edit, by_hand=True, caution=caution, breadth=edit.breadth + 5)


def _with_corrected_selectors(start: FixAttempt) -> Iterator[_Plan]:
    """A plan that corrects a misspelt selector, for the nodes that are meant once it is corrected."""
    evaluation = start.evaluation
    if evaluation.meant.any() or not evaluation.groups:
        return
    options = (_options(each) for each in blockers_on(start, evaluation.groups[0].mask) if each.rejection.selects_nodes)
    edits = tuple(each[0] for each in options if each and each[0].risk is Risk.LOW and not each[0].by_hand)
    if edits and (meant := start.with_edits(*edits).evaluation.meant).any():
        yield edits, meant


def _plans(start: FixAttempt, nodes: Mask) -> Iterator[_Plan]:
    """The cheapest edit for every blocker, then each other edit in turn. This is repeated with patches only."""
    found = blockers_on(start, nodes)
    if len(found) > _MOST_EDITS:
        return
    options = list(takewhile(bool, map(_options, found)))
    if len(options) < len(found):
        return
    patches = [[edit for edit in each if not edit.by_hand] for each in options]
    for choices in [options] if patches == options else [options, patches]:
        if not all(choices):
            continue
        cheapest = [each[0] for each in choices]
        for position, each in enumerate(choices):
            for edit in each[1:] if position else each:
                edits = [*cheapest[:position], edit, *cheapest[position + 1 :]]
                yield tuple({edit.action: edit for edit in edits}.values()), nodes


def _completed(attempt: FixAttempt, nodes: Mask, *, by_hand_too: bool) -> FixAttempt | None:
    """Add edits until one of the nodes fits, since an edit can uncover another blocker. None if that fails."""
    while len(attempt.edits) <= _MOST_EDITS and not attempt.evaluation.feasible_count:
        nodes = node_sets(attempt.evaluation, nodes)[0]
        tried = _actions(attempt.edits)
        options = _options(blockers_on(attempt, nodes)[0])
        fresh = (edit for edit in options if edit.action not in tried and (by_hand_too or not edit.by_hand))
        if (edit := next(fresh, None)) is None:
            return None
        attempt = attempt.with_edits(*attempt.edits, edit)
    return attempt if attempt.succeeds else None


def _minimized(attempt: FixAttempt) -> FixAttempt:
    for edit in sorted(attempt.edits, key=lambda edit: -edit.cost):
        rest = [other for other in attempt.edits if other is not edit]
        if rest and (smaller := attempt.with_edits(*rest)).succeeds:
            # An edit that was needed beside this one may be needless now.
            return _minimized(smaller)
    return attempt


def _topics(fix: Fix) -> set[str]:
    return {edit.topic or edit.action for edit in fix.attempt.edits}


def _rank(fix: Fix) -> tuple[Risk, bool, bool, float]:
    """Order by risk, then by whether the workload or other pods pay for the fix, then by how much it changes.

    Of the fixes for which somebody pays, those that restore or add capacity and leave the workload whole come first.
    """
    edits = fix.attempt.edits
    weakens = any(edit.weakens for edit in edits)
    has_a_price = weakens or any(each.is_disruptive for each in fix.side_effects)
    adds_capacity = not weakens and any(edit.topic == ADD_NODE or edit.restores for edit in edits)
    size = sum(edit.cost for edit in edits) + len(fix.side_effects) + (not fix.is_all_patches)
    return fix.risk, has_a_price, has_a_price and not adds_capacity, size


def _best(fixes: list[Fix]) -> list[Fix]:
    """The safest few fixes, with one that is all patches among them if there is any."""
    ranked = sorted(fixes, key=_rank)
    best: list[Fix] = []
    for fix in ranked:
        # A fix that repeats a part of a better one is mostly noise.
        if len(best) < _MOST_FIXES and all(_topics(fix).isdisjoint(_topics(better)) for better in best):
            best.append(fix)
    patched = next((fix for fix in ranked if fix.is_all_patches), None)
    return best if patched is None or patched in best else [*best[: _MOST_FIXES - 1], patched]


def _from_template(review: PodUnderReview, target: PatchTarget) -> PodUnderReview | None:
    """Review the pod that the workload's present template would put in this one's place."""
    if target.workload is None:
        return None
    others = {pod.name for pod in review.state.pods_of(target.key)} - {review.pod.name}
    fresh = PodUnderReview.of_replica(
        review.state, review.context, target.key, next_replica(target.workload, target.template.spec, others)
    )
    if fresh.refusal:
        return None
    spec, pinned_node = split_spec(fresh.pod.spec, fresh.pod.name)

    def renewed(pod: Pod) -> Pod:
        pin = pod.pinned_node if target.kind == "DaemonSet" else pinned_node
        return msgspec.structs.replace(pod, spec=spec, labels=fresh.pod.labels, pinned_node=pin)

    return replace(review, state=fresh.state.changed(map(renewed, review.waiting_replicas)), pod=renewed(review.pod))


def _replace_outdated(attempt: FixAttempt) -> Edit:
    target, count = attempt.target, len(attempt.review.waiting_replicas)
    what = "let the rollout go on" if target.replaces_stuck_pods else f"delete the stuck {agree(count, 'pod', 'pods')}"
    why = f"{agree(count, 'the pod is', 'they are')} from an earlier template, and the {target.kind}'s present one fits"
    return Edit(action=f"{what}: {why}", risk=Risk.LOW, by_hand=target.replaces_stuck_pods)


def _gate_edits(attempt: FixAttempt) -> Iterator[Edit]:
    if gates := listed(gate.name for gate in attempt.pod.spec.scheduling_gates):
        action = f"see why the controller behind {gates} has not lifted the gate"
        yield Edit(action=action, risk=Risk.LOW, by_hand=True)
        own = {gate.name for gate in attempt.template.spec.scheduling_gates}
        # Removing a queue's gate would only jump the queue.
        if own and own.isdisjoint(KUEUE_GATES):
            yield Edit(
                action=f"remove the gate {gates}",
                risk=Risk.HIGH,
                change_template=lambda template: template.with_spec(scheduling_gates=()),
                weakens=True,
                caution="That skips whatever the gate is for, such as a queue or a quota.",
            )
