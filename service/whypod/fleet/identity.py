"""Telling two clusters with one name apart. The namespace kube-system lasts exactly as long as its cluster."""

from whypod.kube.policies import Namespace
from whypod.kube.snapshot import Listing, Snapshot
from whypod.store import Store

_KIND, _NAME = Namespace.__name__, "kube-system"


def is_of_another_cluster(snapshot: Snapshot, store: Store, cluster: str) -> bool:
    """False also when it cannot be told, as from a snapshot that lists no namespaces."""
    listings = (each for each in snapshot.observations if isinstance(each, Listing) and each.kind == _KIND)
    uids = [fact.uid for listing in listings for fact in listing.facts if fact.name == _NAME]
    stored = store.versions_of(cluster, (_KIND, "", _NAME), None, None, 1) if uids else []
    return bool(stored) and stored[0].fact.uid != uids[-1]
