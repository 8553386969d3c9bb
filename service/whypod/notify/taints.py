"""Gathers the taints that are added to a pool's nodes or devices for a while, and announces them in one message."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from whypod.advice.taint_catalogue import TaintCatalogue
from whypod.advice.text.actors import by_whom, distinct_actors
from whypod.advice.text.lines import Line, Style
from whypod.advice.text.phrases import agree, clock_range, counted, listed, sentence
from whypod.core.time import MINUTE, SECOND, Millis, format_time
from whypod.fleet import links
from whypod.fleet.request_context import RequestContext
from whypod.history.feed import FeedEvent
from whypod.history.spans import SpanFilter, TaintSpan
from whypod.kube.audit import Actor
from whypod.kube.devices import DeviceTaint
from whypod.kube.taints import Taint
from whypod.notify.notices import Notice, NoticeDraft
from whypod.settings.notifications import RuleSettings

_MOST_NAMES, _MOST_SPANS = 100, 5000


class PoolTaint(NamedTuple):
    """A taint's key and effect in one pool. The value is left out, since autoscalers write another on each node."""

    cluster: str
    pool: str | None
    key: str
    effect: str
    on_devices: bool = False


@dataclass(slots=True)
class Additions:
    """The additions of one taint that have not been announced yet.

    After a message is sent, an empty record stays until the rule's quiet time ends.
    """

    quiet_until: Millis = 0
    due_at: Millis = 0
    first_at: Millis = 0
    last_at: Millis = 0
    nodes: dict[str, bool] = field(default_factory=dict)
    """The nodes that got the taint, or the devices as driver/pool/name, each with whether it has been removed again."""
    values: set[str] = field(default_factory=set)
    managers: set[str] = field(default_factory=set)
    """The field managers that added it or, for devices, the DeviceTaintRules. An empty name stands for none."""


Gathered = dict[PoolTaint, Additions]


def gather_additions(
    events: Iterable[FeedEvent[TaintSpan]],
    rule: RuleSettings,
    catalogue: TaintCatalogue,
    gathered: Gathered,
    now: Millis,
) -> None:
    """Note in `gathered` the additions that the rule asks for, and which of them were removed again."""
    for event in events:
        span = event.subject
        pool_taint = PoolTaint(span.cluster, span.pool, span.taint.key, span.taint.effect, span.device is not None)
        holder = str(span.device or span.node_name)
        if event.is_end:
            if pool_taint in gathered and holder in gathered[pool_taint].nodes:
                gathered[pool_taint].nodes[holder] = True
        elif _is_wanted(span.taint, rule, catalogue):
            additions = gathered.setdefault(pool_taint, Additions())
            if not additions.nodes:
                additions.first_at, additions.due_at = event.at, now + round(rule.gather_seconds * SECOND)
            additions.nodes[holder], additions.last_at = False, event.at
            additions.values.add(span.taint.value)
            additions.managers.add(span.added_by_manager or span.rule_name or "")


def draft_taint_notices(
    request_context: RequestContext, rule: RuleSettings, gathered: Gathered
) -> Iterator[NoticeDraft]:
    """Yield one draft for each pool whose additions are due, and start their quiet time in `gathered`."""
    now = request_context.now
    pools: defaultdict[tuple[str, str | None, bool], Gathered] = defaultdict(dict)
    for pool_taint, additions in list(gathered.items()):
        if now >= additions.quiet_until:
            if additions.nodes:
                pools[pool_taint.cluster, pool_taint.pool, pool_taint.on_devices][pool_taint] = additions
            else:
                del gathered[pool_taint]
    for (cluster, pool, on_devices), of_pool in pools.items():
        if any(now >= additions.due_at for additions in of_pool.values()):
            gathered.update((pool_taint, Additions(now + round(rule.quiet_minutes * MINUTE))) for pool_taint in of_pool)
            nodes = counted(
                len({name for each in of_pool.values() for name in each.nodes}), "device" if on_devices else "node"
            )
            where = f"{nodes} {f'of pool {pool} ' if pool else ''}in {cluster}"
            taints = listed(_shown_taint(*each) for each in of_pool.items())
            headline = f"{agree(len(of_pool), 'Taint', 'Taints')} {taints} {agree(len(of_pool), 'was', 'were')} added"
            headline = f"{headline} to {where}."
            yield NoticeDraft(headline, partial(_notice, request_context, headline, of_pool))


def _is_wanted(taint: Taint | DeviceTaint, rule: RuleSettings, catalogue: TaintCatalogue) -> bool:
    known = catalogue.find(taint)
    is_excluded = known is not None and known.category.value in rule.exclude_categories
    if isinstance(taint, DeviceTaint):
        return not is_excluded
    if known is None and "uncatalogued_taint" in rule.events:
        return True
    return taint.effect == "NoExecute" and "no_execute_taint" in rule.events and not is_excluded


def _shown_taint(pool_taint: PoolTaint, additions: Additions) -> DeviceTaint:
    """The taint with its value, if it has only one. The type of a device's taint takes a node's effects too."""
    value = min(additions.values) if len(additions.values) == 1 else ""
    return DeviceTaint(key=pool_taint.key, value=value, effect=pool_taint.effect)


def _who_added(request_context: RequestContext, taint: PoolTaint, additions: Additions) -> list[Actor | None]:
    """Who made each of the additions. This is read last, since audit events come later than the changes."""
    if taint.on_devices:
        return []
    first_at, last_at = additions.first_at, max(additions.first_at, additions.last_at)
    wanted = SpanFilter(
        [taint.cluster], key=taint.key, effect=taint.effect, pool=taint.pool, since=first_at, until=last_at
    )
    spans = request_context.reader.taint_spans(wanted, _MOST_SPANS).items
    return [
        span.added_by for span in spans[::-1] if span.first_seen_at >= first_at and span.node_name in additions.nodes
    ]


def _notice(request_context: RequestContext, headline: str, gathered: Gathered) -> Notice:
    catalogue, now = request_context.taints, request_context.now
    lines, taints = [Line(headline, Style.HEADLINE)], []
    for pool_taint, additions in gathered.items():
        taint, names, removed = (
            _shown_taint(pool_taint, additions),
            sorted(additions.nodes),
            sum(additions.nodes.values()),
        )
        known = catalogue.find(replace(taint, value=min(additions.values)))
        manager = min(additions.managers) if len(additions.managers) == 1 else ""
        writers = listed(sorted(additions.managers)) if "" not in additions.managers else ""
        source = f"DeviceTaintRule {writers}" if pool_taint.on_devices else writers
        last_at = max(additions.first_at, additions.last_at)
        actors = _who_added(request_context, pool_taint, additions)
        how = by_whom(actors) + (f" with {source}" if writers else "")
        seen = f"first seen {clock_range(additions.first_at, last_at, now)}{how and f', added{how}'}"
        remarks = [sentence(known.meaning) if known else "It is not in the catalogue of taints."]
        if pool_taint.effect == "NoExecute":
            remarks.append(
                f"It evicts the pods {'whose claims' if pool_taint.on_devices else 'that'} do not tolerate it."
            )
        if removed:
            remarks.append(f"It has been removed again{'' if removed == len(names) else f' from {removed} of them'}.")
        lines.append(Line(f"{taint} on {listed(names)}, {seen}. {' '.join(remarks)}", Style.DETAIL))
        where: dict[str, object]
        if pool_taint.on_devices:
            where = {"ruleName": manager or None, "deviceCount": len(names), "devices": names[:_MOST_NAMES]}
        else:
            where = {"addedByManager": manager or None, "nodeCount": len(names), "nodeNames": names[:_MOST_NAMES]}
            where["addedBy"] = [
                {
                    "user": each.user,
                    "realUser": each.real_user,
                    "client": each.client,
                    "at": format_time(each.at),
                    "confirmed": each.confirmed,
                }
                for each in distinct_actors(actors)
            ]
        taints.append(
            {
                "key": pool_taint.key,
                "effect": pool_taint.effect,
                "values": sorted(additions.values)[:_MOST_NAMES],
                "category": known and known.category.name,
                "firstSeenAt": format_time(additions.first_at),
                "lastAddedAt": format_time(last_at),
                "removedCount": removed,
                **where,
            }
        )
    cluster, pool, *_, on_devices = next(iter(gathered))
    data = {"clusterName": cluster, "pool": pool, "taints": taints}
    return Notice(
        "device_taints.added" if on_devices else "taints.added", now, lines, links.timeline(cluster, pool), data
    )
