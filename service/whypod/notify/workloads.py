"""Finds the workloads that have got stuck or have recovered, and writes the messages about them.

Each cluster's time is that of its newest snapshot.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import structlog

from whypod.advice.summary import summary_lines
from whypod.advice.summary.not_waiting import describe_status
from whypod.advice.text.lines import Line, Style
from whypod.advice.text.names import name_workload
from whypod.advice.text.phrases import clock_time, duration
from whypod.core.errors import UnavailableError
from whypod.core.time import MINUTE, Millis, format_time
from whypod.fleet import links
from whypod.fleet.questions.pending import pending_workloads
from whypod.fleet.request_context import RequestContext
from whypod.fleet.views import ClusterView, WorkloadView
from whypod.history.pages import LARGEST_PAGE
from whypod.history.pending import PendingFilter
from whypod.history.stages import PodProgress
from whypod.kube.visibility import wildcard_pattern
from whypod.kube.workloads import WorkloadKey
from whypod.notify.notices import STATE_LIFETIME, BurstHandling, Notice, NoticeDraft
from whypod.questions.base import time_or_null
from whypod.settings.notifications import RuleSettings

_log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class RuleTargets:
    """The clusters and namespaces that one run of a rule covered. In a namespace, `*` stands for any text."""

    clusters: dict[str, list[str]]
    """The namespaces that the rule's scope sees, by cluster."""
    namespaces: list[str] | None
    """The rule's own list, if it has one."""

    def covers(self, cluster: str, namespace: str) -> bool:
        is_listed = self.namespaces is None or _matches(self.namespaces, namespace)
        return is_listed and _matches(self.clusters.get(cluster, ()), namespace)


def _matches(patterns: Iterable[str], namespace: str) -> bool:
    return wildcard_pattern(patterns).fullmatch(namespace) is not None


@dataclass(slots=True)
class Episode:
    """One period in which a workload was stuck, with what has been announced about it."""

    phase: Literal["old", "told", "recovered"]
    """`old` was stuck before the rule covered it, and gets no message. `recovered` is kept for the quiet time."""
    since: Millis
    told_at: Millis
    clear_since: Millis | None = None
    told_to: list[str] | None = None
    """The destinations that got the `stuck` message. It is empty if a burst held that back, and None means all."""


Episodes = dict[tuple[str, WorkloadKey], Episode]


def draft_workload_notices(
    request_context: RequestContext,
    rule: RuleSettings,
    clusters: Sequence[ClusterView],
    episodes: Episodes,
    began_at: Millis,
    targets: RuleTargets,
    earlier: RuleTargets,
    alerted: Container[tuple[str, WorkloadKey]],
) -> Iterator[NoticeDraft]:
    """Update the episodes, and yield a draft for each workload that has got stuck or has recovered.

    `earlier` is what the rule covered before it was last changed. `alerted` has been explained for an alert already.
    Nothing is concluded about a cluster that is stale, or a workload that the rule no longer covers.
    """
    current = {view.name: view for view in clusters if view.stale_reason is None}
    stuck_after = round(rule.stuck_minutes * MINUTE)
    # A busy workload always has some pod that was just created. That must not hold up its recovery.
    waiting = dict(_waiting(request_context, rule, list(current), min(stuck_after, MINUTE)))
    for (name, key), episode in list(episodes.items()):
        if not targets.covers(name, key.namespace):
            if request_context.now - episode.told_at >= STATE_LIFETIME:
                del episodes[name, key]
            continue
        if (cluster := current.get(name)) is None:
            continue
        now = cluster.as_of or 0
        if episode.phase == "recovered":
            if now >= episode.told_at + rule.quiet_minutes * MINUTE:
                del episodes[name, key]
            continue
        episode.clear_since = None if (name, key) in waiting else episode.clear_since or now
        if episode.clear_since is not None and now >= episode.clear_since + rule.recovery_minutes * MINUTE:
            if episode.phase == "old":
                del episodes[name, key]
                continue
            episode.phase = "recovered"
            if "recovered" in rule.events:
                notice = partial(_recovered, cluster, key, episode.since, episode.clear_since)
                told_to = episode.told_to if "stuck" in rule.events else None
                handling: BurstHandling = (
                    "limited" if "stuck" not in rule.events else "counted" if told_to == [] else "sent"
                )
                headline = f"{_name(name, key)} no longer waits."
                yield NoticeDraft(headline, notice, handling, _incident(name, key, episode), told_to)
    for (name, key), view in waiting.items():
        since, now = view.waiting.since or 0, view.cluster.as_of or 0
        if (name, key) in episodes or now < since + stuck_after or not targets.covers(name, key.namespace):
            continue
        record = view.cluster.record
        watched_since = max(record.cluster_time(began_at), record.first_at or 0)
        is_old = since + stuck_after <= watched_since or not earlier.covers(name, key.namespace)
        episodes[name, key] = episode = Episode("old" if is_old else "told", since, now, told_to=[])
        if (name, key) in alerted:
            episode.phase, episode.told_to = "told", list(rule.destinations)
        elif not is_old and "stuck" in rule.events:
            headline = f"{_name(name, key)} has been stuck for {duration(now - since)}."
            announce = partial(_announce, episode, rule, view, headline)
            yield NoticeDraft(headline, announce, incident=_incident(name, key, episode))


def _announce(episode: Episode, rule: RuleSettings, view: WorkloadView, headline: str) -> Notice:
    """Write the `stuck` message, and note who gets it."""
    episode.told_to = list(rule.destinations)
    return _stuck(view, headline)


def _incident(cluster: str, key: WorkloadKey, episode: Episode) -> str:
    return repr((cluster, *key, episode.told_at))


def _waiting(
    request_context: RequestContext, rule: RuleSettings, clusters: list[str], least: Millis
) -> Iterator[tuple[tuple[str, WorkloadKey], WorkloadView]]:
    """Yield the rule's pending workloads that have waited at least `least`, each with its cluster and key."""
    # The filter takes only whole names. What a pattern leaves out, the caller does.
    has_patterns = any("*" in name for name in rule.namespaces or ())
    wanted = PendingFilter(
        clusters, None if has_patterns else rule.namespaces, placed=None if rule.include_placed else False
    )
    after, has_next = None, bool(clusters)
    while has_next:
        page = pending_workloads(request_context, wanted, None, LARGEST_PAGE, after).page
        after, has_next = page.end_cursor, page.has_next
        for view in page.items:
            if (view.cluster.as_of or 0) - (view.waiting.since or 0) >= least:
                yield (view.cluster.name, view.key), view


def _stuck(view: WorkloadView, headline: str) -> Notice:
    cluster, at = view.cluster.name, view.cluster.as_of or 0
    data = workload_data(cluster, view.key, view.waiting.since or at) | {"pendingPodCount": view.waiting.pod_count}
    return Notice("workload.stuck", at, explanation_lines(view, headline), links.workload(cluster, *view.key), data)


def explanation_lines(view: WorkloadView, headline: str) -> list[Line]:
    """A workload's summary or, if it cannot be explained, only the headline."""
    try:
        if explanation := view.explanation():
            return summary_lines(explanation)
    except UnavailableError:
        raise
    except Exception:
        # Else one workload that cannot be explained would silence its rule for good.
        _log.exception("explaining a workload for a notification failed", cluster=view.cluster.name)
    return [Line(headline, Style.HEADLINE)]


def _recovered(cluster: ClusterView, key: WorkloadKey, since: Millis, until: Millis) -> Notice:
    now, view = cluster.as_of or until, cluster.workload(*key)
    has_pods = view is not None and view.pods(False, 0, None).total_count > 0
    outcome = "has recovered" if has_pods else "no longer waits: it has no pods" if view else "has been deleted"
    lines = [
        Line(f"{_name(cluster.name, key)} {outcome}.", Style.HEADLINE),
        Line(f"Its pods began to wait {clock_time(since, now)}, and waited for {duration(until - since)}."),
    ]
    # Its pods may have found a node only to fail there.
    if view and (view.status.not_ready or view.status.pending(PodProgress.PLACED)):
        lines.append(Line(f"Not all its pods are up yet: {describe_status(view.status)}."))
    data = workload_data(cluster.name, key, since) | {"waitingUntil": format_time(until), "deleted": view is None}
    path = links.workload(cluster.name, *key) if view else links.cluster(cluster.name)
    return Notice("workload.recovered", now, lines, path, data)


def _name(cluster: str, key: WorkloadKey) -> str:
    return f"{name_workload(key)} in {cluster}"


def workload_data(cluster: str, key: WorkloadKey, since: Millis | None) -> dict[str, Any]:
    """The fields of a webhook's JSON that every message about a workload has."""
    names = {"clusterName": cluster, "namespace": key.namespace, "workloadKind": key.kind, "workloadName": key.name}
    return names | {"waitingSince": time_or_null(since)}
