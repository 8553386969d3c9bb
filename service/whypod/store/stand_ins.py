"""What the stand-ins for node names are made from."""

import secrets

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from whypod.store.database import Database, using
from whypod.store.tables import node_spans, salts


def salt(database: Database) -> bytes:
    """Random, and the same for every process that uses the database."""
    with database.read() as connection:
        if found := connection.scalar(sa.select(salts.c.salt)):
            return bytes(found)
    insert = (sqlite.insert if database.is_sqlite else postgresql.insert)(salts)
    with database.write() as connection:
        connection.execute(insert.values(id=1, salt=secrets.token_bytes(32)).on_conflict_do_nothing())
        return bytes(connection.execute(sa.select(salts.c.salt)).scalar_one())


def node_names(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(using(node_spans.by_node_name, sa.select(node_spans.table.c.node_name).distinct())))
