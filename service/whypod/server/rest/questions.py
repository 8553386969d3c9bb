"""The operations for the shared questions. Each answers with the question's result, as JSON or as its text."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace
from starlette.responses import Response

from whypod.core.errors import NotFoundError
from whypod.fleet.questions.capacity import answer_capacity
from whypod.fleet.questions.clusters import answer_clusters
from whypod.fleet.questions.explain import ambiguous_name_error, answer_explain
from whypod.fleet.questions.manifests import answer_check
from whypod.fleet.questions.messages import answer_message
from whypod.fleet.questions.pending import answer_pending
from whypod.fleet.questions.taints import answer_taints, answer_timeline
from whypod.fleet.questions.what_if import answer_what_if
from whypod.questions.capacity import CapacityConnection, CapacityQuery
from whypod.questions.check import CheckQuery, ManifestCheck
from whypod.questions.clusters import Clusters, ClustersQuery
from whypod.questions.explain import Explained, ExplainQuery, ExplainResult
from whypod.questions.message import MessageMeaning, MessageQuery
from whypod.questions.pending import PendingQuery, WorkloadConnection
from whypod.questions.taints import TaintSpanConnection, TaintsQuery, Timeline, TimelineQuery
from whypod.questions.what_if import Impact, WhatIfQuery
from whypod.render.questions.capacity import capacity_lines
from whypod.render.questions.check import check_lines
from whypod.render.questions.clusters import cluster_lines
from whypod.render.questions.explain import explained_lines, has_no_pod, nothing_named
from whypod.render.questions.footers import stale_lines
from whypod.render.questions.message import meaning_lines
from whypod.render.questions.pending import pending_lines
from whypod.render.questions.taints import span_lines, timeline_lines
from whypod.server.rest.operation import Call, Format, Operation, json_response
from whypod.server.rest.risks import RISKS

_DOES_NOT_PASS = 422


class GatedCheckQuery(CheckQuery, frozen=True, kw_only=True):
    gate: Annotated[bool, Meta(description=f"Answer with status {_DOES_NOT_PASS} unless it passes.")] = False


def _clusters(call: Call[ClustersQuery]) -> Response:
    result = answer_clusters(call.request_context, call.query)
    return call.answer(result, lambda: cluster_lines(result))


def _pending(call: Call[PendingQuery]) -> Response:
    query = call.query if call.format is Format.JSON else replace(call.query, brief=True)
    page = answer_pending(call.request_context, query)
    return call.answer(page, lambda: pending_lines(page, query), page.page_info)


def _explain(call: Call[ExplainQuery]) -> Response:
    name, result = call.query.name, answer_explain(call.request_context, call.query)
    if explained := result.explained:
        return call.answer(explained, lambda: explained_lines(explained, call.request_context.present))
    if meant := result.meant:
        raise NotFoundError(has_no_pod(meant.path) + ("" if meant.namespace else " Its taints are at /api/v1/taints."))
    if paths := [each.path for each in result.candidates]:
        raise ambiguous_name_error(name, paths)
    raise NotFoundError(nothing_named("workload or pod", name, result))


def _check(call: Call[GatedCheckQuery]) -> Response:
    check = answer_check(call.request_context, call.query)
    is_stopped = call.query.gate and check.outcome != "PASSED"
    return call.answer(check, lambda: check_lines(check), status=_DOES_NOT_PASS if is_stopped else 200)


def _what_if(call: Call[WhatIfQuery]) -> Response:
    impact = answer_what_if(call.request_context, call.query)
    return call.answer(impact, lambda: [*impact.summary_lines, *stale_lines(impact.stale_clusters)])


def _explain_message(call: Call[MessageQuery]) -> Response:
    meaning = answer_message(call.request_context, call.query)
    return call.answer(meaning, lambda: meaning_lines(meaning))


def _capacity(call: Call[CapacityQuery]) -> Response:
    page = answer_capacity(call.request_context, call.query)
    return call.answer(page, lambda: capacity_lines(page, call.query), page.page_info)


def _taints(call: Call[TaintsQuery]) -> Response:
    page = answer_taints(call.request_context, call.query)
    return call.answer(page, lambda: span_lines(page, call.request_context.present), page.page_info)


def _timeline(call: Call[TimelineQuery]) -> Response:
    page = answer_timeline(call.request_context, call.query)
    request_context, several = call.request_context, len(call.query.cluster) != 1
    return call.answer(
        page, lambda: timeline_lines(page, request_context.present, name_clusters=several), page.page_info
    )


OPERATIONS = [
    Operation(
        name="clusters",
        path=ClustersQuery.path,
        summary="The clusters, and how current their data is.",
        parameters=ClustersQuery,
        json_type=Clusters,
        handle=_clusters,
    ),
    Operation(
        name="pending",
        path=PendingQuery.path,
        summary="The workloads that wait, and why.",
        parameters=PendingQuery,
        json_type=WorkloadConnection,
        handle=_pending,
    ),
    RISKS,
    Operation(
        name="explain",
        path="/explain",
        summary="Why a workload or a pod waits, and what would help.",
        parameters=ExplainQuery,
        json_type=Explained,
        handle=_explain,
    ),
    Operation(
        name="why",
        path=ExplainQuery.path,
        summary="The same as `explain`, but a name that means several things, or nothing, is no error.",
        parameters=ExplainQuery,
        json_type=ExplainResult,
        formats=(Format.JSON,),
        handle=lambda call: json_response(answer_explain(call.request_context, call.query)),
    ),
    Operation(
        name="check",
        path=CheckQuery.path,
        summary="Where a manifest's workloads would run, and what is wrong with them. Nothing is applied.",
        parameters=GatedCheckQuery,
        body="YAML or JSON with any number of objects, in UTF-8, UTF-16 or UTF-32. The Content-Type does not matter.",
        json_type=ManifestCheck,
        other_answers={_DOES_NOT_PASS: "With `gate`: the manifest does not pass."},
        handle=_check,
    ),
    Operation(
        name="whatIf",
        path=WhatIfQuery.path,
        summary="What a change to nodes, or scaling a workload, would do. Nothing is changed.",
        parameters=WhatIfQuery,
        body="The changes as for kubectl, one on each line, such as `drain pool=gpu`.",
        json_type=Impact,
        handle=_what_if,
    ),
    Operation(
        name="explainMessage",
        path=MessageQuery.path,
        summary="What an event or a scheduler's message means, and the next step.",
        parameters=MessageQuery,
        body="The message, or the output of `kubectl describe pod` or `kubectl get events`.",
        json_type=MessageMeaning,
        handle=_explain_message,
    ),
    Operation(
        name="capacity",
        path=CapacityQuery.path,
        summary="How many more replicas of a workload would run, and what limits that.",
        parameters=CapacityQuery,
        json_type=CapacityConnection,
        handle=_capacity,
    ),
    Operation(
        name="taints",
        path=TaintsQuery.path,
        summary="Which taint stood on which node, and when.",
        parameters=TaintsQuery,
        json_type=TaintSpanConnection,
        handle=_taints,
    ),
    Operation(
        name="timeline",
        path=TimelineQuery.path,
        summary="What happened to nodes. One change to many nodes is one event.",
        parameters=TimelineQuery,
        json_type=Timeline,
        handle=_timeline,
    ),
]
