"""The endpoint to which an API server posts its audit events. It takes only the audit token of that cluster."""

import structlog
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import BaseRoute, Route

from whypod.core.errors import InvalidInputError
from whypod.ingest.audit.events import PassedOver
from whypod.ingest.audit.reader import AuditReader
from whypod.server.auth.callers import authenticate_audit_source, fleet_of
from whypod.server.auth.credentials import AUDIT_PREFIX

_log = structlog.get_logger()


def routes() -> list[BaseRoute]:
    return [Route(AUDIT_PREFIX + "{cluster:path}", _receive, methods=["POST"])]


async def _receive(request: Request) -> Response:
    cluster, reader = request.path_params["cluster"], AuditReader()
    await authenticate_audit_source(request, cluster)
    writes = reader.writes("The body", [chunk async for chunk in request.stream()])
    new_count = await run_in_threadpool(fleet_of(request).node_writes.add, cluster, writes)
    if reader.bad_count:
        if not reader.event_count:
            raise InvalidInputError(f"{reader.first_bad_lines[0]}. Post an EventList of audit.k8s.io/v1.")
        _log.warning(
            "skipped bad audit events", cluster=cluster, count=reader.bad_count, first=reader.first_bad_lines[0]
        )
    if count := reader.passed_over[PassedOver.NO_RESPONSE]:
        _log.warning("audit events of nodes need the level RequestResponse", cluster=cluster, count=count)
    return JSONResponse({"eventCount": reader.event_count, "storedCount": new_count, "badCount": reader.bad_count})
