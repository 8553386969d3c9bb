"""Lists the waits behind a report's figure. They are chosen by the code that counts them, so the two agree."""

import numpy as np
import sqlalchemy as sa

from whypod.core import cursors
from whypod.core.time import Millis
from whypod.history.pages import Page
from whypod.history.reports import CountedWaits, ReportQuery
from whypod.store.db.id_lists import fleet_key, rows_by_key
from whypod.store.db.scope_filter import scope_condition
from whypod.store.db.tables import waits
from whypod.store.reports.figures import pinned_extents
from whypod.store.reports.records import read_records
from whypod.store.snapshots.clusters import ids_by_name, read_heads
from whypod.store.waits.recorded import with_periods

_LIST = "counted waits"


def counted_waits(
    connection: sa.Connection,
    question: ReportQuery,
    least_duration: Millis,
    with_later: bool,
    first: int,
    after: str | None,
) -> CountedWaits:
    heads = read_heads(connection, question.clusters)
    ids = ids_by_name(heads)
    columns = read_records(connection, question, pinned_extents(connection, question), with_ids=True)
    arrays, until = columns.arrays, question.periods.until
    is_detail, is_counted = arrays["id"] > 0, arrays["count"] > 0
    is_later = is_detail & ~is_counted & (arrays["end"] == until)
    lengths = np.where(is_detail, arrays["end"] - arrays["began"], arrays["seconds"] * 1000)
    is_long = np.maximum(lengths, 0) >= least_duration
    chosen = np.flatnonzero(is_long & is_detail & (is_counted | (is_later & with_later)))

    cluster_ids = np.array([ids.get(name, 0) for name in columns.values["cluster"]], np.int64)[arrays["cluster"]]
    began, keys = arrays["began"][chosen], fleet_key(1, 0) * cluster_ids[chosen] + arrays["id"][chosen]
    if after is not None:
        last_began, last_key = cursors.decode(after, _LIST, int, int)
        follows = (began < last_began) | ((began == last_began) & (keys < last_key))
        began, keys = began[follows], keys[follows]
    shown = np.lexsort((-keys, -began))[:first]
    query = rows_by_key(waits, "id").where(scope_condition(connection, waits, ids))
    rows = connection.execute(query, {"keys": keys[shown].tolist()}).all()
    newest_first = sorted(rows, key=lambda row: (row.start_at, row.cluster_id, row.id), reverse=True)
    cursor = cursors.encode(_LIST, int(began[shown[-1]]), int(keys[shown[-1]])) if len(shown) else None
    return CountedWaits(
        Page(with_periods(connection, heads, newest_first), len(chosen), len(keys) > first, cursor),
        rolled_up=int(arrays["count"][is_long & ~is_detail].sum()),
        later=int((is_long & is_later).sum()),
    )
