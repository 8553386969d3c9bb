"""The pages that explain a workload, a pod or a recorded wait."""

import re

from whypod.advice.explanation import Explanation
from whypod.advice.findings.provisioning import awaited_driver
from whypod.advice.headroom.summary import headroom_lines
from whypod.advice.summary import summary_lines
from whypod.advice.summary.not_waiting import describe_status, status_if_not_waiting, status_without_waiting_pod
from whypod.advice.why_not import WhyNot
from whypod.core.errors import InvalidInputError, NotFoundError
from whypod.core.time import Millis
from whypod.fleet.questions.capacity import headroom_of
from whypod.fleet.questions.stages import find_stages
from whypod.fleet.questions.waits import WaitView, find_wait, find_waits
from whypod.fleet.request_context import RequestContext
from whypod.fleet.views import kind_named
from whypod.history.pages import Page
from whypod.history.stages import Stage, StageFilter
from whypod.history.waits import WaitFilter
from whypod.kube.workloads import WorkloadKey
from whypod.placement.devices.claims import unready_devices
from whypod.questions.pending import shown_status
from whypod.server.web.matrix import Matrix
from whypod.server.web.page_request import PageRequest
from whypod.server.web.pages import WebPage

_GROUPS = {"10": 10, "100": 100}
_RECENT_WAITS, _RECENT_STAGES, _PODS = 5, 10, 10


def explained(explanation: Explanation | None, page_request: PageRequest) -> dict[str, object] | None:
    """Returns the values that explanation.html shows."""
    if explanation is None:
        return None
    asked = page_request.get("node")
    status = status_if_not_waiting(explanation)
    next_replica = bool(asked or page_request.choice("next_replica", {"true": True}))
    return {
        "explanation": explanation,
        "verdict": shown_status(explanation.verdict.name, _stage(explanation)),
        "status": status,
        "status_text": status and describe_status(status),
        "is_brief": status is not None and not next_replica,
        "cluster": explanation.review.context.cluster_name,
        "lines": summary_lines(explanation, with_fix=False, next_replica=next_replica),
        "matrix": Matrix.of(explanation, page_request.choice("groups", _GROUPS) or 10),
        "why_not": WhyNot(explanation, asked) if asked else None,
    }


def _stage(explanation: Explanation) -> Stage | None:
    """The stage of a pod that is starting or awaits a volume or a device, or of a workload whose pods do not exist."""
    pod, status = explanation.review.pod, status_without_waiting_pod(explanation.review)
    if status and status.hold:
        return status.hold.stage
    if awaited_driver(explanation.review) or unready_devices(explanation.review.state, pod):
        return Stage.AWAITING_CAPACITY
    return Stage.STARTING if pod.node_name and not pod.running else None


def workload(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    cluster = request_context.cluster(page_request.require("cluster"), page_request.at)
    key = WorkloadKey(
        kind_named(page_request.require("kind")), page_request.require("namespace"), page_request.require("name")
    )
    found, waits = cluster.workload(*key), _recent_waits(request_context, cluster.name, key, page_request.at)
    held = StageFilter(
        clusters=[cluster.name],
        namespaces=[key.namespace],
        workload_kind=key.kind,
        workload_name=key.name,
        until=page_request.at,
    )
    periods = find_stages(request_context, held, _RECENT_STAGES, None)[0].page.items
    # A link from a chat may be opened long after the workload was deleted.
    if found is None and not waits.items and not periods:
        raise NotFoundError(f"{cluster.name} has no {key.kind} {key.namespace}/{key.name} at this moment.")
    only_waiting = bool(found and found.waiting.pod_count and not page_request.choice("pods", {"all": True}))
    values = {
        "cluster": cluster.name,
        "key": key,
        "answer": explained(found.explanation() if found else None, page_request),
        "pods": found and found.pods(only_waiting, _PODS, page_request.get("after")),
        "only_waiting": only_waiting,
        "headroom": headroom_lines(headroom) if found and (headroom := headroom_of(found)) else None,
        "waits": waits,
        "stages": periods,
    }
    return WebPage("workload.html", values, page_request.moment_of(cluster))


def pod(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    cluster = request_context.cluster(page_request.require("cluster"), page_request.at)
    namespace, name = page_request.require("namespace"), page_request.require("name")
    found = cluster.pod(namespace, name)
    if found is None:
        raise NotFoundError(
            f"{cluster.name} has no pod {namespace}/{name} at this moment. A search also finds pods that are gone."
        )
    values = {
        "cluster": cluster.name,
        "key": found.workload_key,
        "pod": found.pod,
        "answer": explained(found.explanation(), page_request),
        "waits": _recent_waits(request_context, cluster.name, found.workload_key, page_request.at),
    }
    return WebPage("pod.html", values, page_request.moment_of(cluster))


def wait(request_context: RequestContext, page_request: PageRequest) -> WebPage:
    cluster, number = page_request.require("cluster"), page_request.require("id")
    if not re.fullmatch("[0-9]{1,18}", number):
        raise InvalidInputError(f"{number!r} is not the number of a wait.")
    view = find_wait(request_context, cluster, int(number))
    found, at = view.wait, page_request.at
    # At its very end, the pod has a node or is gone.
    is_within = at is not None and found.start <= at and (found.end is None or at < found.end)
    explanation = (view.explanation(at) if is_within else None) or view.explanation(None)
    values = {
        "cluster": cluster,
        "key": found.pod.workload,
        "view": view,
        "answer": explained(explanation, page_request),
        # Here `at` only chooses a moment of this wait, so the list stays the same from one moment to the next.
        "waits": _recent_waits(request_context, cluster, found.pod.workload, None),
    }
    return WebPage("wait.html", values, explanation.review.context.moment if explanation else None)


def _recent_waits(
    request_context: RequestContext, cluster: str, key: WorkloadKey, until: Millis | None
) -> Page[WaitView]:
    wanted = WaitFilter(
        clusters=[cluster],
        namespaces=[key.namespace],
        workload_kind=key.kind,
        workload_name=key.name,
        until=until,
    )
    return find_waits(request_context, wanted, _RECENT_WAITS, None).page
