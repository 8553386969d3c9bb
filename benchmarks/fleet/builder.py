"""Writes the generated fleet, with its history, into a SQLite file."""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path

from benchmarks.databases import url_of
from benchmarks.fleet.past import COLUMNS, HistoryRows
from benchmarks.fleet.plan import END, FleetPlan
from benchmarks.fleet.present import write_present
from whypod.ingest.retention import prune_cluster
from whypod.settings import Settings
from whypod.store.store import Store


def build(plan: FleetPlan, file: Path) -> None:
    with Store.open(url_of(file)) as store:
        for cluster in plan.clusters:
            write_present(store, cluster)
    write_past(plan, file)
    run_retention(plan, file)


def write_past(plan: FleetPlan, file: Path) -> None:
    """Insert the history rows directly, replacing the present nodes' spans. The real writer would take days."""
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
        indexes = connection.execute("SELECT name, tbl_name, sql FROM sqlite_master WHERE type = 'index'")
        postponed = {name: sql for name, table, sql in indexes if table in COLUMNS and sql}
        for name in postponed:
            connection.execute(f"DROP INDEX {name}")
        for table in ("taint_spans", "label_spans", "node_spans", "node_labels"):
            connection.execute(f"DELETE FROM {table}")
        connection.execute("UPDATE facts SET start_at = ? WHERE kind = 'Namespace'", (plan.start,))
        ids = dict(connection.execute("SELECT name, id FROM clusters"))
        for cluster in plan.clusters:
            past, number = HistoryRows(cluster), ids[cluster.name]
            for table, rows in past.rows.items():
                names = COLUMNS[table].split()
                values = f"{number}{', ?' * len(names)}"
                connection.executemany(f"INSERT INTO {table} (cluster_id, {', '.join(names)}) VALUES ({values})", rows)
            connection.execute(
                "UPDATE clusters SET first_at = ?, next_id = ? WHERE id = ?", (plan.start, past.next_id, number)
            )
            connection.execute("UPDATE recorders SET next_id = ? WHERE cluster_id = ?", (past.next_id, number))
            connection.commit()
        for sql in postponed.values():
            connection.execute(sql)


class _WithoutPauses(threading.Event):
    """A stop event that never waits, so that pruning does not pause for other writers."""

    def wait(self, timeout: float | None = None) -> bool:
        return False


def run_retention(plan: FleetPlan, file: Path) -> None:
    with Store.open(url_of(file)) as store:
        for record in store.reader.clusters():
            prune_cluster(store, record, Settings(detail_days=plan.size.days), END, _WithoutPauses())
