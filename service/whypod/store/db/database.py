"""Opens connections and transactions on SQLite or PostgreSQL, and has small helpers for queries."""

import copy
import secrets
import sqlite3
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import platformdirs
import sqlalchemy as sa
import structlog
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler

from whypod.core.deadlines import interruptible
from whypod.core.errors import DatabaseUnavailableError, InvalidInputError, UnavailableError
from whypod.kube.visibility import VisibleNamespaces

T = TypeVar("T")
Query = sa.Select[*tuple[Any, ...]]
Row = sa.Row[*tuple[Any, ...]]
Condition = sa.ColumnElement[bool]
ScopeFilter = Callable[[str], VisibleNamespaces | None]
"""Takes a cluster's name, and returns the namespaces that may be read there, or None if the cluster is hidden."""

_log = structlog.get_logger()
_LOCK_WAIT_SECONDS = 30
_SIDE_FILE_SUFFIXES = ("-wal", "-shm", "-journal")
_URL_FORMS = "Write it like sqlite:////var/lib/whypod/whypod.db or postgresql://user:password@host/database."
# A process that froze inside a transaction would otherwise keep its cluster's row locked against a takeover.
_POSTGRESQL_TIMEOUTS = (
    "SELECT set_config('idle_in_transaction_session_timeout', '10s', true),"
    f" set_config('lock_timeout', '{_LOCK_WAIT_SECONDS}s', true)"
)
# Without these, a server that vanishes from the network holds a thread for a quarter of an hour.
_POSTGRESQL_OPTIONS = {
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
    "client_encoding": "utf8",
}


def default_database_url() -> str:
    """The URL of a SQLite file in the user's data folder."""
    path = platformdirs.user_data_path("whypod", appauthor=False) / "whypod.db"
    return sa.URL.create("sqlite", database=str(path)).render_as_string()


class Database:
    """Hands out transactions, and turns the database's failures into `UnavailableError`."""

    def __init__(self, url: str, *, as_it_is: bool = False) -> None:
        """Prepare to connect. With `as_it_is`, no folder is made, and a file keeps its mode and journal mode."""
        parsed = _parse(url)
        # The query may hold a password too.
        self.name = parsed.set(query={}).render_as_string(hide_password=True)
        self._scope_filter: ScopeFilter | None = None
        self._hides_users = False
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self.identity = secrets.token_hex(6)
        """A random id that tells this process's leases and write transactions from those of others."""
        labelled = f"{_POSTGRESQL_TIMEOUTS}, set_config('application_name', 'whypod {self.identity}', true)"
        self._begin_writing = "BEGIN IMMEDIATE" if self.is_sqlite else labelled
        try:
            self.engine = _sqlite_engine(parsed, as_it_is) if self.is_sqlite else _postgresql_engine(parsed)
        except (sa.exc.ArgumentError, ValueError):
            raise InvalidInputError(f"The database URL {self.name} has an invalid option. {_URL_FORMS}") from None
        except OSError as error:
            raise DatabaseUnavailableError(f"Cannot use the database {self.name}: {error}") from error

    def scoped(self, scope_filter: ScopeFilter) -> "Database":
        """A database that shares these connections, and whose queries can see the scope filter."""
        narrower = copy.copy(self)
        narrower._scope_filter = scope_filter
        return narrower

    def without_users(self) -> "Database":
        """A database that shares these connections, and whose queries do not say who made a change."""
        narrower = copy.copy(self)
        narrower._hides_users = True
        return narrower

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An INSERT that can be given an ON CONFLICT clause."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def close(self) -> None:
        self.engine.dispose()

    def await_server(self, seconds: float) -> None:
        """Wait until PostgreSQL accepts connections, or the time is up. A wrong password is not waited for."""
        if self.is_sqlite or not seconds:
            return
        from psycopg import ProgrammingError, conninfo, pq

        options = self.engine.dialect.create_connect_args(self.engine.url)[1]
        try:
            address = conninfo.make_conninfo(**{key: value for key, value in options.items() if key != "context"})
        except ProgrammingError:
            return  # The first connection names the bad option.
        deadline, is_first = time.monotonic() + seconds, True
        while pq.PGconn.ping(address.encode()) in (pq.Ping.REJECT, pq.Ping.NO_RESPONSE) and time.monotonic() < deadline:
            if is_first:
                _log.warning("waiting for the database", database=self.name, seconds=seconds)
            is_first = False
            time.sleep(0.25)

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Open a transaction whose queries all see the database as it was at one moment."""
        with self._connect() as connection, interruptible(partial(self._interrupt, connection)):
            if self._scope_filter or self._hides_users:
                connection.execution_options(scope_filter=self._scope_filter, hides_users=self._hides_users)
            if self.is_sqlite:
                driver: Any = connection.connection.driver_connection
                driver.execute("BEGIN")  # It cannot fail, and takes far less than SQLAlchemy's way to it.
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    def later(self, question: Callable[[sa.Connection], T]) -> Callable[[], T]:
        """Defer a query: the function returned runs it on its first call, in a transaction of its own."""

        @cache
        def answer() -> T:
            with self.read() as connection:
                return question(connection)

        return answer

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with self._connect() as connection:
            connection.exec_driver_sql(self._begin_writing)
            yield connection
            connection.commit()

    def end_transactions_of(self, identity: str) -> None:
        """End a frozen process's transactions. PostgreSQL's idle timeout misses one that froze while sending."""
        if not self.is_sqlite:
            ending = sa.text("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = :name")
            try:
                with self.read() as connection:
                    connection.execute(ending, {"name": f"whypod {identity}"})
            except UnavailableError as error:
                _log.warning("cannot end a silent collector's transactions", reason=str(error))

    def analyze(self, tables: Iterable[sa.Table]) -> None:
        """Update PostgreSQL's statistics after a bulk load. Until then it scans a whole cluster for each lookup."""
        if not self.is_sqlite:
            with suppress(UnavailableError), self.write() as connection:
                connection.exec_driver_sql(f"ANALYZE (SKIP_LOCKED) {', '.join(table.name for table in tables)}")

    def _interrupt(self, connection: sa.Connection) -> None:
        """End the running statement, from another thread."""
        with suppress(sa.exc.SQLAlchemyError, self.engine.dialect.loaded_dbapi.Error):
            driver: Any = connection.connection.driver_connection
            if self.is_sqlite:
                driver.interrupt()
            else:
                driver.cancel_safe(timeout=5)

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).strip().partition("\n")[0]
            raise DatabaseUnavailableError(f"Cannot use the database {self.name}: {cause}") from error
        except sa.exc.TimeoutError as error:
            raise DatabaseUnavailableError(f"Cannot use the database {self.name}: all connections are busy") from error


def scope_filter_of(connection: sa.Connection) -> ScopeFilter | None:
    scope_filter: ScopeFilter | None = connection.get_execution_options().get("scope_filter")
    return scope_filter


def shows_users(connection: sa.Connection) -> bool:
    return not connection.get_execution_options().get("hides_users")


def using(index: sa.Index, query: Query) -> Query:
    """Make SQLite use an index. It has no statistics, and estimates a whole cluster's rows at about ten."""
    assert index.table is not None
    return query.with_hint(index.table, f"INDEXED BY {index.name}", "sqlite")


def distinct_values(connection: sa.Connection, index: sa.Index) -> list[str]:
    """The distinct values of an index's first column, with one lookup each. DISTINCT would read the whole index."""
    column = index.columns[0]
    least = using(index, sa.select(sa.func.min(column).label("value")))
    found = least.cte(recursive=True)
    following = least.where(column > found.c.value).scalar_subquery()
    found = found.union_all(sa.select(following).where(found.c.value.is_not(None)))
    return list(connection.scalars(sa.select(found.c.value).where(found.c.value.is_not(None))))


def chunks(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    """Split items into lists of at most that size. The default suits an IN list."""
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def _parse(url: str) -> sa.URL:
    try:
        parsed = sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        raise InvalidInputError(f"Cannot read the database URL. {_URL_FORMS}") from None
    # The rest of the password would be taken for the host and the path, which errors name.
    if parsed.password is not None and url.partition("://")[2].partition(":")[2].count("@") > 1:
        raise InvalidInputError("Cannot read the database URL. Write an @ in its password as %40.")
    if parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return parsed.set(drivername="postgresql")
    if parsed.drivername not in ("sqlite", "sqlite+pysqlite"):
        raise InvalidInputError(f"whypod cannot use a {parsed.drivername} database URL. {_URL_FORMS}")
    if parsed.database in (None, "", ":memory:"):
        raise InvalidInputError(f"A SQLite database URL must name a file. {_URL_FORMS}")
    return parsed


def _postgresql_engine(url: sa.URL) -> sa.Engine:
    url = url.set(query={**_POSTGRESQL_OPTIONS, **url.query})
    # A prepared statement outlives its transaction, and behind PgBouncer the next one may run on another connection.
    # For the same reason, every setting and lock that whypod takes must end with its transaction.
    options = {"prepare_threshold": None}
    return sa.create_engine(
        url, connect_args=options, pool_size=10, max_overflow=20, pool_pre_ping=True, hide_parameters=True
    )


class _HintingCompiler(SQLiteCompiler):
    def get_from_hint_text(self, table: sa.FromClause, text: str | None) -> str | None:
        return text


def _sqlite_engine(url: sa.URL, as_it_is: bool) -> sa.Engine:
    # The driver's own transactions cover neither reads nor DDL, so `Database` begins them itself.
    options = {"isolation_level": None, "timeout": _LOCK_WAIT_SECONDS}
    engine = sa.create_engine(url, connect_args=options, pool_size=10, max_overflow=-1, hide_parameters=True)
    engine.dialect.statement_compiler = _HintingCompiler
    if not as_it_is:
        path = Path(url.database or "")
        if url.query.get("uri"):
            path = Path(unquote(urlsplit(url.database or "").path))
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        sa.event.listen(engine, "do_connect", lambda *_: make_private(path))
        sa.event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            # Switching a new file to WAL does not wait for another process that is doing the same.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")


def make_private(database_file: Path) -> None:
    """Create the file for its owner alone, or close an existing one and its side files to other users.

    The database describes every cluster. SQLite gives a new side file the mode of the database.
    """
    path = database_file.resolve()
    # An existing file must not be opened: closing it again would release this process's SQLite locks on it.
    # Where it cannot be created, SQLite fails next, and reports the cause.
    with suppress(OSError):
        path.touch(0o600, exist_ok=False)
    for file in (path, *(path.with_name(path.name + suffix) for suffix in _SIDE_FILE_SUFFIXES)):
        try:
            _close_to_others(file)
        except FileNotFoundError:
            continue
        except OSError as error:
            _log.warning("every user can read the database", file=str(file), reason=error.strerror)


def _close_to_others(file: Path) -> None:
    """Remove other users' access. A group that may write keeps its own, as it needs to with a pod's fsGroup."""
    mode = file.stat().st_mode
    if stat.S_ISREG(mode) and mode & stat.S_IRWXO:
        file.chmod(mode & (0o770 if mode & stat.S_IWGRP else 0o700))
