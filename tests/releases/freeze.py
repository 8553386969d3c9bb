"""Keeps what this release promises, for later ones to be tested against: .venv/bin/python -m tests.releases.freeze"""

import gzip
import json
import shutil
import sqlite3
import subprocess
import tempfile
import threading
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.fleet.scope.neighbours import NOW, write_history
from tests.ingest.recorder.watching import Watched, at, replica, web
from tests.releases.sample import MONTH_END, sample_facts
from tests.releases.surface import surface
from tests.support.objects import claim, pod_of, workload
from tests.support.postgres import Postgres
from whypod.demo import load_sample_fleet
from whypod.fleet.scope.scope import EVERYTHING
from whypod.ingest.retention import prune_cluster
from whypod.server.auth.tokens import create_token
from whypod.settings import Settings
from whypod.store.store import Store

HERE = Path(__file__).parent
DAY = 86_400
TAINT = "maintenance=yes:NoSchedule"


def _write_month(store):
    """A taint stands for two hours on day 1, which is rolled up, and on day 20. Day 25 goes unwatched."""
    database = workload("StatefulSet", "db", claims=["data"])
    lasting = [web(), database, claim("data"), pod_of(database, "db-0", on="web-1")]
    with store.writer("archive", interval=40 * DAY * 1000) as writer:
        cluster = Watched(store, writer, "archive")
        cluster.begin(*lasting)
        for start in (DAY, 20 * DAY):
            name = f"api-{start // DAY}"
            cluster.put(start, web("web-1", TAINT))
            cluster.put(start + 3600, replica(name, start + 3600, refused="0/1 nodes are available."))
            cluster.commit(start + 3660)
            cluster.put(start + 7200, web(), replica(name, start + 3600, on="web-1"))
            cluster.delete(start + 9000, replica(name))
            cluster.commit(start + 9000)
        cluster.commit(25 * DAY)
        cluster.return_from_outage(26 * DAY, *lasting)
        cluster.record(30 * DAY)
    prune_cluster(store, store.reader.cluster("archive"), Settings(detail_days=15), at(30 * DAY), threading.Event())


def _write(url, folder):
    """Fill the database, and keep a token for it and what it says of the sample fleet."""
    kind = url.partition(":")[0]
    with Store.open(url) as store:
        write_history(store)
        _write_month(store)
        load_sample_fleet(store, MONTH_END)
        store.alias_inputs.salt()
        (folder / f"{kind}.token").write_text(create_token(store.tokens, "portal", EVERYTHING, NOW, None) + "\n")
        (folder / f"{kind}.sample.json.gz").write_bytes(
            gzip.compress(json.dumps(sample_facts(store)).encode(), mtime=0)
        )


def freeze(folder):
    folder.mkdir()  # What a release has promised is never written again.
    shutil.copy(HERE.parents[1] / "schema.graphql", folder)
    (folder / "surface.txt").write_text("\n".join(surface()) + "\n")
    with tempfile.TemporaryDirectory() as scratch:
        _write(f"sqlite:///{scratch}/whypod.db", folder)
        with closing(sqlite3.connect(f"{scratch}/whypod.db")) as connection:
            connection.execute("VACUUM")
        (folder / "sqlite.db.gz").write_bytes(gzip.compress(Path(scratch, "whypod.db").read_bytes(), mtime=0))
    with Postgres() as server:
        url = server.create_database()
        _write(url, folder)
        dump = subprocess.run([server.bin / "pg_dump", "--no-owner", url], check=True, capture_output=True).stdout
        (folder / "postgresql.sql.gz").write_bytes(gzip.compress(dump, mtime=0))


if __name__ == "__main__":
    freeze(HERE / version("whypod"))
