"""The times at which a collected cluster was not watched."""

from dataclasses import dataclass

import sqlalchemy as sa

from whypod.kube.base import Millis
from whypod.store.database import Row
from whypod.store.tables import gaps


@dataclass(frozen=True, slots=True)
class Gap:
    """What came and went between these two snapshots is unknown."""

    start: Millis
    end: Millis
    reason: str


def read_gaps(connection: sa.Connection, head: Row, since: Millis | None, until: Millis | None) -> list[Gap]:
    query = sa.select(gaps.c.start_at, gaps.c.end_at, gaps.c.reason).where(gaps.c.cluster_id == head.id)
    if since is not None:
        query = query.where(gaps.c.end_at > since)
    if until is not None:
        query = query.where(gaps.c.start_at < until)
    return [Gap(*row) for row in connection.execute(query.order_by(gaps.c.end_at))]
