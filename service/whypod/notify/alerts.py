"""Answers Alertmanager's alerts with one explanation for each incident, which is one workload's firing alerts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from whypod.advice.text.lines import Line, Style
from whypod.advice.text.names import name_workload
from whypod.advice.text.phrases import excerpt
from whypod.advice.workload_status import WorkloadState
from whypod.core.time import DAY, HOUR, Millis, format_time
from whypod.fleet import links
from whypod.fleet.views import ClusterView, WorkloadView
from whypod.kube.workloads import WorkloadKey
from whypod.notify.notices import Notice, NoticeDraft
from whypod.notify.workloads import explanation_lines, workload_data

# Alertmanager repeats a firing alert every 4 hours by default, and every 12 as kube-prometheus sets it up.
_FIRING_UNHEARD_FOR: Millis = 13 * HOUR
_REMEMBERED_FOR: Millis = 8 * DAY
_TROUBLED = (WorkloadState.WAITING, WorkloadState.NOT_READY, WorkloadState.UNKNOWN)


@dataclass(frozen=True, slots=True)
class Alert:
    """An alert about a pod or a workload."""

    name: str
    fingerprint: str
    """Alertmanager's hash of its labels."""
    starts_at: Millis
    is_firing: bool
    cluster: str
    subject: WorkloadKey


@dataclass(slots=True)
class HeardAlert:
    """An alert whose incident has been explained."""

    starts_at: Millis
    cluster: str
    workload: WorkloadKey
    heard_at: Millis
    is_firing: bool = True


HeardAlerts = dict[str, HeardAlert]
"""By cluster and fingerprint."""


def open_incidents(heard: HeardAlerts, quiet: Millis, now: Millis) -> set[tuple[str, WorkloadKey]]:
    """The workloads that have a firing alert, or had one within the quiet time, each with its cluster."""
    return {
        (each.cluster, each.workload)
        for each in heard.values()
        if now - each.heard_at < (_FIRING_UNHEARD_FOR if each.is_firing else quiet)
    }


def draft_alert_notices(
    alerts: Sequence[Alert],
    clusters: dict[str, ClusterView],
    heard: HeardAlerts,
    announced: set[tuple[str, WorkloadKey]],
    quiet: Millis,
    now: Millis,
) -> Iterator[NoticeDraft]:
    """Note the alerts in `heard`, and yield a draft for each that begins an incident.

    `announced` has the workloads that the rule has reported as stuck by itself.
    """
    new = []
    for alert in alerts:
        key = f"{alert.cluster} {alert.fingerprint}"
        if (known := heard.get(key)) and known.starts_at == alert.starts_at:
            # A repeat that arrives after the resolution, as from a second Alertmanager, opens nothing again.
            if known.is_firing:
                known.heard_at, known.is_firing = now, alert.is_firing
        elif alert.is_firing and (known is None or known.starts_at < alert.starts_at):
            if known and known.is_firing:  # Its resolution was not sent. It was last known to fire at `heard_at`.
                known.is_firing = False
            new.append((key, alert))
    explained = announced | open_incidents(heard, quiet, now)
    for key, alert in new:
        cluster = clusters[alert.cluster]
        if (view := _workload_of(cluster, alert.subject)) is None:
            continue
        incident = cluster.name, view.key
        if incident not in explained:
            # Nothing is noted of an alert that whypod has nothing to say on, so each repeat gets another look.
            # That holds for stale data too, which may show the workload as it was before its trouble.
            if view.status.state not in _TROUBLED:
                continue
            explained.add(incident)
            headline = f"{name_workload(view.key)} in {cluster.name} has the alert {excerpt(alert.name, 100)}."
            yield NoticeDraft(headline, partial(_explained, view, alert, headline))
        heard[key] = HeardAlert(alert.starts_at, *incident, now)
    for key in [key for key, each in heard.items() if now - each.heard_at >= max(quiet, _lifetime(each))]:
        del heard[key]


def _lifetime(alert: HeardAlert) -> Millis:
    return _REMEMBERED_FOR if alert.is_firing else HOUR


def _workload_of(cluster: ClusterView, subject: WorkloadKey) -> WorkloadView | None:
    """The top owner of the pod or workload that an alert names. None if that is gone, or outside the scope."""
    if not cluster.includes(subject.namespace):
        return None
    if subject.kind == "Pod":
        pod = cluster.pod(subject.namespace, subject.name)
        return pod.workload if pod else None
    workload = cluster.state.catalog.workload(subject)
    by_owner = (
        workload and workload.owner and cluster.workload(workload.owner.kind, subject.namespace, workload.owner.name)
    )
    return by_owner or cluster.workload(*subject)


def _explained(view: WorkloadView, alert: Alert, headline: str) -> Notice:
    cluster = view.cluster
    lines = [*explanation_lines(view, headline), Line(f"For the alert {excerpt(alert.name, 100)}.", Style.PARAGRAPH)]
    data = workload_data(cluster.name, view.key, view.waiting.since) | {
        "pendingPodCount": view.waiting.pod_count,
        "alertName": alert.name,
        "alertFingerprint": alert.fingerprint,
        "alertStartsAt": format_time(alert.starts_at),
    }
    return Notice("alert.explained", cluster.as_of or 0, lines, links.workload(cluster.name, *view.key), data)
