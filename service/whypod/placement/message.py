"""Predicts the FailedScheduling message, as the cluster's release of kube-scheduler would write it."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from whypod.kube import releases
from whypod.kube.cluster import Release
from whypod.placement import absent_nodes, reasons
from whypod.placement.devices.table import devices_on_nodes
from whypod.placement.evaluation import Evaluation
from whypod.placement.filters import Rejection, Rule
from whypod.placement.plugins import prefilter_order
from whypod.placement.state.columns import Mask, rows

# Before they were reordered, these rules ran first.
_OLD_ORDER = (
    Rule.NODE_UNSCHEDULABLE,
    Rule.NODE_RESOURCES_FIT,
    Rule.NODE_NAME,
    Rule.NODE_PORTS,
    Rule.NODE_AFFINITY,
    Rule.VOLUME_RESTRICTIONS,
)


def predicted_message(evaluation: Evaluation) -> str | None:
    """Return the message up to the end of its reasons, or None if a node fits or the scheduler never sees the pod."""
    filter_input = evaluation.filter_input
    node_count, release = len(filter_input.nodes), filter_input.release
    if evaluation.feasible_count or filter_input.spec.node_name:
        return None
    if any(each.reason == reasons.NEVER_TRIED for each in evaluation.rejections):
        return None
    if not node_count:
        return reasons.NO_NODES
    opening = f"0/{node_count} nodes are available:"
    if reason := _prefilter_reason(evaluation):
        errors = (each for each in evaluation.rejections if each.ends_attempt or each.cause == absent_nodes.CAUSE)
        if any(each.reason == reason for each in errors):
            return reason
        if release not in releases.FILTERS_REORDERED:
            plugin = f'running "VolumeBinding" filter plugin for pod "{filter_input.pod.name}"'
            return f"{plugin}: {reason}" if reason == reasons.CLAIM_UNBOUND else reason
        count = "" if release in releases.PREFILTER_REASON_UNCOUNTED else f"{node_count} "
        return f"{opening} {count}{reason}."

    counts: Counter[str] = Counter()
    for rejection, mask in reported(evaluation):
        counts.update(_worded(evaluation, rejection, mask))
    if release in releases.NARROWED_NODES_COUNTED:
        narrowed_out = reasons.NARROWED_OUT.format(plugins=_narrowing_plugins(evaluation))
        counts[narrowed_out] = int((~considered(evaluation)).sum())
    entries = sorted(f"{count} {reason}" for reason, count in counts.items() if count)
    return f"{opening} {', '.join(entries)}." if entries else opening


def considered(evaluation: Evaluation) -> Mask:
    """Return the nodes on which the scheduler runs its filters."""
    nodes = evaluation.filter_input.nodes
    mask = nodes.nowhere() if _prefilter_reason(evaluation) else nodes.everywhere()
    for narrowing in evaluation.narrowings:
        # It tries the nominated node first, whatever the narrowing.
        mask &= nodes.named([*narrowing.names, evaluation.filter_input.pod.nominated_node])
    return mask


def reported(evaluation: Evaluation) -> Iterator[tuple[Rejection, Mask]]:
    """Yield each rejection with the nodes for which the scheduler reports it. A node's first failure hides the rest."""
    undecided, release, ordered = considered(evaluation), evaluation.filter_input.release, list(evaluation.rejections)
    if release not in releases.FILTERS_REORDERED:
        ordered.sort(
            key=lambda rejection: _OLD_ORDER.index(rejection.rule) if rejection.rule in _OLD_ORDER else len(_OLD_ORDER)
        )
    counts_all = (
        release in releases.ALL_FAILED_RULES_COUNTED and release not in releases.FIRST_FAILED_RULE_COUNTED_AGAIN
    )
    for _, of_rule in groupby(ordered, lambda rejection: rejection.rule):
        rejections = list(of_rule)
        # A plugin stops at its first rejection, except for those that look at several things side by side.
        remaining: dict[str, Mask] = {}
        for rejection in rejections:
            candidates = remaining.setdefault(rejection.message_group, undecided)
            yield rejection, candidates & rejection.mask
            remaining[rejection.message_group] = candidates & ~rejection.mask
        if not counts_all:
            undecided = undecided & ~evaluation.blocked_by(rejections)


def _prefilter_reason(evaluation: Evaluation) -> str | None:
    """Return the reason for which the scheduler gives up before it looks at any node, if it does."""
    if refusals := [rejection for rejection in evaluation.rejections if rejection.in_prefilter]:
        position = {rule: index for index, rule in enumerate(prefilter_order(evaluation.filter_input.profile))}
        # It looks up the nodes that the pod is narrowed to only once every plugin has passed.
        of_plugins = [each for each in refusals if each.cause != absent_nodes.CAUSE]
        return min(of_plugins or refusals, key=lambda rejection: position.get(rejection.rule, len(position))).reason
    narrowings = evaluation.narrowings
    if not narrowings or frozenset.intersection(*(each.names for each in narrowings)):
        return None
    plugins = _narrowing_plugins(evaluation)
    if " " in plugins:
        return reasons.NARROWED_APART.format(plugins=plugins)
    return reasons.NARROWED_TO_NONE.format(plugin=plugins)


def _narrowing_plugins(evaluation: Evaluation) -> str:
    return " ".join(sorted({narrowing.rule.value for narrowing in evaluation.narrowings}))


def _phrases(rejection: Rejection, release: Release) -> list[str]:
    """Return the reasons under which a release counts a rejected node."""
    if rejection.rule is Rule.NODE_AFFINITY and release not in releases.AFFINITY_REWORDED:
        return [
            reasons.NODE_AFFINITY_OLD if release in releases.NODE_SELECTOR_CALLED_AFFINITY else reasons.NODE_SELECTOR
        ]
    if rejection.rule is Rule.INTER_POD_AFFINITY and release not in releases.POD_AFFINITY_COUNTED_ONCE:
        general = (
            reasons.ANY_POD_AFFINITY_OLDER
            if release not in releases.AFFINITY_REWORDED
            else reasons.ANY_POD_AFFINITY_OLD
        )
        return [general, rejection.reason]
    return [rejection.reason]


def _worded(evaluation: Evaluation, rejection: Rejection, mask: Mask) -> Counter[str]:
    """Count the masked nodes under each reason. Some releases tell nodes apart that share a rejection."""
    filter_input = evaluation.filter_input
    if rejection.reason == reasons.NO_DEVICES and filter_input.release in releases.DEVICE_POOLS_CHECKED_WHOLE:
        invalid = int((mask & devices_on_nodes(filter_input.state).with_invalid_pool).sum())
        return Counter({reasons.INVALID_POOLS: invalid, reasons.NO_DEVICES: int(mask.sum()) - invalid})
    if rejection.reason == reasons.FEATURES and filter_input.release not in releases.FEATURES_HIDDEN:
        lacks = [each for each in evaluation.rejections if each.reason == reasons.FEATURES]
        # The scheduler lists several in a random order.
        names = (", ".join(each.cause for each in lacks if each.mask[row]) for row in rows(mask))
        return Counter(reasons.FEATURES_NAMED.format(features=each) for each in names)
    if rejection.rule is not Rule.TAINT_TOLERATION or filter_input.release in releases.TAINTS_HIDDEN:
        return Counter(dict.fromkeys(_phrases(rejection, filter_input.release), int(np.count_nonzero(mask))))
    wording = reasons.TAINT_NAMED if filter_input.release in releases.TAINTS_REWORDED else reasons.TAINT_NAMED_OLD
    counts: Counter[str] = Counter()
    tolerated = filter_input.nodes.tolerated(filter_input.spec.tolerations)
    for taints, count in filter_input.nodes.taint_lists.counts(mask).items():
        first = next(taint for taint in taints if taint.is_hard and taint not in tolerated)
        counts[wording.format(key=first.key, value=first.value)] += count
    return counts
