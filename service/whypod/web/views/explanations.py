"""A workload, a pod or a recorded wait with its explanation, and the list of waits."""

import re

from whypod.advice.explanation import Explanation
from whypod.advice.summary import summary_lines
from whypod.errors import InvalidInputError, NotFoundError
from whypod.fleet import Inquiry
from whypod.fleet.views import kind_named
from whypod.fleet.waits import WaitView
from whypod.kube.moments import parse_duration
from whypod.kube.workloads import WorkloadKey
from whypod.store import Page
from whypod.store.wait_rows import CauseCode
from whypod.store.waits import WaitSearch
from whypod.web.matrix import Matrix
from whypod.web.pages import Screen
from whypod.web.visit import Visit

_GROUPS = {"10": 10, "100": 100}
_RECENT_WAITS, _WAITS, _PODS = 5, 50, 10
_CAUSES = {code.value: code for code in CauseCode}


def explained(explanation: Explanation | None, visit: Visit) -> dict[str, object] | None:
    """What explanation.html shows."""
    if explanation is None:
        return None
    overview, asked = explanation.overview, visit.get("node")
    row = overview.scene.nodes.row_of.get(asked or "")
    return {
        "explanation": explanation,
        "cluster": explanation.case.context.cluster_name,
        "lines": summary_lines(explanation, with_fix=False),
        "matrix": Matrix.of(explanation, visit.choice("groups", _GROUPS) or 10),
        "asked_node": asked,
        "blockers": None if row is None else [each.message for block, each in overview.blockers(row) if not block.echo],
    }


def workload(inquiry: Inquiry, visit: Visit) -> Screen:
    cluster = inquiry.cluster(visit.need("cluster"), visit.at)
    key = WorkloadKey(kind_named(visit.need("kind")), visit.need("namespace"), visit.need("name"))
    found, waits = cluster.workload(*key), _recent_waits(inquiry, visit, cluster.name, key)
    # A link from a chat may be opened long after the workload was deleted.
    if found is None and not waits.items:
        raise NotFoundError(f"{cluster.name} has no {key.kind} {key.namespace}/{key.name} at this moment.")
    values = {
        "cluster": cluster.name,
        "key": key,
        "answer": explained(found.explanation() if found else None, visit),
        "pods": found and found.pods(True, _PODS, visit.get("after")),
        "waits": waits,
    }
    return Screen("workload.html", values, visit.moment_of(cluster))


def pod(inquiry: Inquiry, visit: Visit) -> Screen:
    cluster = inquiry.cluster(visit.need("cluster"), visit.at)
    namespace, name = visit.need("namespace"), visit.need("name")
    found = cluster.pod(namespace, name)
    if found is None:
        raise NotFoundError(
            f"{cluster.name} has no pod {namespace}/{name} at this moment. A search also finds pods that are gone."
        )
    values = {
        "cluster": cluster.name,
        "key": found.workload_key,
        "pod": found.pod,
        "answer": explained(found.explanation(), visit),
        "waits": _recent_waits(inquiry, visit, cluster.name, found.workload_key),
    }
    return Screen("pod.html", values, visit.moment_of(cluster))


def wait(inquiry: Inquiry, visit: Visit) -> Screen:
    cluster, number = visit.need("cluster"), visit.need("id")
    if not re.fullmatch("[0-9]{1,18}", number):
        raise InvalidInputError(f"{number!r} is not the number of a wait.")
    view = inquiry.wait(cluster, int(number))
    found, at = view.wait, visit.at
    # At its very end, the pod has a node or is gone.
    is_within = at is not None and found.start <= at and (found.end is None or at < found.end)
    explanation = (view.explanation(at) if is_within else None) or view.explanation(None)
    values = {
        "cluster": cluster,
        "key": found.pod.workload,
        "view": view,
        "answer": explained(explanation, visit),
        "waits": _recent_waits(inquiry, visit, cluster, found.pod.workload),
    }
    return Screen("wait.html", values, explanation.case.context.moment if explanation else None)


def _recent_waits(inquiry: Inquiry, visit: Visit, cluster: str, key: WorkloadKey) -> Page[WaitView]:
    wanted = WaitSearch(
        clusters=[cluster], namespaces=[key.namespace], workload_kind=key.kind, workload_name=key.name, until=visit.at
    )
    return inquiry.waits(wanted, _RECENT_WAITS, None).page


def waits(inquiry: Inquiry, visit: Visit) -> Screen:
    kind, least = visit.get("kind"), visit.get("min_duration")
    wanted = WaitSearch(
        clusters=visit.one_or_all("cluster"),
        namespaces=visit.one_or_all("namespace"),
        workload_kind=kind and kind_named(kind),
        workload_name=visit.get("name"),
        until=visit.at,
        cause=visit.choice("cause", _CAUSES),
        least_duration=parse_duration(least) if least else None,
    )
    found = inquiry.waits(wanted, _WAITS, visit.get("after"))
    return Screen("waits.html", {"found": found, "cluster_names": [each.name for each in inquiry.clusters()]})
