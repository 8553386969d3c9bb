"""The tools that an assistant can call. Each is one shared question, with its description and its text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import msgspec
from msgspec.structs import replace

from whypod.advice.text.lines import Line, Style
from whypod.advice.text.phrases import is_ambiguous
from whypod.core.errors import InvalidInputError
from whypod.core.time import Millis
from whypod.questions.base import Query, Result
from whypod.questions.capacity import CapacityConnection, CapacityQuery
from whypod.questions.check import CheckQuery, ManifestCheck
from whypod.questions.clusters import Clusters, ClustersQuery
from whypod.questions.explain import ExplainQuery, ExplainResult
from whypod.questions.message import MessageMeaning, MessageQuery
from whypod.questions.parameters import read_parameters
from whypod.questions.pending import PendingQuery, WorkloadConnection
from whypod.questions.risks import RisksQuery, WorkloadRiskConnection
from whypod.questions.taints import TaintSpanConnection, TaintsQuery, Timeline, TimelineQuery
from whypod.questions.what_if import Impact, WhatIfQuery
from whypod.render.questions.capacity import capacity_lines
from whypod.render.questions.check import check_lines
from whypod.render.questions.clusters import cluster_lines
from whypod.render.questions.explain import explained_lines, has_no_pod, nothing_named
from whypod.render.questions.footers import stale_lines
from whypod.render.questions.message import meaning_lines
from whypod.render.questions.pending import pending_lines
from whypod.render.questions.risks import risk_lines
from whypod.render.questions.taints import span_lines, timeline_lines
from whypod.server.mcp.shortening import MOST_ITEMS

Json = dict[str, Any]
Q = TypeVar("Q", bound=Query)
R = TypeVar("R", bound=Result)

_SHORT_PAGE = {"first": MOST_ITEMS}


@dataclass(frozen=True, slots=True, kw_only=True)
class Tool(Generic[Q, R]):
    """One read-only tool. Its arguments are the fields of its query, and its structured result is the question's."""

    name: str
    description: str
    query: type[Q]
    result: type[R]
    lines: Callable[[R, Q, Millis], Sequence[Line]]
    """Words the result, given the query and the current time."""
    text: str | None = None
    """The description of the argument `text`, if the question is about one."""
    defaults: Mapping[str, object] = field(default_factory=dict)
    """The defaults that differ from the query's own, to keep an answer short."""
    needs_history: Callable[[Q], bool]
    """Whether a query is about the past, which a cluster that is read directly cannot answer."""
    namespaces: Callable[[Q], Sequence[str] | None] = lambda _: ()
    """The namespaces whose pods a query needs. None stands for all, and with none the context's own will do."""

    def input_schema(self) -> Json:
        schema = _schema(self.query)
        properties = schema["properties"]
        # Over standard input and output, that is the current context's cluster and not the whole fleet.
        properties["cluster"]["description"] = "Only these clusters. Unset means those that `clusters` lists."
        for name, default in self.defaults.items():
            properties[name]["default"] = default
        if self.text:
            properties["text"] = {"type": "string", "description": self.text}
            schema["required"].append("text")
        return schema | {"additionalProperties": False}

    def output_schema(self) -> Json:
        schema = _schema(self.result)
        schema["properties"]["note"] = {"type": "string", "description": "What is left out, and how to get it."}
        return schema

    def query_of(self, arguments: Mapping[str, object]) -> Q:
        """Reads the arguments as REST reads its parameters, so one name will do for a list, and a typo is an error."""
        given = {name: value for name, value in {**self.defaults, **arguments}.items() if value not in (None, [])}
        texts = {name: [_as_text(name, each) for each in _as_list(value)] for name, value in given.items()}
        query = read_parameters(self.query, texts, {}, ["text"] if self.text else [])
        if not self.text:
            return query
        if not (text := "\n".join(texts.get("text", ()))).strip():
            raise InvalidInputError(f"The parameter 'text' is missing. {self.text}")
        return replace(query, text=text)


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _as_text(name: str, value: object) -> str:
    if isinstance(value, dict | list):
        raise InvalidInputError(f"The parameter {name[:50]!r} takes a text, not a JSON object or a nested list.")
    return str(value)


def _schema(kind: type) -> Json:
    """A struct's JSON Schema. The protocol wants an object at the top, where msgspec puts a reference."""
    _, definitions = msgspec.json.schema_components([kind])
    own: Json = definitions.pop(kind.__name__)
    return own | ({"$defs": definitions} if definitions else {})


def _is_past(at: str | None) -> bool:
    return at not in (None, "now")


def _only(namespace: str | None) -> list[str]:
    return [namespace] if namespace else []


def _explain_lines(result: ExplainResult, query: ExplainQuery, now: Millis) -> list[Line]:
    if result.explained:
        return explained_lines(result.explained, now)
    if result.meant:
        return [Line(has_no_pod(result.meant.path))]
    if not result.candidates:
        return [Line(nothing_named("workload or pod", query.name, result))]
    choices = (Line(f"{each.path} ({each.pending_pod_count:,} waiting)", Style.DETAIL) for each in result.candidates)
    return [Line(f"{is_ambiguous(query.name)} Give one of these as the name:"), *choices]


_ALL = (
    Tool(
        name="explain",
        description="Say why a Kubernetes pod or workload is pending or not running, since when, what changed, and "
        "what fixes it. A loose name will do. With `at`, it answers about a past moment. Start here.",
        query=ExplainQuery,
        result=ExplainResult,
        lines=_explain_lines,
        needs_history=lambda query: _is_past(query.at),
        namespaces=lambda query: _only(query.namespace),
    ),
    Tool(
        name="pending",
        description="List the workloads that wait, longest first, each with its cause in one sentence.",
        query=PendingQuery,
        result=WorkloadConnection,
        lines=lambda result, query, _: pending_lines(result, query),
        defaults={**_SHORT_PAGE, "brief": True},
        needs_history=lambda query: _is_past(query.at),
        namespaces=lambda query: query.namespace or None,
    ),
    Tool(
        name="history",
        description="List what happened to nodes, newest first: taints, labels, cordons and readiness that changed, "
        "and who changed them. One change to many nodes is one event.",
        query=TimelineQuery,
        result=Timeline,
        lines=lambda result, query, now: timeline_lines(result, now, name_clusters=len(query.cluster) != 1),
        defaults=_SHORT_PAGE,
        needs_history=lambda _: True,
    ),
    Tool(
        name="taints",
        description="List which taint stood on which node, from when and for how long. `at: now` gives those that "
        "stand at present.",
        query=TaintsQuery,
        result=TaintSpanConnection,
        lines=lambda result, _, now: span_lines(result, now),
        defaults=_SHORT_PAGE,
        needs_history=lambda query: _is_past(query.at),
    ),
    Tool(
        name="what_if",
        description="Simulate a change in one cluster: which pods it would evict, strand or place. Nothing is changed.",
        query=WhatIfQuery,
        result=Impact,
        lines=lambda result, *_: [*result.summary_lines, *stale_lines(result.stale_clusters)],
        text="The changes as for kubectl, one on each line, such as `taint pool=gpu dedicated=ml:NoExecute`, "
        "`label node-1 disk=ssd`, `drain node-1`, `remove node-1`, `add 3 nodes to pool gpu` or "
        "`scale deploy/api -n shop --replicas=10`.",
        needs_history=lambda query: _is_past(query.at),
        namespaces=lambda _: None,
    ),
    Tool(
        name="capacity",
        description="Say how many more replicas of a workload would run and what limits that, on the present nodes "
        "and with the autoscalers' growth, and whether its next rollout has room.",
        query=CapacityQuery,
        result=CapacityConnection,
        lines=lambda result, query, _: capacity_lines(result, query),
        defaults=_SHORT_PAGE,
        needs_history=lambda query: _is_past(query.at),
        namespaces=lambda query: _only(query.namespace) if query.namespace or query.name else None,
    ),
    Tool(
        name="risks",
        description="List the workloads that run now, but could not come back if their pods had to be created again, "
        "the most urgent first, each with its cause and its fix.",
        query=RisksQuery,
        result=WorkloadRiskConnection,
        lines=risk_lines,
        defaults=_SHORT_PAGE,
        needs_history=lambda _: False,
        namespaces=lambda query: query.namespace or None,
    ),
    Tool(
        name="check_manifest",
        description="Say whether a manifest's workloads would be admitted and find nodes, and what is wrong with "
        "them. Nothing is applied.",
        query=CheckQuery,
        result=ManifestCheck,
        lines=lambda result, *_: check_lines(result),
        text="The manifest, as YAML or JSON with any number of objects.",
        needs_history=lambda query: _is_past(query.at),
        namespaces=lambda query: _only(query.namespace),
    ),
    Tool(
        name="explain_message",
        description="Say what a FailedScheduling message or another event about a waiting pod means, and the next "
        "step. If the pod's name is known, `explain` says more.",
        query=MessageQuery,
        result=MessageMeaning,
        lines=lambda result, *_: meaning_lines(result),
        text="The message, or the output of `kubectl describe pod` or `kubectl get events`.",
        needs_history=lambda query: _is_past(query.at),
    ),
    Tool(
        name="clusters",
        description="List the clusters that the other tools know, and how current their data is.",
        query=ClustersQuery,
        result=Clusters,
        lines=lambda result, *_: cluster_lines(result),
        needs_history=lambda query: _is_past(query.at),
    ),
)
TOOLS: dict[str, Tool[Any, Any]] = {tool.name: tool for tool in _ALL}
