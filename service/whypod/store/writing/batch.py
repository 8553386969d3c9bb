"""The writes of one snapshot, which become visible all at once.

New rows have ids from the cluster's `next_id` on, where readers do not look, so a large number of them can be
staged in short transactions. Changes to older rows wait for the last transaction, which moves `next_id`.
"""

from collections import defaultdict
from contextlib import ExitStack
from itertools import count
from typing import Any, Self

import sqlalchemy as sa

from whypod.core.time import Millis
from whypod.store.codec import encoding
from whypod.store.db import intervals
from whypod.store.db.bulk import insert_rows
from whypod.store.db.database import Row, chunks
from whypod.store.db.tables import STAGED_TABLES, contents
from whypod.store.writing.lease import Lease

ROWS_PER_TRANSACTION = 5000

Values = dict[str, Any]

_FIND_CONTENT = sa.select(contents.c.id).where(
    contents.c.digest == sa.bindparam("digest"), contents.c.cluster_id == sa.bindparam("cluster_id")
)


class Batch:
    def __init__(self, lease: Lease, head: Row) -> None:
        self.head = head
        self.sequence: int = head.sequence + 1
        self.changed_tables: set[sa.Table] = set()
        self._lease = lease
        self._ids = count(head.next_id)
        self._inserts: defaultdict[sa.Table, list[Values]] = defaultdict(list)
        self._updates: defaultdict[tuple[sa.Table, int], Values] = defaultdict(dict)
        self._content_ids: dict[bytes, int] = {}
        self._reused: dict[int, list[tuple[sa.Table, Values]]] = {}
        self._is_large = False
        self._reading = ExitStack()
        self._reader: sa.Connection | None = None

    @property
    def reader(self) -> sa.Connection:
        """A connection for reading. It is released before each write, so a writer never waits for a second one."""
        if self._reader is None:
            self._reader = self._reading.enter_context(self._lease.database.read())
        return self._reader

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._reading.__exit__(*exception)

    def insert(self, table: sa.Table, values: Values) -> None:
        values["cluster_id"] = self.head.id
        self._inserts[table].append(values)
        self.changed_tables.add(table)

    def begin(self, table: sa.Table, at: Millis, values: Values) -> Values:
        """Add an open row. It can be amended or ended until the next call of `stage_if_large`."""
        values.update(id=next(self._ids), start_at=at, end_at=None, duration_class=intervals.OPEN)
        self.insert(table, values)
        return values

    def amend(self, table: sa.Table, row: Values, **changes: object) -> None:
        row.update(changes)
        self.changed_tables.add(table)
        if not self.is_new(row["id"]):
            self._updates[table, row["id"]].update(changes)

    def end(self, table: sa.Table, row: Values, at: Millis, **changes: object) -> None:
        self.amend(table, row, end_at=at, duration_class=intervals.duration_class(at - row["start_at"]), **changes)

    def is_new(self, row_id: int) -> bool:
        return bool(row_id >= self.head.next_id)

    def content_id(self, value: object, body: bytes | None = None) -> int:
        """The id of a value in `contents`, which is stored if it is new. `body` is its encoding, if at hand."""
        body = body or encoding.encode(value)
        digest = encoding.digest(body)
        if digest in self._content_ids:
            return self._content_ids[digest]
        found: int | None = None
        if self.head.sequence:
            found = self.reader.scalar(_FIND_CONTENT, {"digest": digest, "cluster_id": self.head.id})
        if found is None:
            found = next(self._ids)
        self.describe_content(found, contents, {"digest": digest, "body": encoding.compressed(value, body)})
        self._content_ids[digest] = found
        return found

    def describe_content(self, content_id: int, table: sa.Table, values: Values) -> None:
        """Add a row that exists as long as the content does."""
        values["id"] = content_id
        if self.is_new(content_id):
            self.insert(table, values)
        else:
            self._reused.setdefault(content_id, []).append((table, values))

    def stage_if_large(self) -> None:
        if sum(len(self._inserts[table]) for table in STAGED_TABLES) < ROWS_PER_TRANSACTION:
            return
        self._is_large = True
        self._stop_reading()
        for table in STAGED_TABLES:
            for rows in chunks(self._inserts.pop(table), ROWS_PER_TRANSACTION):
                with self._lease.write(staging=True) as connection:
                    insert_rows(connection, table, rows)

    def publish(self, **cluster_columns: object) -> None:
        self._stop_reading()
        alike = defaultdict(list)
        for (table, row_id), changes in self._updates.items():
            changes["row_id"] = row_id
            alike[table, frozenset(changes)].append(changes)
        next_id = next(self._ids)
        head = {"sequence": self.sequence, "next_id": next_id, "staging": False, **cluster_columns}
        with self._lease.write(**head) as connection:
            self._restore_freed(connection)
            for table, new_rows in self._inserts.items():
                for rows in chunks(new_rows, ROWS_PER_TRANSACTION):
                    insert_rows(connection, table, rows)
            for (table, _), changed_rows in alike.items():
                update = table.update().where(table.c.cluster_id == self.head.id, table.c.id == sa.bindparam("row_id"))
                for rows in chunks(changed_rows, ROWS_PER_TRANSACTION):
                    connection.execute(update, rows)
        # Only when the cluster's rows have doubled: a busy cluster stages at every snapshot.
        if self._is_large and next_id > 2 * self.head.next_id:
            self._lease.database.analyze(STAGED_TABLES)

    def _restore_freed(self, connection: sa.Connection) -> None:
        """Store again the contents that pruning has deleted since they were looked up. The head is locked now."""
        stored = sa.select(contents.c.id).where(contents.c.cluster_id == self.head.id)
        for ids in chunks(self._reused):
            for freed in set(ids).difference(connection.scalars(stored.where(contents.c.id.in_(ids)))):
                for table, values in self._reused[freed]:
                    self.insert(table, values)

    def _stop_reading(self) -> None:
        self._reader = None
        self._reading.close()


def discard_staged(lease: Lease, head: Row) -> None:
    """Delete what a snapshot that was never published has left behind."""
    for table in STAGED_TABLES:
        in_cluster = table.c.cluster_id == head.id
        while True:
            with lease.write() as connection:
                last = connection.scalar(sa.select(sa.func.max(table.c.id)).where(in_cluster))
                if last is None or last < head.next_id:
                    break
                start = max(head.next_id, last - ROWS_PER_TRANSACTION)
                connection.execute(table.delete().where(in_cluster, table.c.id >= start))
    lease.update_cluster(staging=False)
