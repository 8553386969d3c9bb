"""The endpoint for Alertmanager's webhook. It hands the alerts about workloads to the notification rules."""

from datetime import datetime
from functools import partial
from typing import Annotated

import msgspec
import structlog
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from whypod.core.errors import InvalidInputError, NotFoundError
from whypod.core.time import to_millis
from whypod.fleet.fleet import Fleet
from whypod.fleet.request_context import RequestContext
from whypod.fleet.scope.scope import EVERYTHING
from whypod.kube.workloads import WorkloadKey
from whypod.notify.alerts import Alert
from whypod.notify.notifier import Notifier
from whypod.server.auth.authenticator import Caller
from whypod.server.auth.callers import fleet_of, run_as_caller
from whypod.server.auth.middleware import ALERTMANAGER

# kube-state-metrics' labels. `pod` comes last, since a scrape adds the exporter's own pod to every other metric.
_KIND_OF_LABEL = {
    "deployment": "Deployment",
    "daemonset": "DaemonSet",
    "statefulset": "StatefulSet",
    "job_name": "Job",
    "pod": "Pod",
}
_log = structlog.get_logger()


class _PostedAlert(msgspec.Struct, rename="camel"):
    status: str
    labels: dict[str, str]
    starts_at: Annotated[datetime, msgspec.Meta(tz=True)]
    fingerprint: Annotated[str, msgspec.Meta(min_length=1, max_length=64)]

    def label(self, name: str) -> str:
        """A label's value. Unless a scrape honours the exporter's labels, it renames those that its target has too."""
        return self.labels.get(f"exported_{name}") or self.labels.get(name, "")

    def in_cluster(self, cluster: str) -> Alert | None:
        """This alert as one of that cluster. None if it names no pod or workload."""
        for key, kind in _KIND_OF_LABEL.items():
            if self.label(key) and self.label("namespace"):
                subject, is_firing = (
                    WorkloadKey(kind, self.label("namespace"), self.label(key)),
                    self.status == "firing",
                )
                return Alert(
                    self.label("alertname"), self.fingerprint, to_millis(self.starts_at), is_firing, cluster, subject
                )
        return None


class _Webhook(msgspec.Struct, rename="camel"):
    alerts: list[_PostedAlert]


def routes() -> list[BaseRoute]:
    return [Route(ALERTMANAGER, _receive, methods=["POST"])]


async def _receive(request: Request) -> Response:
    fleet = fleet_of(request)
    if not (rules := [name for name, rule in fleet.settings.notifications.rules.items() if "alert" in rule.events]):
        raise NotFoundError("No notification rule has the event `alert`, so nothing would be posted.")
    try:
        posted = msgspec.json.decode(await request.body(), type=_Webhook).alerts
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidInputError(f"The body is not that of Alertmanager's webhook: {error}.") from None
    # If Alertmanager gives up waiting, the work goes on, and its next attempt finds the alerts noted.
    work = partial(_explain, fleet, rules, posted, request.query_params.get("cluster"))
    queued = await run_as_caller(request, work, Caller("alertmanager", EVERYTHING), outlives_request=True)
    return JSONResponse({"alertCount": len(posted), "messageCount": queued})


def _explain(
    fleet: Fleet, rules: list[str], posted: list[_PostedAlert], cluster: str | None, context: RequestContext
) -> int:
    """Runs the rules on the alerts about pods and workloads. A `cluster` goes before the alerts' own label."""
    known = context.known_names(None if cluster is None else [cluster])
    # The same name often exists in several clusters, so a workload's name is no way to find the right one.
    default = known[0] if len(known) == 1 else ""
    alerts = list(filter(None, (each.in_cluster(cluster or each.label("cluster") or default) for each in posted)))
    placed = [each for each in alerts if each.cluster in known]
    queued = sum(Notifier(fleet, fleet.outbox, name).explain(placed) for name in rules) if placed else 0
    if imported := {view.name for view in context.clusters() if view.record.imported} & {one.cluster for one in placed}:
        _log.warning("alerts about imported clusters are not explained", clusters=sorted(imported)[:10])
    if unknown := {each.cluster[:100] for each in alerts if each.cluster not in known}:
        if "" in unknown:
            raise InvalidInputError("An alert has no label `cluster`. Add one, or add ?cluster=NAME to the address.")
        _log.warning("alerts name clusters that are not there", clusters=sorted(unknown)[:10])
    return queued
