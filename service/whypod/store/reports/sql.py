"""SQL arithmetic for reports that gives the same 64-bit results on both databases."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

from whypod.history.reports import Periods
from whypod.store.db.columns import DialectFunction, Text

Expression = sa.ColumnElement[Any]


class _Function(DialectFunction):
    type = sa.BigInteger()
    inherit_cache = True


class Position(_Function):
    inherit_cache = True
    forms = {"sqlite": "instr({}, {})", "postgresql": "strpos({}, {})"}


class Greatest(_Function):
    inherit_cache = True
    forms = {"sqlite": "max({}, {})", "postgresql": "greatest({}, {})"}


class Least(_Function):
    inherit_cache = True
    forms = {"sqlite": "min({}, {})", "postgresql": "least({}, {})"}


class JsonArray(DialectFunction):
    """An aggregate of all the values as JSON text. Those of one statement have their rows in the same order."""

    type = sa.Text()
    inherit_cache = True
    forms = {"sqlite": "json_group_array({})", "postgresql": "coalesce(CAST(json_agg({}) AS text), '[]')"}


def number(value: int) -> Expression:
    return sa.literal(value, sa.BigInteger)


def total(value: Expression) -> Expression:
    """A SUM that keeps its type. PostgreSQL would turn a sum of integers into a decimal."""
    return sa.cast(sa.func.sum(value), sa.Double if isinstance(value.type, sa.Float) else sa.BigInteger)


def one_if(condition: Expression) -> Expression:
    return sa.case((condition, number(1)), else_=number(0))


class _Uncached(sa.TextClause):
    """SQL text that is not cached. It differs each time, and would crowd everything else out of the cache."""

    inherit_cache = False


def constants(name: str, columns: list[str], rows: Sequence[tuple[int, ...]]) -> sa.CTE:
    """A table of integers. They are written into the statement, because the number of parameters is limited."""
    values = ", ".join(f"({', '.join(f'{each:d}' for each in row)})" for row in rows)
    named = (sa.literal_column(f"column{place}", sa.BigInteger).label(each) for place, each in enumerate(columns, 1))
    return sa.select(*named).select_from(_Uncached(f"(VALUES {values}) AS {name}_rows")).cte(name)


def literal_rows(
    connection: sa.Connection, types: Mapping[str, sa.types.TypeEngine[Any]], rows: Sequence[Sequence[Any]]
) -> sa.Subquery:
    """A table of numbers and texts, with columns of these types. All the rows are passed as one JSON parameter."""
    escape, dialect = Text().process_bind_param, connection.dialect
    stored = [[escape(each, dialect) if isinstance(each, str) else each for each in row] for row in rows]
    text = sa.literal(json.dumps(stored), sa.Text)
    is_sqlite = dialect.name == "sqlite"
    elements = sa.func.json_each(text) if is_sqlite else sa.func.jsonb_array_elements(sa.cast(text, JSONB))
    row = elements.table_valued("value").c.value
    values = (
        sa.func.json_extract(row, f"$[{place}]") if is_sqlite else row.op("->>")(sa.literal_column(str(place)))
        for place in range(len(types))
    )
    columns = zip(types.items(), values, strict=True)
    return sa.select(*(sa.cast(value, type_).label(name) for (name, type_), value in columns)).subquery()


def period_index(periods: Periods, moment: Expression) -> Expression:
    """The index of the period in which a moment lies.

    One division for each run of equally long periods, so a change of the clocks costs two more branches.
    """
    branches, first = [], 0
    for length, run in groupby(end - start for start, end in pairwise(periods.edges)):
        after = first + len(list(run))
        index = number(first) + (moment - number(periods.edges[first])) // number(length)
        branches.append((moment < number(periods.edges[after]), index))
        first = after
    return sa.case(*branches)
