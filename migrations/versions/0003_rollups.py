"""Daily roll-ups for reports, and tallies for counts."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, SmallInteger

revision = "0003"
down_revision = "0002"

Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_WORKLOAD = ["namespace", "workload_kind", "workload_name"]
_ROLLUPS = {
    "daily_taints": (["pool", "taint"], ["node_time", "additions"]),
    "daily_flaps": (["pool", "node", "taint"], ["additions"]),
    "daily_waits": (["pool", *_WORKLOAD, "cause", "taint"], ["seconds", "waited", "waits"]),
    "daily_evictions": (["pool", *_WORKLOAD, "taint"], ["evictions"]),
    "daily_usage": (["pool", "resource"], ["requested", "allocatable"]),
    "daily_observation": ([], ["observed", "elapsed"]),
}
_TAINT_TRAITS: dict[str, Any] = {
    **dict.fromkeys(("key", "effect", "pool", "value", "added_by_manager"), Text),
    "last_seen_absent_at": SmallInteger,
}
_TALLIES: dict[str, dict[str, Any]] = {
    "taint_tallies": _TAINT_TRAITS,
    "labelled_taint_tallies": {**_TAINT_TRAITS, "node_labels_id": BigInteger},
    "wait_tallies": {"cause": Text, "causes": Integer, "outcome": Text, "workload_kind": Text},
}


def upgrade() -> None:
    _create_rollups()
    _create_tallies()


def downgrade() -> None:
    for table in (*_ROLLUPS, "rollup_ranges", *_TALLIES, "tally_ranges"):
        op.drop_table(table)


def _create_rollups() -> None:
    op.create_table(
        "rollup_ranges",
        Column("cluster_id", Integer, primary_key=True, autoincrement=False),
        Column("start_at", BigInteger, nullable=False),
        Column("end_at", BigInteger, nullable=False),
        Column("summed_until", BigInteger),
    )
    for name, (keys, numbers) in _ROLLUPS.items():
        op.create_table(
            name,
            Column("cluster_id", Integer, nullable=False),
            Column("at", BigInteger, nullable=False),
            *(Column(key, Text, nullable=False) for key in keys),
            *(Column(number, Double if name == "daily_usage" else BigInteger, nullable=False) for number in numbers),
        )
        op.create_index(f"{name}_by_day", name, ["cluster_id", "at"])


def _create_tallies() -> None:
    op.create_table(
        "tally_ranges",
        Column("cluster_id", Integer, primary_key=True, autoincrement=False),
        Column("start_at", BigInteger, nullable=False),
        Column("end_at", BigInteger, nullable=False),
    )
    for name, traits in _TALLIES.items():
        op.create_table(
            name,
            Column("cluster_id", Integer, primary_key=True),
            Column("at", BigInteger, primary_key=True),
            Column("serial", Integer, primary_key=True),
            Column("duration_class", SmallInteger, nullable=False),
            Column("count", Integer, nullable=False),
            *(Column(trait, kind) for trait, kind in traits.items()),
            sqlite_with_rowid=False,
        )
