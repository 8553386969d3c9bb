"""The teams that own the sample fleet's namespaces."""

from msgspec.structs import replace

from whypod.demo.cluster import SimulatedCluster
from whypod.demo.simulation import Incident
from whypod.kube.policies import NAMESPACE_NAME_LABEL, Namespace

_TEAMS = {
    **dict.fromkeys(("shop", "search", "media", "accounts"), "web"),
    **dict.fromkeys(("data", "analytics", "ml"), "data"),
    **dict.fromkeys(("ingress", "monitoring"), "platform"),
    "payments": "payments",
}


def labels_of(namespace: str) -> dict[str, str]:
    """The labels with which a namespace begins. Nobody has given kube-system a team."""
    owner = {"team": _TEAMS[namespace]} if namespace in _TEAMS else {}
    return {NAMESPACE_NAME_LABEL: namespace, **owner}


def hand_over(cluster: SimulatedCluster, name: str, team: str) -> Incident:
    """Another team takes a namespace over."""
    namespace = next(each for each in cluster.all(Namespace) if each.name == name)
    cluster.put(replace(namespace, labels=namespace.labels | {"team": team}))
    yield 0
