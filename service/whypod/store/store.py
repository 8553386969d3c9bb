"""Opens the database, and hands out the part of the store that each kind of caller needs."""

from collections.abc import Callable, Sequence
from typing import Self

from whypod.core.clock import now
from whypod.core.errors import DatabaseUnavailableError
from whypod.core.time import Millis
from whypod.history.feed import FeedChange, FeedPosition
from whypod.history.state_parts import StatePart
from whypod.kube.nodes import POOL_LABELS
from whypod.store.aliases import AliasInputs
from whypod.store.db.database import Database
from whypod.store.db.migrate import is_up_to_date, migrate
from whypod.store.feed.sources import read_feed_changes
from whypod.store.maintenance.operations import Maintenance
from whypod.store.reader import HistoryReader
from whypod.store.service.collectors import Collectors
from whypod.store.service.outbox import OutboxTables
from whypod.store.service.seen_requests import SeenRequests
from whypod.store.service.tokens import TokenTables
from whypod.store.snapshots import ranges, states
from whypod.store.snapshots.clusters import read_head
from whypod.store.spans.actors import NodeWrites
from whypod.store.waits.recording import Recording
from whypod.store.writing.writer import ClusterWriter


class Store:
    """An open database. It knows no scope, so requests get a `ScopedReader` instead. It is thread-safe."""

    def __init__(self, database: Database, clock: Callable[[], Millis]) -> None:
        self._clock = clock
        self.database = database
        self.reader = HistoryReader(database)
        self.maintenance = Maintenance(database, clock)
        self.alias_inputs = AliasInputs(database)
        self.collectors = Collectors(database, clock)
        self.outbox = OutboxTables(database)
        self.tokens = TokenTables(database)
        self.seen_requests = SeenRequests(database)
        self.node_writes = NodeWrites(database)

    @classmethod
    def open(cls, url: str, clock: Callable[[], Millis] = now, *, patience: float = 0) -> Self:
        """Connect and migrate, waiting up to `patience` seconds for a server. The clock times leases only."""
        database = Database(url)
        try:
            database.await_server(patience)
            migrate(database)
        except BaseException:
            database.close()
            raise
        return cls(database, clock)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def check(self) -> None:
        """Raise unless the database answers, and still has the tables of this release."""
        if not is_up_to_date(self.database):
            raise DatabaseUnavailableError(f"The database {self.database.name} has lost its tables, or has older ones.")

    def writer(
        self, cluster: str, *, interval: Millis | None, pool_labels: Sequence[str] = POOL_LABELS
    ) -> ClusterWriter:
        """Become the cluster's one writer, or raise `ConflictError`. A writer without an interval is an import."""
        return ClusterWriter(self.database, self._clock, cluster, interval, pool_labels)

    def recording(self, cluster: str) -> Recording:
        """The tables in which the cluster's waits, evictions and pool usage are recorded."""
        return Recording(self.database, cluster)

    # The methods below return data of every namespace, which is why `HistoryReader` does not have them.

    def load(self, cluster: str, at: Millis | None = None, *, brief: bool = False) -> states.LoadedFacts:
        """All of a cluster's facts at a moment. Raises `OutOfRangeError` for a moment before its history.

        `brief` leaves out the large fields that no scheduler rule reads.
        """
        with self.database.read() as connection:
            return states.load(connection, read_head(connection, cluster), at, brief)

    def load_part(self, cluster: str, at: Millis | None, part: StatePart) -> states.LoadedFacts:
        """Like `load`, but only the facts that the part includes."""
        with self.database.read() as connection:
            return states.load_part(connection, read_head(connection, cluster), at, part)

    def changes_between(self, cluster: str, known: Millis, wanted: Millis) -> states.FactChanges:
        """How the facts of one past moment differ from another's. Raises `OutOfRangeError` if either is not kept."""
        with self.database.read() as connection:
            return states.changes_between(connection, read_head(connection, cluster), known, wanted)

    def changes_in_range(self, cluster: str, since: Millis, until: Millis, most: int) -> ranges.ChangesInRange | None:
        """What changed between two past moments, or None if over `most` objects did. Raises like `changes_between`."""
        with self.database.read() as connection:
            return ranges.read_range(connection, read_head(connection, cluster), since, until, most)

    def changes(self, cluster: str, since_sequence: int) -> states.FactChanges:
        """The facts that changed after a snapshot. Raises `OutOfRangeError` if some have been pruned."""
        with self.database.read() as connection:
            return states.changes(connection, read_head(connection, cluster), since_sequence)

    def feed_changes(self, since: FeedPosition | None) -> tuple[FeedPosition, set[FeedChange]]:
        """The position to pass next time, and where events have happened since the given one."""
        with self.database.read() as connection:
            return read_feed_changes(connection, since)
