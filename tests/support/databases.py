"""New SQLite databases that already have their tables. They are copies, since migrating outlasts most tests."""

import tempfile
from functools import cache
from pathlib import Path

from whypod.store.store import Store


def new_sqlite_url(folder: Path, name: str = "whypod.db") -> str:
    """Make a database with tables but no data in a folder, unless it is there already, and return its URL."""
    file = folder / name
    if not file.exists():
        file.touch(0o600)
        file.write_bytes(_migrated_file())
    return f"sqlite:///{file}"


def new_store(folder: Path, name: str = "whypod.db") -> Store:
    """Make such a database, and open it."""
    return Store.open(new_sqlite_url(folder, name))


@cache
def _migrated_file() -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "whypod.db"
        Store.open(f"sqlite:///{file}").close()
        return file.read_bytes()
