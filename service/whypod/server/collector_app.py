"""The application of `whypod collect`, which serves only the probes and /metrics."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from whypod.fleet.fleet import Fleet
from whypod.ingest.collector.cluster_collector import COLLECTION_METRICS
from whypod.server import probes
from whypod.server.auth.middleware import has_metrics_token
from whypod.server.metrics import Metrics
from whypod.settings.access import is_loopback

_REFUSAL = "The metrics name every cluster. Set access.metrics_token and send it, or set access.public_metrics.\n"


def create_collector_app(fleet: Fleet) -> Starlette:
    settings = fleet.settings
    metrics, access = Metrics(fleet, COLLECTION_METRICS), settings.access

    async def scrape(request: Request) -> Response:
        is_local = is_loopback(settings.host) and is_loopback(request.url.hostname or "")
        is_open = access.public_metrics or (access.metrics_token is None and (is_local or access.anonymous))
        if is_open or has_metrics_token(request, access):
            return await metrics.scrape(request)
        return PlainTextResponse(_REFUSAL, 403)

    return Starlette(routes=[*probes.routes(fleet.check), Route("/metrics", scrape)])
