"""What retention, the admin commands and the metrics do with an open database."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import sqlalchemy as sa

from whypod.core.errors import ConflictError
from whypod.core.time import Millis
from whypod.history.clusters import ClusterRecord
from whypod.kube.text_types import Public
from whypod.store.db.database import Database, using
from whypod.store.db.tables import clusters, collectors, outbox, recorders, retention, wait_causes, waits, waits_open
from whypod.store.maintenance.pruning.contents import free_contents
from whypod.store.maintenance.pruning.rows import delete_expired
from whypod.store.reports import rollups
from whypod.store.snapshots.clusters import lock_head, read_head, read_heads, to_record
from whypod.store.spans import tallies, totals
from whypod.store.waits.stages import held_at


@dataclass(frozen=True, slots=True)
class StoredPeriod:
    """The stored value of one retention setting. A process without the settings goes by it."""

    amount: int
    is_chosen: bool
    """False if no setting gave it. It is then the span that the database held when it was upgraded."""


def read_retention(connection: sa.Connection) -> dict[str, StoredPeriod]:
    """The stored periods, by the name of their setting."""
    return {row.setting: StoredPeriod(row.amount, row.is_chosen) for row in connection.execute(sa.select(retention))}


@dataclass(frozen=True, slots=True)
class HeldWorkloads:
    """The workloads of one namespace that are held in one stage."""

    cluster: Public
    namespace: Public
    stage: Public
    workload_count: int
    waiting_since: Millis
    """When the longest of their waits began."""


@dataclass(frozen=True, slots=True)
class StoreMetrics:
    clusters: list[ClusterRecord]
    waiting: dict[tuple[Public, Public], int]
    """The pods that wait for a node, by cluster and leading cause."""
    held: list[HeldWorkloads]
    recorded_until: dict[Public, Millis]
    undelivered: dict[Public, tuple[int, Millis]]
    """The number of queued notifications and the time of the oldest, by destination."""


class Maintenance:
    """Prunes, rolls up and removes history, and measures the database. It needs no lease."""

    def __init__(self, database: Database, clock: Callable[[], Millis]) -> None:
        self._database = database
        self._clock = clock

    def retention(self) -> dict[str, StoredPeriod]:
        """The retention periods that the database holds, by the name of their setting."""
        with self._database.read() as connection:
            return read_retention(connection)

    def choose_retention(self, amounts: Mapping[str, int]) -> None:
        """Store these retention periods, by the name of their setting. The others stay as they are."""
        with self._database.write() as connection:
            for setting, amount in amounts.items():
                values = {"amount": amount, "is_chosen": True}
                upsert = self._database.insert(retention).values(setting=setting, **values)
                connection.execute(upsert.on_conflict_do_update(index_elements=["setting"], set_=values))

    def move_horizon(self, cluster: str, to: Millis) -> None:
        """Give up the detail before that moment. The horizon never goes back, nor past the newest snapshot."""
        c = clusters.c
        with self._database.write() as connection:
            head = read_head(connection, cluster)
            if head.as_of is not None and (horizon := min(to, head.as_of)) > head.first_at:
                is_forward = c.horizon.is_(None) | (c.horizon < horizon)
                connection.execute(clusters.update().where(c.id == head.id, is_forward).values(horizon=horizon))

    def prune(self, cluster: str) -> Iterator[int]:
        """Delete what lies before the horizon, in short steps that each yield how many rows were deleted.

        No transaction is open between steps, so the caller may pause there, or stop: the next call finishes the work.
        """
        with self._database.read() as connection:
            head = read_head(connection, cluster)
        if head.cleared_to == head.horizon:
            return
        yield from delete_expired(self._database, head)
        yield from free_contents(self._database, head.id)
        with self._database.write() as connection:
            connection.execute(clusters.update().where(clusters.c.id == head.id).values(cleared_to=head.horizon))

    def spare(self, cluster: str, until: Millis) -> None:
        """Exempt the cluster from pruning until that moment."""
        with self._database.write() as connection:
            connection.execute(clusters.update().where(clusters.c.name == cluster).values(spared_until=until))

    def roll_up(self, cluster: str, before: Millis) -> Millis:
        """Sum the whole UTC days before that moment. Reports need no detail that ended before the moment returned."""
        return rollups.roll_up(self._database, cluster, before)

    def summarize(self, cluster: str) -> Iterator[None]:
        """Tally and sum the finished days, in short steps like `prune`. Answers stay the same, but come sooner."""
        yield from tallies.tally(self._database, cluster)
        yield from totals.add_up(self._database, cluster)
        yield from rollups.sum_ahead(self._database, cluster)

    def drop_rollups(self, cluster: str, before: Millis) -> None:
        """Delete the roll-ups of the UTC days that had ended by that moment."""
        rollups.drop_rollups(self._database, cluster, before)

    def remove_cluster(self, cluster: str) -> int:
        """Delete a cluster with all its history, and count the rows. Raises `ConflictError` while it is collected."""
        now = self._clock()
        # One transaction, so that nobody sees half a history.
        with self._database.write() as connection:
            head = lock_head(connection, read_head(connection, cluster).id)
            is_offered = sa.exists().where(collectors.c.cluster == cluster, collectors.c.expires_at > now)
            if (head.lease_holder and head.lease_expires_at > now) or connection.scalar(sa.select(is_offered)):
                raise ConflictError(
                    f"Cluster {cluster} is still being collected or imported, and would come back. Take it out of"
                    " every collector's settings first."
                )
            # The recorder's position goes first. That waits for a recorder that is writing, and fails its next write.
            tables = sorted(clusters.metadata.tables.values(), key=lambda table: table.name != "recorders")
            deletions = [each.delete().where(each.c.cluster_id == head.id) for each in tables if "cluster_id" in each.c]
            deletions.append(clusters.delete().where(clusters.c.id == head.id))
            return sum(connection.execute(deletion).rowcount for deletion in deletions)

    def store_metrics(self) -> StoreMetrics:
        """Read the figures behind the Prometheus metrics of clusters and notifications."""
        with self._database.read() as connection:
            heads, c = read_heads(connection), wait_causes.c
            is_leading = (c.cluster_id == waits.c.cluster_id, c.wait_id == waits.c.id, c.end_at.is_(None), c.rank == 0)
            present_cause = sa.select(c.cause).where(*is_leading).limit(1).scalar_subquery()
            causes = sa.select(waits.c.cluster_id, sa.func.coalesce(present_cause, waits.c.cause).label("cause"))
            open_waits = using(waits_open, causes.where(waits.c.end_at.is_(None))).subquery()
            group = (open_waits.c.cluster_id, open_waits.c.cause)
            counts = connection.execute(sa.select(*group, sa.func.count()).group_by(*group))
            positions = connection.execute(sa.select(recorders.c.cluster_id, recorders.c.until))
            h = held_at(connection, heads, None).c
            place = h["cluster_id", "namespace", "stage"]
            figures = sa.func.count(h.workload_digest.distinct()), sa.func.min(h.waiting_since)
            held = connection.execute(sa.select(*place, *figures).group_by(*place))
            messages = sa.select(outbox.c.destination, sa.func.count(), sa.func.min(outbox.c.queued_at))
            return StoreMetrics(
                clusters=[to_record(head) for head in heads.values()],
                waiting={(heads[cluster].name, cause): count for cluster, cause, count in counts if cluster in heads},
                held=[HeldWorkloads(heads[cluster].name, *rest) for cluster, *rest in held],
                recorded_until={heads[cluster].name: until for cluster, until in positions if cluster in heads},
                undelivered={
                    name: (count, at) for name, count, at in connection.execute(messages.group_by(outbox.c.destination))
                },
            )
