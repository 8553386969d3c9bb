"""Words a workload's headroom: the number and its limit first, then growth, the autoscaler and the next rollout."""

from collections.abc import Iterator

from whypod.advice.headroom.headroom import Headroom, RolloutRoom
from whypod.advice.headroom.room import LimitKind, Room
from whypod.advice.text.lines import Line, Style
from whypod.advice.text.names import name_workload
from whypod.advice.text.phrases import counted, listed, sentence
from whypod.placement.visible_pods import has_pods_below_priority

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
    lines += _order([present, *([headroom.growth.room] if headroom.growth else [])])
    if _may_preempt(headroom):
        lines.append(Line("More may run by preempting pods of lower priority, which is not counted."))
    return lines + [Line(each.message) for each in headroom.unchecked]


def limit_lines(room: Room) -> list[Line]:
    return [Line(str(limit), Style.DETAIL) for limit in room.limits[:_MOST_LIMITS]]


def _more(room: Room) -> str:
    if not room.replicas:
        return "no more replicas" if room.is_exact else "an unknown number of further replicas"
    at_least = "probably at least " if room.depends_on_order else "at least "
    return (_about(room) if room.is_exact else at_least) + counted(room.replicas, "more replica")


def _about(room: Room) -> str:
    return "about " if room.depends_on_order else ""


def _order(rooms: list[Room]) -> Iterator[Line]:
    """Say why a number comes with "about" or "probably"."""
    if any(each.depends_on_order for each in rooms):
        text = "How many run may depend on which nodes the scheduler chooses."
        if any(each.is_estimate for each in rooms):
            text += " They were counted in an order that its rules permit, and it may place more or fewer."
        yield Line(text)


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
    present, grown = headroom.present, headroom.growth.room if headroom.growth else headroom.present
    now, most = (headroom.placed_replicas + each.replicas for each in (present, grown))
    if autoscaler.reaches_maximum:
        probably = " probably" if present.is_unsure_of(autoscaler.max_replicas - headroom.placed_replicas) else ""
        yield Line(f"{subject}, and all of those would{probably} run.")
    elif autoscaler.reaches_maximum_with_growth:
        yield Line(f"{subject}. Beyond {_about(present)}{now:,}, its pods would wait for new nodes.")
    elif autoscaler.reaches_maximum_with_growth is None:
        yield Line(f"{subject}, and it is not known whether more than {most:,} would run.")
    else:
        even = ", even with new nodes" if most > now else ""
        yield Line(f"{subject}, but only {_about(grown)}{most:,} would run{even}.")


def _describe_rollout(rollout: RolloutRoom) -> str:
    surge = counted(rollout.max_surge, "pod")
    if rollout.stalls:
        would = "would probably" if rollout.depends_on_order else "would"
        outcome = f"{would} get stuck" if rollout.stalls_with_growth else f"{would} wait for new nodes"
        if rollout.surge_replicas or rollout.max_unavailable:
            return f"Its next rollout {outcome}: the old pods that may stop do not leave room for all the new ones."
        return f"Its next rollout {outcome}: it has no room to surge, and its strategy lets no old pod stop first."
    if rollout.depends_on_order:
        return "Its next rollout can start, but may get stuck, depending on which old pods stop first."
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
    unresolvable = evaluation.blocked_by(each for each in evaluation.rejections if not each.resolvable)
    return has_pods_below_priority(headroom.state, pod.priority, ~unresolvable)
