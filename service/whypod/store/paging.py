"""Keyset paging: a cursor holds the sort key of the last row, so rows that come and go do not shift a page."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import sqlalchemy as sa

from whypod.errors import InvalidInputError
from whypod.store.database import Query, Row

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: list[T]
    total_count: int
    has_next: bool
    end_cursor: str | None
    """None when the page is empty."""

    def with_items(self, items: list[U]) -> "Page[U]":
        return Page(items, self.total_count, self.has_next, self.end_cursor)


@dataclass(frozen=True, slots=True)
class Ordering:
    """The order of one list. Together its columns, which are integers or text, identify a row."""

    list_name: str
    columns: Sequence[sa.ColumnElement[Any]]
    descending: bool = False

    def page(
        self,
        connection: sa.Connection,
        query: Query,
        first: int,
        after: str | None,
        count: sa.ColumnElement[int] | None = None,
    ) -> Page[Row]:
        """`count` is a column that holds the number of all rows, for a query that is too costly to run twice."""
        if first < 0:
            raise InvalidInputError(f"A page cannot hold {first} items.")
        rest = query
        if after is not None:
            key, last = sa.tuple_(*self.columns), self._read_cursor(after)
            rest = rest.where(key < last if self.descending else key > last)
        order = [column.desc() if self.descending else column for column in self.columns]
        found = connection.execute(rest.order_by(*order).limit(first + 1)).all()
        rows, has_next = list(found[:first]), len(found) > first
        total = len(rows)
        if found and count is not None:
            total = found[0]._mapping[count]
        elif has_next or after is not None:
            counting = query.with_only_columns(sa.func.count(), maintain_column_froms=True)
            total = connection.execute(counting).scalar_one()
        return Page(rows, total, has_next, self.cursor(rows[-1]) if rows else None)

    def cursor(self, row: Row) -> str:
        values = [self.list_name, *(row._mapping[column] for column in self.columns)]
        return base64.urlsafe_b64encode(json.dumps(values, separators=(",", ":")).encode()).decode()

    def _read_cursor(self, cursor: str) -> sa.Tuple:
        try:
            decoded = json.loads(base64.b64decode(cursor, altchars=b"-_", validate=True))
        except (ValueError, RecursionError):
            decoded = None
        match decoded:
            case [self.list_name, *values] if len(values) == len(self.columns) and all(
                map(_fits, values, self.columns)
            ):
                types = [sa.BigInteger() if _is_integer(column) else column.type for column in self.columns]
                return sa.tuple_(*map(sa.literal, values, types))
        raise InvalidInputError("The cursor is not one that this list gave out. Pass the end cursor of a page of it.")


def _is_integer(column: sa.ColumnElement[Any]) -> bool:
    return isinstance(column.type, sa.Integer)


def _fits(value: object, column: sa.ColumnElement[Any]) -> bool:
    return type(value) is int and abs(value) < 2**63 if _is_integer(column) else isinstance(value, str)
