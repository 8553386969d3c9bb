"""The first page of waits for many workloads at once."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from whypod.kube.base import Millis
from whypod.kube.workloads import WorkloadKey
from whypod.store import tables
from whypod.store.clusters import ids_by_name, read_heads
from whypod.store.confines import permitted
from whypod.store.database import Row, using
from whypod.store.paging import Page
from whypod.store.tables import waits
from whypod.store.wait_rows import Period, Wait
from whypod.store.waits import NEWEST_FIRST, WaitSearch, wait_conditions, with_periods

Located = tuple[str, WorkloadKey]


def latest_waits(
    connection: sa.Connection, workloads: Sequence[Located], since: Millis | None, until: Millis | None, first: int
) -> list[Page[tuple[Wait, list[Period]]]]:
    """Each page is the one that `search_waits` gives, and its cursor leads on there."""
    heads, c = read_heads(connection, sorted({cluster for cluster, _ in workloads})), waits.c
    ids = ids_by_name(heads)
    whose = c["cluster_id", "workload_kind", "namespace", "workload_name"]
    place = sa.func.row_number().over(partition_by=tuple(whose), order_by=(c.start_at.desc(), c.id.desc()))
    total = sa.func.count().over(partition_by=tuple(whose))
    numbered = sa.select(c.cluster_id, c.id, place.label("place"), total.label("total")).where(
        c.workload_name.in_({key.name for _, key in workloads}),
        sa.tuple_(*whose).in_([(ids[cluster], *key) for cluster, key in workloads]),
        permitted(connection, waits, ids),
        *wait_conditions(WaitSearch(since=since, until=until), heads),
    )
    n = using(tables.waits_by_workload, numbered).subquery()
    query = sa.select(waits, n.c.place, n.c.total).join_from(
        n, waits, (c.cluster_id == n.c.cluster_id) & (c.id == n.c.id)
    )
    # One row more than none, for the total.
    rows = connection.execute(query.where(n.c.place <= max(first, 1)).order_by(n.c.place)).all()
    found: defaultdict[Located, list[tuple[Row, tuple[Wait, list[Period]]]]] = defaultdict(list)
    for row, (wait, periods) in zip(rows, with_periods(connection, heads, rows), strict=True):
        found[wait.cluster, wait.pod.workload].append((row, (wait, periods)))
    pages = []
    for workload in workloads:
        count, shown = found[workload][0][0].total if found[workload] else 0, found[workload][:first]
        cursor = NEWEST_FIRST.cursor(shown[-1][0]) if shown else None
        pages.append(Page([each for _, each in shown], count, count > len(shown), cursor))
    return pages
