"""A real PostgreSQL server on loopback."""

import itertools
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg import sql

from tests.support import programs
from tests.support.processes import Process, free_port
from tests.support.slow import require_slow_mark
from whypod.core.lazy import lazy
from whypod.store.store import Store

_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "full_page_writes": "off",
    "dynamic_shared_memory_type": "mmap",  # Leaves nothing in /dev/shm after a kill.
}


class Postgres:
    """A running PostgreSQL server, as a context manager. Its data is removed afterwards."""

    def __init__(self) -> None:
        self.bin = programs.postgresql()
        self.port = free_port()
        self.password = secrets.token_hex(16)
        self._numbers = itertools.count(1)
        self._process: Process | None = None

    def __enter__(self) -> Self:
        require_slow_mark("PostgreSQL")
        # PostgreSQL refuses to run as root, and nobody else may enter root's pytest folder or, perhaps, its TMPDIR.
        is_root = os.geteuid() == 0
        self.folder = Path(tempfile.mkdtemp(prefix="whypod-postgres-", dir="/tmp" if is_root else None))
        self.log = self.folder / "postgres.log"
        self._options: dict[str, Any] = {"cwd": self.folder, "env": {"PATH": os.defpath, "LC_ALL": "C"}}
        try:
            password_file = self.folder / "password"
            password_file.write_text(self.password)
            self.log.touch()
            if is_root:
                user = pwd.getpwnam("nobody")
                self._options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
                for path in (password_file, self.folder):
                    os.chown(path, user.pw_uid, user.pw_gid)
            self._initialize(password_file)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self) -> None:
        """Start the server unless it runs. The port and the data stay the same across restarts."""
        if self._process and self._process.running:
            return
        settings = [f"--{name}={value}" for name, value in _SETTINGS.items()]
        command = [self.bin / "postgres", "-D", self.folder / "data", "-p", str(self.port), *settings]
        self._process = Process(command, self.log, last_signal=signal.SIGQUIT, **self._options)
        self._process.wait_until(self._accepts_connections)

    def stop(self) -> None:
        """Shut down at once, cutting off every client."""
        if self._process:
            self._process.stop(signal.SIGINT)
            self._process = None

    def url(self, database: str = "postgres") -> str:
        """A URL that both SQLAlchemy and libpq accept."""
        return f"postgresql://whypod:{self.password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, *, migrated: bool = False) -> str:
        """Make an empty database, or one with whypod's tables, and return its URL."""
        name, template = f"test_{next(self._numbers)}", self._migrated_template if migrated else "template1"
        statement = sql.SQL("CREATE DATABASE {} TEMPLATE {} STRATEGY FILE_COPY")
        self._execute(statement.format(sql.Identifier(name), sql.Identifier(template)))
        return self.url(name)

    @lazy
    def _migrated_template(self) -> str:
        url = self.create_database()
        Store.open(url).close()
        return url.rpartition("/")[2]

    def drop_database(self, url: str) -> None:
        name = url.rpartition("/")[2]
        self._execute(sql.SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(sql.Identifier(name)))

    def _initialize(self, password_file: Path) -> None:
        command = [
            self.bin / "initdb",
            f"--pgdata={self.folder / 'data'}",
            "--username=whypod",
            f"--pwfile={password_file}",
            "--auth=scram-sha-256",
            "--no-sync",
            "--set=scram_iterations=1",  # Each connection would take 4,096 rounds of hashing.
            "--encoding=UTF8",
            # Most real servers sort text by language, not by byte as SQLite does.
            "--locale-provider=icu",
            "--icu-locale=en-US",
        ]
        result = subprocess.run(command, capture_output=True, text=True, **self._options)
        if result.returncode:
            raise RuntimeError(f"initdb failed: {result.stderr}")

    def _execute(self, statement: sql.SQL | sql.Composed) -> None:
        with psycopg.connect(self.url(), autocommit=True, connect_timeout=10) as connection:
            connection.execute(statement)

    def _accepts_connections(self) -> bool:
        try:
            self._execute(sql.SQL("SELECT 1"))
        except psycopg.OperationalError:
            return False
        return True
