"""Words a workload's headroom: the number and its limit first, then growth, the autoscaler and the next rollout."""

from collections.abc import Iterator

import numpy as np

from whypod.advice.headroom.headroom import Headroom, RolloutRoom
from whypod.advice.headroom.room import LimitKind, Room
from whypod.advice.text.lines import Line, Style
from whypod.advice.text.names import name_workload
from whypod.advice.text.phrases import counted, listed, sentence

_MOST_LIMITS = 3


def headroom_lines(headroom: Headroom) -> list[Line]:
    review, present = headroom.review, headroom.present
    subject = f"{name_workload(headroom.key)} in {review.context.cluster_name}"
    beside = f" beside its {headroom.placed_replicas:,}" if headroom.placed_replicas else ""
    has = "may have" if present.replicas and headroom.is_in_doubt else "has"
    lines = [Line(f"{subject} {has} room for {_more(present)}{beside}.", Style.HEADLINE), *limit_lines(present)]
    if reason := review.stale_reason:
        lines.append(Line(review.context.stale_notice(reason)))
    lines += [*_growth(headroom), *_autoscaler(headroom)]
    if headroom.rollout:
        lines.append(Line(_describe_rollout(headroom.rollout)))
    if present.depends_on_order:
        lines.append(Line("The exact number may depend on which nodes the scheduler chooses."))
    if _may_preempt(headroom):
        lines.append(Line("More may run by preempting pods of lower priority, which is not counted."))
    return lines + [Line(each.message) for each in headroom.unchecked]


def limit_lines(room: Room) -> list[Line]:
    return [Line(str(limit), Style.DETAIL) for limit in room.limits[:_MOST_LIMITS]]


def _more(room: Room) -> str:
    if not room.replicas:
        return "no more replicas" if room.is_exact else "an unknown number of further replicas"
    return f"{'' if room.is_exact else 'at least '}{counted(room.replicas, 'more replica')}"


def _growth(headroom: Headroom) -> Iterator[Line]:
    growth, present = headroom.growth, headroom.present
    if growth is None:
        return
    room, bounds = growth.room, [each.message for each in growth.pools]
    if room.replicas > present.replicas or (present.is_exact and not room.is_exact):
        yield Line(f"With the autoscalers' growth, it has room for {_more(room)}.")
        yield from limit_lines(room) or (Line(each, Style.DETAIL) for each in bounds[:_MOST_LIMITS])
    elif room.limited_by and room.limited_by.kind is LimitKind.POOL:
        yield Line(sentence(f"Growth adds no room: {listed(bounds)}"))
    elif room.limited_by and room.limited_by.kind is LimitKind.RULE:
        yield Line("New nodes would add no room." if bounds else "No autoscaled pool adds nodes that would take it.")


def _autoscaler(headroom: Headroom) -> Iterator[Line]:
    if (autoscaler := headroom.autoscaler) is None:
        return
    subject = f"HorizontalPodAutoscaler {autoscaler.name} may scale it to {autoscaler.max_replicas:,}"
    now = headroom.placed_replicas + headroom.present.replicas
    if autoscaler.reaches_maximum:
        yield Line(f"{subject}, and all of those would run.")
    elif autoscaler.reaches_maximum_with_growth:
        yield Line(f"{subject}. Beyond {now:,}, its pods would wait for new nodes.")
    else:
        most = headroom.placed_replicas + headroom.growth.room.replicas if headroom.growth else now
        if autoscaler.reaches_maximum_with_growth is None:
            yield Line(f"{subject}, and it is not known whether more than {most:,} would run.")
        else:
            yield Line(f"{subject}, but only {most:,} would run{', even with new nodes' if most > now else ''}.")


def _describe_rollout(rollout: RolloutRoom) -> str:
    surge = counted(rollout.max_surge, "pod")
    if rollout.stalls:
        outcome = "would get stuck" if rollout.stalls_with_growth else "would wait for new nodes"
        if rollout.surge_replicas or rollout.max_unavailable:
            return f"Its next rollout {outcome}: the old pods that may stop do not leave room for all the new ones."
        return f"Its next rollout {outcome}: it has no room to surge, and its strategy lets no old pod stop first."
    if not rollout.max_surge:
        return "Its next rollout needs no room, since it stops old pods before it starts new ones."
    if rollout.has_room:
        return f"Its next rollout has room to surge by {surge}."
    if rollout.surge_replicas:
        return f"Its next rollout has room to surge by only {rollout.surge_replicas:,} of {surge}, and would be slower."
    short = counted(rollout.max_unavailable, "pod")
    return f"Its next rollout has no room to surge, and would go on by running up to {short} short."


def _may_preempt(headroom: Headroom) -> bool:
    pod, limit = headroom.review.pod, headroom.present.limited_by
    if limit is None or limit.kind is not LimitKind.RULE or pod.spec.preemption_policy == "Never":
        return False
    evaluation = headroom.count.evaluation
    lower = headroom.state.pods.select(lambda batch: np.flatnonzero(batch.priorities < pod.priority))
    return bool(lower.on(~evaluation.blocked_by(each for each in evaluation.rejections if not each.resolvable)))
