"""Makes the paths of the web page's views, to be joined to the service's public URL.

Names go in the query: a cluster's may hold `/`, which proxies decode in a path, and any URL library can write one. `at`
is the moment to show. Without it, a link shows the present of whoever opens it.
"""

from urllib.parse import quote, urlencode

from whypod.core.time import Millis, format_time

NO_POOL = "<none>"
"""The `pool` parameter for the nodes that are in no pool. No label can have this value, and pages drop empty ones."""


def fleet(at: Millis | None = None) -> str:
    return path("/", at)


def cluster(name: str, at: Millis | None = None) -> str:
    return path("/cluster", at, cluster=name)


def workload(cluster: str, kind: str, namespace: str, name: str, at: Millis | None = None) -> str:
    """Links to a workload. A `WorkloadKey` unpacks into the kind, the namespace and the name."""
    return path("/workload", at, cluster=cluster, namespace=namespace, kind=kind, name=name)


def pod(cluster: str, namespace: str, name: str, at: Millis | None = None) -> str:
    return path("/pod", at, cluster=cluster, namespace=namespace, name=name)


def wait(cluster: str, wait_id: int, at: Millis | None = None) -> str:
    """Links to a recorded wait. Without `at`, one that is over is explained as of a moment when its main cause held."""
    return path("/wait", at, cluster=cluster, id=wait_id)


def node(cluster: str, name: str, at: Millis | None = None) -> str:
    return path("/node", at, cluster=cluster, name=name)


def pool(cluster: str, name: str | None, at: Millis | None = None) -> str:
    """Links to a pool, or without a name to the nodes that are in none."""
    return path("/pool", at, cluster=cluster, name=name or NO_POOL)


def timeline(cluster: str, pool: str | None = None, at: Millis | None = None) -> str:
    """Links to the taints of a pool's nodes up to `at`, or without a pool to those of all the cluster's pools."""
    return path("/taints", at, cluster=cluster, pool=pool)


def path(view: str, at: Millis | None = None, /, **parameters: str | int | None) -> str:
    """Makes a path without the parameters that are None. It needs no further quoting in Markdown or Slack's markup."""
    given = {name: value for name, value in parameters.items() if value is not None}
    if at is not None:
        given["at"] = format_time(at).replace(".000Z", "Z")
    return f"{view}?{urlencode(given, safe=':/', errors='replace', quote_via=quote)}" if given else view
