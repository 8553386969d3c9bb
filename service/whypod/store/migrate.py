"""Bringing a database's tables up to date."""

import threading
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from whypod.errors import ConflictError
from whypod.store.database import Database

_ADVISORY_LOCK = int.from_bytes(b"whypod")
_alembic_globals = threading.Lock()


def migrate(database: Database) -> None:
    revisions = [script.revision for script in ScriptDirectory.from_config(alembic_config()).walk_revisions()]
    with database.read() as connection:
        current = MigrationContext.configure(connection).get_current_revision()
    if current == revisions[0]:
        return
    if current is not None and current not in revisions:
        raise ConflictError(
            f"The database {database.name} was written by a newer whypod, or by another program: it has revision"
            f" {current}, and this release knows up to {revisions[0]}. Upgrade whypod, or use another database."
        )
    with _alembic_globals, database.write() as connection:
        if not database.is_sqlite:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.literal(_ADVISORY_LOCK, sa.BigInteger))))
        command.upgrade(alembic_config(connection), "head")


def alembic_config(connection: sa.Connection | None = None) -> Config:
    package = Path(__file__).resolve().parents[1]
    # A wheel has them inside the package, a checkout at its top.
    folder = package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    return config
