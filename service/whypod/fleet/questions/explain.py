"""The `explain` question, which chat and the terminal call `why`: from a loosely typed name to an explanation."""

from msgspec.structs import asdict

from whypod.advice import why_not
from whypod.advice.text.lines import TextFormat, render
from whypod.advice.text.phrases import is_ambiguous, listed
from whypod.core.errors import AmbiguousNameError
from whypod.core.time import format_time
from whypod.fleet.questions.explanation import whole_explanation
from whypod.fleet.questions.search import Hit, SearchResult, search
from whypod.fleet.request_context import RequestContext
from whypod.history.search import Match
from whypod.questions.base import time_or_null
from whypod.questions.explain import Candidate, Explained, ExplainQuery, ExplainResult, NodeAnswer, WhyNot
from whypod.questions.explanation import Blocker

_MOST_CHOICES = 10


def answer_explain(request: RequestContext, query: ExplainQuery) -> ExplainResult:
    """Finds what a name means, and explains it. What is gone is explained as of a moment when it existed."""
    found, explained = search_name(request, query), None
    candidates = [_candidate(hit) for hit in found.candidates]
    if found.likeliest and (explanation := found.likeliest.explanation()):
        explained = Explained(
            **asdict(candidates[0]),
            as_of=format_time(explanation.review.context.moment),
            explanation=whole_explanation(explanation, next_replica=query.next_replica),
            stale_clusters=found.stale_clusters,
            correction=found.correction,
            why_not=_why_not(why_not.WhyNot(explanation, query.node)) if query.node else None,
        )
    return ExplainResult(candidates, found.suggestions(), explained, found.stale_clusters, found.correction)


def _why_not(source: why_not.WhyNot) -> WhyNot:
    def node_answer(answer: why_not.NodeAnswer) -> NodeAnswer:
        choice, row = source.choice, answer.scored_row
        rank, total = (
            (choice.rank_of(row), int(choice.ranking.totals[row])) if choice and row is not None else (None, None)
        )
        blockers = [Blocker(rejection.rule.name, blocker.message) for rejection, blocker in answer.blockers]
        return NodeAnswer(answer.node_name, answer.outcome.name, blockers, rank, total, answer.summary)

    lines, nodes = source.lines, [*map(node_answer, source.nodes)]
    summary = render(lines, TextFormat.PLAIN)
    return WhyNot(
        source.before_binding, source.approximate, format_time(source.as_of), source.node_count, nodes, summary, lines
    )


def search_name(request: RequestContext, query: ExplainQuery) -> SearchResult:
    """Searches the default namespace first, and then all of them unless a name there matches exactly."""
    clusters, at = request.clusters_of(query), request.moment(query.at)

    def within(namespace: str | None) -> SearchResult:
        return search(request, query.name, clusters=clusters, namespace=namespace, kinds=query.kind or None, at=at)

    narrow = within(query.namespace or query.default_namespace)
    if query.namespace or not query.default_namespace or _closeness(narrow) == Match.EXACT:
        return narrow
    wide = within(None)
    return narrow if narrow.candidates and _closeness(narrow) <= _closeness(wide) else wide


def ambiguous_name_error(name: str, paths: list[str]) -> AmbiguousNameError:
    """Returns the error for a name that can mean each of these paths."""
    choices = listed(paths, _MOST_CHOICES, "or")
    return AmbiguousNameError(f"{is_ambiguous(name)} Give one as the name: {choices}.", paths)


def _closeness(found: SearchResult) -> int:
    """Returns how closely the best candidate matches, lower being closer. All parts of a name count the same."""
    best = min((hit.match for hit in found.candidates), default=len(Match))
    return Match.PART if Match.PREFIX <= best <= Match.NAMESPACE else best


def _candidate(hit: Hit) -> Candidate:
    return Candidate(
        path=hit.path,
        link=hit.link,
        match=hit.match.name,
        cluster_name=hit.cluster_name,
        kind=hit.kind,
        namespace=hit.namespace,
        name=hit.name,
        pending_pod_count=hit.pending_pod_count,
        waiting_since=time_or_null(hit.waiting_since),
        gone=hit.gone,
        at=time_or_null(hit.at),
    )
