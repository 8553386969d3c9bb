"""Inserts many rows, converting their values by column. SQLAlchemy's way, row by row, takes longer than the insert."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import sqlalchemy as sa

from whypod.store.db.columns import Text, Uid


def insert_rows(
    connection: sa.Connection, table: sa.Table, rows: Sequence[Mapping[str, Any]], *, only_new: bool = False
) -> int:
    """Insert rows and count them. With `only_new`, a row whose key is taken is left out."""
    on_conflict = " ON CONFLICT DO NOTHING" if only_new else ""
    dialect = connection.dialect
    columns = []
    for column in table.c:
        values = [row.get(column.name) for row in rows]
        if isinstance(column.type, Text | Uid):
            values = list(map(column.type.process_bind_param, values, repeat(dialect)))
        columns.append(values)
    if dialect.name == "sqlite":
        statement = f"{table.insert().compile(dialect=dialect)}{on_conflict}"
        return connection.exec_driver_sql(statement, list(zip(*columns, strict=True))).rowcount
    # One statement with an array for each column. Nothing is prepared, so one for each row would be planned anew.
    quote = dialect.identifier_preparer.quote
    names = ", ".join(quote(column.name) for column in table.c)
    types = (column.type.compile(dialect).partition(" COLLATE ")[0] for column in table.c)
    arrays = ", ".join(f"%s::{name}[]" for name in types)
    statement = f"INSERT INTO {quote(table.name)} ({names}) SELECT * FROM unnest({arrays}){on_conflict}"
    return connection.exec_driver_sql(statement, tuple(columns)).rowcount
