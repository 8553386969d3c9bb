"""Finds what began a wait: the recorded change that, once undone on an overlay, lets the pod fit."""

from collections.abc import Sequence
from dataclasses import dataclass

from whypod.advice.pod_under_review import PodUnderReview
from whypod.advice.root_cause.changes import CausingChange, candidate_changes
from whypod.advice.root_cause.devices import device_changes
from whypod.advice.text.phrases import agree, clock_time, counted, listed
from whypod.core.time import MINUTE, SECOND, Millis
from whypod.placement.evaluation import evaluate

_MOST_CANDIDATES = 12
# A pod's creation time is in whole seconds, and a change is seen a little after it is made.
_SIMULTANEOUS = 2 * SECOND
# Between imports or across a gap, the moment at which a change was seen is not when it was made.
_MOST_UNCERTAINTY = 15 * MINUTE


@dataclass(frozen=True, slots=True)
class WaitOrigin:
    changes: tuple[CausingChange, ...]
    """The changes to undo: none if no recorded one explains the wait, and several if no single one is enough."""
    feasible_node_count: int
    """How many nodes fit with those changes undone."""
    summary: str


def find_origin(review: PodUnderReview) -> WaitOrigin | None:
    """Find what began the wait of a pod that fits nowhere. None if the cluster has no history to look in."""
    since = review.context.history.since
    # A replacement meets a cluster that never was, so the history has nothing to say about it.
    if since is None or since >= review.context.moment or review.replaces:
        return None
    began = (review.waiting_replicas[0].created_at if review.waiting_replicas else None) or review.context.moment
    # Of the changes before the wait, the latest is the likeliest to have taken away the last node.
    ranked = sorted(
        (*candidate_changes(review, began), *device_changes(review)),
        key=lambda each: (each.at > began + _SIMULTANEOUS, -each.at),
    )
    del ranked[_MOST_CANDIDATES:]
    for change in ranked:
        if fitting := _fitting_without(review, [change]):
            return _describe_origin(review, [change], fitting, began)
    if len(ranked) > 1 and _fitting_without(review, ranked):
        for change in reversed(ranked.copy()):
            if _fitting_without(review, rest := [each for each in ranked if each is not change]):
                ranked = rest
        return _describe_origin(review, ranked, _fitting_without(review, ranked), began)
    reach = f", but the history begins only {clock_time(since, review.context.moment)}" if since >= began else ""
    return WaitOrigin(
        (), 0, f"No recorded change to taints, labels, cordons, node sizes, pools or its template explains it{reach}."
    )


def _fitting_without(review: PodUnderReview, changes: Sequence[CausingChange]) -> int:
    state, pod = review.state, review.pod
    for change in changes:
        state, pod = change.undo(state, pod)
    return evaluate(state, pod).feasible_count


def _came_after(change: CausingChange, began: Millis) -> bool:
    """Whether the change certainly came after the wait began."""
    return change.at > began + _SIMULTANEOUS and (change.not_before is None or change.not_before >= began)


def _describe_origin(
    review: PodUnderReview, changes: Sequence[CausingChange], fitting: int, began: Millis
) -> WaitOrigin:
    def describe(change: CausingChange) -> str:
        writer = change.by_whom + (f" with {change.manager}" if change.manager else "")
        when = clock_time(change.at, review.context.moment)
        is_vague = change.not_before is not None and change.at - change.not_before > _MOST_UNCERTAINTY
        if is_vague or review.context.history.follows_gap(change.at):
            return f"{change.description}{writer} (first seen {when})"
        return f"{change.description} {when}{writer}"

    in_order = sorted(changes, key=lambda each: each.at)
    late = " That came after the wait began." if all(_came_after(each, began) for each in changes) else ""
    undone = f"With {agree(len(changes), 'that', 'all that')} undone, {counted(fitting, 'node')} would fit"
    return WaitOrigin(tuple(in_order), fitting, f"What changed: {listed(map(describe, in_order))}. {undone}.{late}")
