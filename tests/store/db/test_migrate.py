import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory

from whypod.core.errors import ConflictError
from whypod.store.db.migrate import _revisions, alembic_config
from whypod.store.db.tables import metadata
from whypod.store.store import Store


def described(connection):
    """Alembic's comparison overlooks primary keys, collations, table options and the conditions of indexes."""
    reflected = sa.MetaData()
    reflected.reflect(connection, only=list(metadata.tables))
    statements = [sa.schema.CreateTable(table) for table in reflected.tables.values()]
    statements += [sa.schema.CreateIndex(index) for table in reflected.tables.values() for index in table.indexes]
    return sorted(str(statement.compile(connection)) for statement in statements)


def test_revisions_make_the_declared_tables_and_can_be_undone(database):
    with database.write() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        migrated = described(connection)
        command.downgrade(alembic_config(connection), "base")
        assert sa.inspect(connection).get_table_names() == ["alembic_version"]
        metadata.create_all(connection)
        assert described(connection) == migrated
        metadata.drop_all(connection)
        command.upgrade(alembic_config(connection), "head")
        assert described(connection) == migrated


def test_the_files_are_named_after_their_revisions():
    assert _revisions() == [each.revision for each in ScriptDirectory.from_config(alembic_config()).walk_revisions()]


def test_a_newer_database_is_refused(database, database_url):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(ConflictError, match=r"newer whypod.*9999"):
        Store.open(database_url)


@pytest.mark.slow
def test_processes_can_start_together(empty_database_url):
    script = "from whypod.store.store import Store; print(flush=True); Store.open(input()).close()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(empty_database_url, file=process.stdin, flush=True)
    for process in processes:
        process.communicate()
    assert [process.returncode for process in processes] == [0, 0]
