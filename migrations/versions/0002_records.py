"""Waits, evictions, the use of pools, and notifications."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, SmallInteger

revision = "0002"
down_revision = "0001"

Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create_waits()
    _create_wait_causes()
    _create_wait_events()
    _create_evictions()
    _create_recorders()
    _create_pool_usage()
    _create_outbox()


def downgrade() -> None:
    for table in ("outbox", "notifiers", "pool_usage", "recorders", "evictions", "wait_events", "wait_causes", "waits"):
        op.drop_table(table)


def _row_key() -> list[Column[Any]]:
    return [Column("cluster_id", Integer, primary_key=True), Column("id", BigInteger, primary_key=True)]


def _pod_identity() -> list[Column[Any]]:
    names = ("namespace", "pod_name", "workload_kind", "workload_name")
    return [Column("pod_uid", LargeBinary, nullable=False), *(Column(name, Text, nullable=False) for name in names)]


def _create_waits() -> None:
    op.create_table(
        "waits",
        *_row_key(),
        Column("start_at", BigInteger, nullable=False),
        Column("end_at", BigInteger),
        Column("duration_class", SmallInteger, nullable=False),
        *_pod_identity(),
        Column("outcome", Text),
        Column("node_name", Text),
        Column("pool", Text),
        Column("cause", Text, nullable=False),
        Column("taint", Text),
        Column("message", Text),
        Column("detail", Text),
        Column("stuck_at", BigInteger),
        Column("causes", Integer, nullable=False, server_default="0"),
        sqlite_with_rowid=False,
    )
    traits = ["end_at", "cause", "causes", "outcome", "workload_kind"]
    moment = ["cluster_id", "duration_class", "end_at", "start_at"]
    op.create_index("waits_by_moment", "waits", [*moment, *traits[1:], "namespace", "workload_name", "taint", "pool"])
    op.create_index("waits_by_start", "waits", ["start_at", "cluster_id", "id", *traits])
    of_workload = ["workload_name", "cluster_id", "end_at", "start_at", "id", "namespace", "workload_kind"]
    op.create_index("waits_by_workload", "waits", of_workload)
    op.create_index("waits_by_cluster", "waits", ["cluster_id", "start_at", "id", *traits])
    op.create_index("waits_by_namespace", "waits", ["namespace", "start_at", "cluster_id", "id", *traits])
    is_open = sa.text("end_at IS NULL")
    op.create_index("waits_open", "waits", ["cluster_id", "start_at"], sqlite_where=is_open, postgresql_where=is_open)


def _create_wait_causes() -> None:
    op.create_table(
        "wait_causes",
        Column("cluster_id", Integer, primary_key=True),
        Column("wait_id", BigInteger, primary_key=True),
        Column("start_at", BigInteger, primary_key=True),
        Column("rank", SmallInteger, primary_key=True),
        Column("end_at", BigInteger),
        Column("cause", Text, nullable=False),
        Column("detail", Text),
        Column("pool", Text),
        sqlite_with_rowid=False,
    )
    op.create_index("wait_causes_by_detail", "wait_causes", ["cluster_id", "detail", "end_at"])


def _create_wait_events() -> None:
    op.create_table(
        "wait_events",
        Column("cluster_id", Integer, primary_key=True),
        Column("at", BigInteger, primary_key=True),
        Column("serial", BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )


def _create_evictions() -> None:
    op.create_table(
        "evictions",
        *_row_key(),
        Column("at", BigInteger, nullable=False),
        *_pod_identity(),
        Column("node_uid", LargeBinary, nullable=False),
        Column("node_name", Text, nullable=False),
        Column("pool", Text),
        Column("taint", Text, nullable=False),
        Column("tainted_at", BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_index("evictions_by_time", "evictions", ["at", "cluster_id", "id"])
    op.create_index("evictions_by_node", "evictions", ["node_uid"])


def _create_recorders() -> None:
    op.create_table(
        "recorders",
        Column("cluster_id", Integer, primary_key=True, autoincrement=False),
        Column("until", BigInteger, nullable=False),
        Column("sequence", BigInteger, nullable=False),
        Column("next_id", BigInteger, nullable=False),
    )


def _create_pool_usage() -> None:
    op.create_table(
        "pool_usage",
        Column("cluster_id", Integer, primary_key=True),
        Column("start_at", BigInteger, primary_key=True),
        Column("pool", Text, primary_key=True),
        Column("resource", Text, primary_key=True),
        Column("end_at", BigInteger, nullable=False),
        Column("requested", Double, nullable=False),
        Column("allocatable", Double, nullable=False),
        sqlite_with_rowid=False,
    )


def _create_outbox() -> None:
    op.create_table(
        "notifiers",
        Column("rule", Text, primary_key=True),
        Column("written_at", BigInteger, nullable=False),
        Column("state", LargeBinary, nullable=False),
    )
    op.create_table(
        "outbox",
        Column("id", Integer, primary_key=True),
        Column("destination", Text, nullable=False),
        Column("message_id", Text, nullable=False),
        Column("queued_at", BigInteger, nullable=False),
        Column("due_at", BigInteger, nullable=False),
        Column("attempts", Integer, nullable=False),
        Column("body", LargeBinary, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("outbox_by_destination", "outbox", ["destination", "id"])
