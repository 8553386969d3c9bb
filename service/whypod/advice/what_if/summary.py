"""Summarizes a what-if in about ten lines: the evictions first, then what goes wrong, then what gets better."""

from collections import Counter
from collections.abc import Iterable, Iterator

from whypod.advice.findings.finding import Severity
from whypod.advice.likely_nodes import likeliest_group
from whypod.advice.text.lines import Line, Style, TextFormat, render
from whypod.advice.text.names import name_workload
from whypod.advice.text.phrases import agree, counted, duration, listed, sentence
from whypod.advice.what_if.daemons import is_daemon
from whypod.advice.what_if.impact import Impact
from whypod.core.time import SECOND
from whypod.kube.pods import Pod

_MOST_DETAILS = 3


def summarize(impact: Impact, text_format: TextFormat = TextFormat.PLAIN) -> str:
    return render(impact_lines(impact), text_format)


def impact_lines(impact: Impact) -> list[Line]:
    shown = (each for each in impact.findings if each.severity is not Severity.INFO or each.code == "KIND_NOT_IMPORTED")
    warnings = (Line(each.message) for each in shown)
    return [
        *_evictions(impact),
        *_outages(impact),
        *_replacements(impact),
        *_scalings(impact),
        *_others(impact),
        *warnings,
    ]


def _evictions(impact: Impact) -> Iterator[Line]:
    scenario, evictions = impact.scenario, impact.evictions
    context = scenario.context
    changed = (scenario.edited | scenario.drained) - scenario.added - scenario.removed
    verbs = {"Changing": changed, "Removing": scenario.removed, "Adding": scenario.added}
    doing = listed(f"{verb.lower()} {counted(len(names), 'node')}" for verb, names in verbs.items() if names)
    outcome = counted(len(evictions), "pod") if evictions else "no pod"
    if not impact.knows_all_pods:
        outcome = f"at least {outcome}" if evictions else "an unknown number of pods"
    headline = f"{doing or 'changing nothing'} in {context.cluster_name} evicts {outcome}"
    if scenario.scaled and not doing:
        short = sum(each.to_replicas - each.placed_replicas for each in impact.scalings)
        most = "" if all(each.exact for each in impact.scalings) else "up to "
        leaves = "probably leaves" if any(each.depends_on_order for each in impact.scalings) else "leaves"
        outcome = f"{leaves} {most}{counted(short, 'replica')} waiting" if short else f"{leaves} no replica waiting"
        headline = f"scaling {counted(len(scenario.scaled), 'workload')} in {context.cluster_name} {outcome}"
    yield Line(sentence(headline), Style.HEADLINE)
    groups = Counter(
        (each.after_seconds, f"taint {each.taint}" if each.taint else each.cause.value) for each in evictions
    )
    lines = [
        f"{count:,} {f'after {duration(SECOND * seconds)}' if seconds else 'at once'}, by {cause}"
        for (seconds, cause), count in groups.items()
    ]
    yield from _details(lines)
    if reason := impact.stale_reason:
        yield Line(context.stale_notice(reason))


def _outages(impact: Impact) -> Iterator[Line]:
    for comes_back, outlook in (
        (False, ", and no replacement finds a free node"),
        (True, " until a replacement is up"),
    ):
        if names := [name_workload(each.key) for each in impact.outages if each.comes_back == comes_back]:
            yield Line(f"{listed(names)} {agree(len(names), 'drops', 'drop')} to zero replicas{outlook}.")


def _replacements(impact: Impact) -> Iterator[Line]:
    rescheduling = impact.rescheduling
    pods = [each.pod for each in impact.evictions]
    replaced = [pod for pod in pods if rescheduling.is_replaced(pod)]
    if unplaced := impact.unplaced:
        share = f"{len(unplaced):,} of {counted(len(replaced), 'replacement')}"
        yield Line(f"{share} {agree(len(unplaced), 'finds', 'find')} no free node: {_owners(impact, unplaced)}.")
        if (first := rescheduling.explanation(unplaced[0])) and first.review.evaluation.groups:
            nearest = likeliest_group(first.review.evaluation, first.review.context.taints, unplaced[0].node_name)
            blockers = "; ".join(
                blocker.message for rejection, blocker in nearest.evidence if not rejection.is_duplicate
            )
            nodes = counted(nearest.count, "node")
            yield Line(f"for {unplaced[0].name}: {blockers} (on {nodes})", Style.DETAIL)
    elif replaced:
        yield Line("The replacement fits." if len(replaced) == 1 else f"All {len(replaced):,} replacements fit.")
    if again := [pod for pod in replaced if rescheduling.next_eviction(pod)]:
        lands = f"{counted(len(again), 'replacement')} {agree(len(again), 'lands', 'land')}"
        yield Line(f"{lands} on a tainted node, only to be evicted again: {_owners(impact, again)}.")
    if lost := [pod for pod in pods if not (rescheduling.is_replaced(pod) or is_daemon(pod) or pod.is_static)]:
        yield Line(f"Nothing replaces {listed(pod.full_name for pod in lost)}.")


def _scalings(impact: Impact) -> Iterator[Line]:
    for each in impact.scalings:
        subject, wanted = (
            f"{name_workload(each.key)}, from {each.from_replicas:,} to {each.to_replicas:,}",
            each.to_replicas,
        )
        if each.placed_replicas == wanted:
            yield Line(f"{subject}: {'all replicas would run' if wanted else 'all its pods would stop'}.")
            continue
        text = f"{subject}: {'only' if each.exact else 'at least'} {each.placed_replicas:,} would run"
        if each.placed_with_growth > each.placed_replicas:
            grown = "all" if each.placed_with_growth == wanted else f"{each.placed_with_growth:,}"
            text += f" on the present nodes, and {grown} once the autoscalers have added nodes"
        yield Line(f"{text}.")
        if each.limited_by:
            yield Line(str(each.limited_by), Style.DETAIL)
    if names := [name_workload(each.key) for each in impact.scalings if each.depends_on_order]:
        yield Line(f"How many replicas of {listed(names)} run may depend on which nodes the scheduler chooses.")


def _others(impact: Impact) -> Iterator[Line]:
    if budgets := sorted(impact.budgets, key=lambda each: not each.blocks):
        yield Line(f"The drain runs into {counted(len(budgets), 'disruption budget')}:")
        yield from _details([each.message for each in budgets])
    if stranded := impact.stranded:
        names = listed(name_workload(each.key) for each in stranded)
        yield Line(f"{names} {agree(len(stranded), 'keeps', 'keep')} running, but could not be scheduled again.")
    if changes := impact.daemon_sets:
        clauses = [
            f"{each.key.namespace}/{each.key.name} "
            + listed(
                f"{verb} {len(names):,}" for verb, names in (("loses", each.lost), ("gains", each.gained)) if names
            )
            for each in changes
        ]
        yield Line(f"DaemonSets' nodes: {listed(clauses)}.")
    if placed := impact.newly_placed:
        gets = f"{counted(len(placed), 'waiting pod')} {agree(len(placed), 'gets', 'get')}"
        yield Line(f"{gets} a node: {_owners(impact, placed)}.")


def _owners(impact: Impact, pods: Iterable[Pod]) -> str:
    counts = Counter(map(impact.scenario.before.workload_of, pods))
    return listed(name_workload(key) + (f" ({count:,})" if count > 1 else "") for key, count in counts.most_common())


def _details(texts: list[str]) -> Iterator[Line]:
    yield from (Line(text, Style.DETAIL) for text in texts[:_MOST_DETAILS])
    if len(texts) > _MOST_DETAILS:
        yield Line(f"and {len(texts) - _MOST_DETAILS:,} more", Style.DETAIL)
