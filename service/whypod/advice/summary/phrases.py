"""The parts of a summary: its weighted lines, and the phrases that describe blockers in them."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

from whypod.advice.fixes.remedies.blocker_on_nodes import BlockerOnNodes
from whypod.advice.taint_catalogue import TRANSIENT_CATEGORIES
from whypod.advice.text.actors import by_whom
from whypod.advice.text.lines import Style
from whypod.advice.text.phrases import agree, clock_time, duration, listed
from whypod.core.time import MINUTE, SECOND
from whypod.placement.devices.blockers import DeviceBlocker, DeviceClaimBlocker
from whypod.placement.filters import Rejection
from whypod.placement.rules.inter_pod_affinity import PodAffinityBlocker
from whypod.placement.rules.node_affinity import NodeAffinityBlocker
from whypod.placement.rules.node_name import NodeNameBlocker
from whypod.placement.rules.taint_toleration import TaintBlocker
from whypod.placement.rules.volume_binding import BindingProblem, VolumeBindingBlocker
from whypod.placement.rules.volume_zone import VolumeZoneBlocker

# A change that is known only to within more than this is reported with both its bounds.
_CLOSE_ENOUGH = 5 * MINUTE


class Weight(IntEnum):
    VITAL = -1
    """The headline and the fix, which stay even when there are too many essentials."""
    ESSENTIAL = 0
    IMPORTANT = 1
    USEFUL = 2
    EXTRA = 3


@dataclass(frozen=True, eq=False, slots=True)
class SummaryLine:
    """A candidate line for the summary. Its weight decides whether it stays when there are too many."""

    text: str
    weight: Weight
    style: Style = Style.LINE
    is_whole: bool = False
    """Whether the line is never cut short, however long it is."""


def name_selector(rejection: Rejection, *, detailed: bool = False) -> str:
    """Name the part of the pod that selects nodes, worded to follow "matches"."""
    match blocker := rejection.evidence(rejection.mask):
        case NodeAffinityBlocker():
            source = "its nodeSelector" if blocker.from_node_selector else "its node affinity"
            source = f"scheduler profile {blocker.profile}'s added affinity" if blocker.profile else source
            demands = " or ".join(dict.fromkeys(str(mismatch.requirement) for mismatch in blocker.mismatches))
            return f"{source} {demands}".strip() if detailed else source
        case NodeNameBlocker():
            return f"its nodeName {blocker.requested_node_name}" if detailed else "its nodeName"
        case VolumeBindingBlocker(problem=BindingProblem.NO_FREE_VOLUME):
            return f"the location of the free volume {listed((each.name for each in blocker.candidates), 2, 'or')}"
        case VolumeBindingBlocker() | VolumeZoneBlocker():
            return f"the location of claim {blocker.claim.name}"
        case PodAffinityBlocker():
            return "its pod affinity"
        case DeviceBlocker(is_met_elsewhere=True):
            return f"its device selector {blocker.demands}" if detailed else "its device selector"
        case DeviceBlocker():
            return f"its device class {blocker.candidates.device_class.name}" if detailed else "its device class"
        case DeviceClaimBlocker():
            return f"the location of {blocker.claim}"
    return blocker.message


def describe_unselected(rejection: Rejection, count: int) -> str:
    """Say why nodes were not selected, worded to follow their names."""
    do_not, are = agree(count, "does not", "do not"), agree(count, "is", "are")
    match blocker := rejection.evidence(rejection.mask):
        case NodeAffinityBlocker(mismatches=[mismatch]) if not mismatch.is_by_name:
            requirement = mismatch.requirement
            added = blocker.profile and f", which scheduler profile {blocker.profile} requires"
            is_plain = requirement.operator == "In" and len(requirement.values) == 1
            return f"{do_not} {'have the label' if is_plain else 'meet'} {requirement}{added}"
        case VolumeBindingBlocker(problem=BindingProblem.VOLUME_ELSEWHERE, claim=claim) if (
            claim.volume and claim.volume.node_affinity
        ):
            return f"cannot reach volume {claim.volume.name}, which is tied to {claim.volume.node_affinity}"
        case VolumeBindingBlocker(problem=BindingProblem.NO_FREE_VOLUME, claim=claim):
            has = agree(count, "has", "have")
            return f"{has} no free volume for claim {claim.name}, and StorageClass {claim.class_name} provisions none"
        case DeviceBlocker(is_met_elsewhere=True):
            return f"{agree(count, 'has', 'have')} no device with {blocker.demands}"
        case DeviceBlocker():
            return f"{agree(count, 'has', 'have')} no device of class {blocker.candidates.device_class.name}"
        case DeviceClaimBlocker():
            return f"cannot reach the devices of {blocker.claim}"
        case VolumeZoneBlocker():
            return f"{are} outside {' or '.join(blocker.allowed)}, where volume {blocker.claim.volume_name} is"
        case PodAffinityBlocker(term=term):
            return f"{are} not in the same {term.topology_key} as a pod with {term.label_selector}"
    return f"{do_not} match {name_selector(rejection)}"


def describe_taint(blocked: BlockerOnNodes, blocker: TaintBlocker) -> str:
    """Describe a taint, what it is for, and when it was added."""
    taint = blocker.taint
    known = blocked.review.context.taints.find(taint)
    name = f"{taint.key}:{taint.effect} (with several values)" if blocker.variants else str(taint)
    if known:
        is_kept_on = known.set_by and known.category not in TRANSIENT_CATEGORIES
        name += f" ({known.meaning}{f'; {known.set_by} keeps it there' if is_kept_on else ''})"
    return f"taint {name}{_when_added(blocked, blocker)}"


def _when_added(blocked: BlockerOnNodes, blocker: TaintBlocker) -> str:
    review, row_of = blocked.review, blocked.state.nodes.row_of
    additions = [
        each
        for each in review.context.history.taint_additions(blocker.taint)
        if each.node_name in row_of and blocked.nodes[row_of[each.node_name]]
    ]
    if not additions:
        return ""
    # The last one is what closed the last of these nodes.
    last, now = max(additions, key=lambda each: each.at), review.context.moment
    if last.at - last.not_before > _CLOSE_ENOUGH or review.context.history.follows_gap(last.at):
        absent, seen = clock_time(last.not_before, now), clock_time(last.at, now)
        if absent.startswith("on ") and not seen.startswith("on "):
            # After a date, a bare time of day would read as being of that date.
            seen = clock_time(last.at, seen_from=0)
        return f", absent {absent} and first seen {seen}"
    managers = Counter(each.manager for each in additions)
    manager = f" with {last.manager}" if last.manager and len(managers) == 1 else ""
    text = f", added {clock_time(last.at, now)}{by_whom([each.actor for each in additions])}{manager}"
    began = review.waiting_replicas[0].created_at if review.waiting_replicas else None
    # A pod's creation time is in whole seconds, so a smaller difference tells nothing.
    if began is None or abs(began - last.at) < 2 * SECOND:
        return text
    return f"{text}, {duration(abs(began - last.at))} {'before' if last.at < began else 'after'} the wait began"
