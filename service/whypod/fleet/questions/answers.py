"""Finds the function that answers a shared question."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from whypod.fleet.questions.capacity import answer_capacity
from whypod.fleet.questions.clusters import answer_clusters
from whypod.fleet.questions.explain import answer_explain
from whypod.fleet.questions.manifests import answer_check
from whypod.fleet.questions.messages import answer_message
from whypod.fleet.questions.mismatches import answer_taint_mismatches
from whypod.fleet.questions.pending import answer_pending
from whypod.fleet.questions.pool_history import answer_pool_history
from whypod.fleet.questions.pools import answer_pools
from whypod.fleet.questions.risks import answer_risks
from whypod.fleet.questions.taints import answer_taints, answer_timeline
from whypod.fleet.questions.what_if import answer_what_if
from whypod.fleet.request_context import RequestContext
from whypod.questions.base import Query, Result

R = TypeVar("R", bound=Result)

_ANSWERS: dict[str, Callable[[RequestContext, Any], Result]] = {
    "/capacity": answer_capacity,
    "/check": answer_check,
    "/clusters": answer_clusters,
    "/explain-message": answer_message,
    "/pending": answer_pending,
    "/pool-history": answer_pool_history,
    "/pools": answer_pools,
    "/taint-mismatches": answer_taint_mismatches,
    "/risks": answer_risks,
    "/taints": answer_taints,
    "/timeline": answer_timeline,
    "/what-if": answer_what_if,
    "/why": answer_explain,
}


def answer(request: RequestContext, query: Query, result: type[R]) -> R:
    """Answers any shared question. `result` is the type of its answer."""
    return cast(R, _ANSWERS[query.path](request, query))
