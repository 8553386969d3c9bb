"""Storing files as one snapshot of a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from whypod.collect.dumps import Dump, read_dump
from whypod.errors import InvalidInputError
from whypod.fleet import clock
from whypod.kube.base import Millis
from whypod.kube.catalog import Catalog
from whypod.kube.nodes import POOL_LABELS
from whypod.kube.snapshot import Listing, Snapshot
from whypod.store import CommitCounts, Store

_CLOCK_SKEW = 60_000


@dataclass(frozen=True, slots=True)
class ImportResult:
    at: Millis
    counts: CommitCounts
    dump: Dump


def import_files(
    store: Store,
    cluster: str,
    sources: Sequence[str],
    at: Millis | None = None,
    progress: Callable[[int, int | None], None] | None = None,
    pool_labels: Sequence[str] = POOL_LABELS,
    detail: Millis | None = None,
) -> ImportResult:
    """Stores all of it or, with an error, nothing. A dump older than `detail` is kept that long from now."""
    if not cluster.strip():
        raise InvalidInputError("The cluster needs a name.")
    if at is not None and at > clock.now() + _CLOCK_SKEW:
        raise InvalidInputError("That time is in the future, and no snapshot could be added after it.")

    def stored() -> Catalog:
        record = store.cluster(cluster)
        return Catalog(store.load(cluster).entries if record and record.as_of is not None else ())

    # Taken first, so that a cluster that is being collected is refused before a large dump is read.
    with store.writer(cluster, interval=None, pool_labels=pool_labels) as writer:
        dump = read_dump(sources, cluster, stored, progress)
        moment = clock.now() if at is None else at
        if detail is not None and moment < clock.now() - detail:
            store.spare(cluster, clock.now() + detail)
        listings = [Listing(kind, facts, moment) for kind, facts in dump.facts.items()]
        return ImportResult(moment, writer.commit(Snapshot(moment, listings)), dump)
