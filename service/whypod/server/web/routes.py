"""The routes of the web page. The links to them are made in fleet/links.py."""

from starlette.routing import BaseRoute, Route

from whypod.server.web.assets import asset
from whypod.server.web.handlers import capacity, check, explanations, fleet, pools, reports, risks, taints, waits
from whypod.server.web.pages import Handler, endpoint

_HANDLERS: dict[str, Handler] = {
    "/": fleet.fleet,
    "/cluster": fleet.cluster,
    "/search": fleet.search_results,
    "/workload": explanations.workload,
    "/pod": explanations.pod,
    "/wait": explanations.wait,
    "/waits": waits.waits,
    "/risks": risks.risks,
    "/taints": taints.taints,
    "/node": taints.node,
    "/capacity": capacity.capacity,
    "/pools": pools.pools,
    "/pool": pools.pool,
    "/mismatches": pools.mismatches,
    "/reports": reports.reports,
}


def routes() -> list[BaseRoute]:
    return [
        *(Route(path, endpoint(handler)) for path, handler in _HANDLERS.items()),
        Route("/check", check.check, methods=["GET", "POST"]),
        Route("/static/{name}", asset),
    ]
