"""Finding the rows that held at a moment, at a cost that does not grow with the history.

A row holds from `start_at` up to, but not at, `end_at`. One of duration class c lasted at most 4**c ms, so if it
held at some moment it ended within 4**c ms of it. That makes one short index range for each class.
"""

from typing import Any

import sqlalchemy as sa

from whypod.kube.base import Millis
from whypod.store.database import Condition, Query, using

OPEN = 0
_SHORTEST = 5  # A second or less.
_LONGEST = 18  # Over 200 days, with no upper bound.
CLOSED_CLASSES = range(_SHORTEST, _LONGEST + 1)


def duration_class(duration: Millis) -> int:
    logarithm = (max(duration - 1, 0).bit_length() + 1) // 2
    return min(max(logarithm, _SHORTEST), _LONGEST)


def holding(index: sa.Index, at: Millis | None, *conditions: Condition) -> Query | sa.CompoundSelect[*tuple[Any, ...]]:
    """The rows of the index's table at that moment, or now. The conditions must fix the index's leading columns."""
    assert index.table is not None
    c = index.table.c
    rows = using(index, sa.select(index.table).where(*conditions))
    if at is None:
        return rows.where(c.duration_class == OPEN)
    rows = rows.where(c.start_at <= at)
    ended_later = rows.where(c.end_at > at)
    return sa.union_all(
        rows.where(c.duration_class == OPEN),
        *(ended_later.where(c.duration_class == each, c.end_at <= at + 4**each) for each in range(_SHORTEST, _LONGEST)),
        ended_later.where(c.duration_class == _LONGEST),
    )
