"""The steps of pool usage and idle resources: their stored format, and their sums where a report's edge cuts an hour.

A report reads hourly means, which are exact over whole hours. Only for an hour that it cuts does it read the steps.
"""

import zlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import numpy.typing as npt
import sqlalchemy as sa

from whypod.core.deadlines import check_deadline
from whypod.core.time import HOUR, Millis
from whypod.history.waits import Steps
from whypod.store.db.database import Row
from whypod.store.db.tables import pool_estimates
from whypod.store.reports.detail_window import DetailWindow, Intervals
from whypod.store.reports.sql import Greatest, Least, constants, number, total
from whypod.store.snapshots.clusters import read_heads

_Key = tuple[str, ...]
_Matrix = npt.NDArray[np.float64]
_DOUBLE = np.dtype("<f8")
_decoder = msgspec.msgpack.Decoder(tuple[list[_Key], int, bytes])


def encode_steps(batch: Steps) -> bytes:
    """Compress the keys and a matrix of doubles, with each step's key number, start, length and amounts.

    The matrix is stored as the first byte of every value in a column, then the second, and so on. Most of those runs
    hardly vary, so they compress far better than whole values do.
    """
    numbers: dict[_Key, int] = {}
    rows = [
        (numbers.setdefault(each.key, len(numbers)), each.start - batch.start, each.end - each.start, *each.amounts)
        for each in batch.steps
    ]
    planes = np.array(rows, _DOUBLE).view(np.uint8).T.tobytes()
    return zlib.compress(msgspec.msgpack.encode((list(numbers), len(rows), planes)), level=1)


def _decode_steps(encoded: bytes) -> tuple[list[_Key], _Matrix | None]:
    keys, count, planes = _decoder.decode(zlib.decompress(encoded))
    return keys, np.frombuffer(planes, np.uint8).reshape(-1, count).T.copy().view(_DOUBLE) if count else None


def sum_cut_hours(window: DetailWindow, table: sa.Table) -> tuple[list[tuple[Any, ...]], Intervals]:
    """Sum the steps of the hours that an edge of the window or of its periods cuts.

    Returns rows with a cluster's id, a period, a key and each amount times milliseconds, and the time that they cover.
    """
    edges = window.periods.edges if window.by_period else (window.periods.since, window.periods.until)
    sums: dict[tuple[Any, ...], _Matrix] = {}
    covered: dict[int, list[tuple[Millis, Millis]]] = defaultdict(list)
    for cluster_id, start, end, encoded in _batches(window, table, edges):
        check_deadline()
        intervals = covered[cluster_id]
        intervals.append((intervals.pop()[0] if intervals and intervals[-1][1] == start else start, end))
        keys, matrix = _decode_steps(encoded)
        if matrix is None:
            continue
        numbers, starts, amounts = matrix[:, 0].astype(np.intp), matrix[:, 1] + start, matrix[:, 3:]
        ends, first = starts + matrix[:, 2], max(bisect_right(edges, start) - 1, 0)
        for period, (since, until) in enumerate(pairwise(edges[first : bisect_right(edges, end - 1) + 1]), first):
            lengths = np.maximum(np.minimum(ends, until) - np.maximum(starts, since), 0)
            totals = np.array([np.bincount(numbers, lengths * column) for column in amounts.T]).T
            for key in np.bincount(numbers, lengths).nonzero()[0].tolist():
                group = cluster_id, period, *keys[key]
                sums[group] = sums[group] + totals[key] if group in sums else totals[key]
    return [(*group, *totals.tolist()) for group, totals in sums.items()], covered


def _batches(window: DetailWindow, table: sa.Table, edges: Sequence[Millis]) -> Iterator[Row]:
    """The batches of steps in the hours that the edges cut, by cluster and time."""
    hours = {
        (each.cluster_id, edge - edge % HOUR)
        for each in window.extents
        for edge in edges
        if edge % HOUR and each.detail_from < edge < (each.recorded_until or 0)
    }
    if not hours:
        return
    cut, c = constants("cut_hours", ["cluster_id", "start_at"], sorted(hours)), table.c
    hour = cut.c.start_at
    is_in_hour = (c.cluster_id == cut.c.cluster_id) & (c.start_at >= hour) & (c.start_at < hour + HOUR)
    query = sa.select(table).join_from(cut, table, is_in_hour).where(c.end_at > edges[0], c.start_at < edges[-1])
    with window.connection.execute(query.order_by(c.cluster_id, c.start_at).execution_options(yield_per=500)) as rows:
        yield from rows


def estimated_times(connection: sa.Connection, names: Sequence[str], since: Millis, until: Millis) -> dict[str, Millis]:
    """For how long within a window the recorder measured several changes together, by cluster, where it did at all."""
    c, heads = pool_estimates.c, read_heads(connection, names).values()
    length = total(Least(c.end_at, number(until)) - Greatest(c.start_at, number(since)))
    query = sa.select(c.cluster_id, length.label("length")).where(c.cluster_id.in_([head.id for head in heads]))
    rows = connection.execute(query.where(c.start_at < until, c.end_at > since).group_by(c.cluster_id))
    lengths = {row.cluster_id: row.length for row in rows}
    return {head.name: lengths[head.id] for head in heads if head.id in lengths}
