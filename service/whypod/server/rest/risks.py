"""The operation that lists the workloads which run now, but could not come back."""

from starlette.responses import Response

from whypod.fleet.questions.risks import answer_risks
from whypod.questions.risks import RisksQuery, WorkloadRiskConnection
from whypod.render.questions.risks import risk_lines
from whypod.server.rest.operation import Call, Operation


def _risks(call: Call[RisksQuery]) -> Response:
    page = answer_risks(call.request_context, call.query)
    return call.answer(page, lambda: risk_lines(page, call.query, call.request_context.present), page.page_info)


RISKS = Operation(
    name="risks",
    path=RisksQuery.path,
    summary="The workloads that run now but could not come back, each with its cause and a fix.",
    parameters=RisksQuery,
    json_type=WorkloadRiskConnection,
    handle=_risks,
)
