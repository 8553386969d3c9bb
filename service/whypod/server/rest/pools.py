"""The operations for the questions about pools."""

from starlette.responses import Response

from whypod.fleet.questions.mismatches import answer_taint_mismatches
from whypod.fleet.questions.pool_history import answer_pool_history
from whypod.fleet.questions.pools import answer_pools
from whypod.questions.pools import (
    PoolConnection,
    PoolHistory,
    PoolHistoryQuery,
    PoolsQuery,
    TaintMismatchConnection,
    TaintMismatchesQuery,
)
from whypod.render.questions.pools import history_lines, mismatch_lines, pool_lines
from whypod.server.rest.operation import Call, Operation


def _pools(call: Call[PoolsQuery]) -> Response:
    page = answer_pools(call.request_context, call.query)
    return call.answer(page, lambda: pool_lines(page), page.page_info)


def _history(call: Call[PoolHistoryQuery]) -> Response:
    history = answer_pool_history(call.request_context, call.query)
    return call.answer(history, lambda: history_lines(history))


def _mismatches(call: Call[TaintMismatchesQuery]) -> Response:
    page = answer_taint_mismatches(call.request_context, call.query)
    return call.answer(page, lambda: mismatch_lines(page), page.page_info)


OPERATIONS = [
    Operation(
        name="pools",
        path=PoolsQuery.path,
        summary="The node pools: their size, limits, taints and requests, and who may run there.",
        parameters=PoolsQuery,
        json_type=PoolConnection,
        handle=_pools,
    ),
    Operation(
        name="poolHistory",
        path=PoolHistoryQuery.path,
        summary="What taints kept idle while pods waited, and how much of a pool was requested on each day.",
        parameters=PoolHistoryQuery,
        json_type=PoolHistory,
        handle=_history,
    ),
    Operation(
        name="taintMismatches",
        path=TaintMismatchesQuery.path,
        summary="The taints that no workload tolerates, and the tolerations that match no taint in the fleet.",
        parameters=TaintMismatchesQuery,
        json_type=TaintMismatchConnection,
        handle=_mismatches,
    ),
]
