"""Clusters, their facts and pods, the spans of taints and labels, gaps, and API tokens."""

from typing import Any

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, SmallInteger

revision = "0001"
down_revision = None

Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _create_clusters()
    _create_api_tokens()
    op.create_table(
        "salts",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("salt", LargeBinary, nullable=False),
    )
    op.create_table(
        "seen_requests",
        Column("digest", LargeBinary, primary_key=True),
        Column("expires_at", BigInteger, nullable=False),
    )
    _create_facts()
    _create_pods()
    _create_node_labels()
    _create_spans("taint_spans", Column("node_labels_id", BigInteger, nullable=False))
    _create_spans("label_spans")
    _create_spans("node_spans")
    moment = ["cluster_id", "duration_class", "end_at", "start_at"]
    traits = ["key", "effect", "pool", "value", "added_by_manager", "last_seen_absent_at", "node_labels_id"]
    op.create_index("taint_spans_by_moment", "taint_spans", [*moment, *traits])
    op.create_index(
        "label_spans_by_value", "label_spans", ["key", "value", "cluster_id", "start_at", "end_at", "node_uid"]
    )
    is_changed = "last_seen_absent_at IS NOT NULL OR end_reason != 'NODE_DELETED'"
    _create_partial_index("label_spans_changed", "label_spans", ["cluster_id", "key", "end_at"], is_changed)
    counted = ["start_at", "cluster_id", "id", "end_at", "effect", "key"]
    op.create_index("taint_spans_by_pool", "taint_spans", ["pool", *counted])
    op.create_index("taint_spans_by_manager", "taint_spans", ["added_by_manager", *counted])


def downgrade() -> None:
    for table in ("label_spans", "taint_spans", "pod_labels", "pod_statuses", "pods", "facts", "contents", "gaps"):
        op.drop_table(table)
    op.drop_table("node_spans")
    op.drop_table("node_labels")
    op.drop_table("api_tokens")
    op.drop_table("seen_requests")
    op.drop_table("salts")
    op.drop_table("collectors")
    op.drop_table("clusters")


def _row_key() -> list[Column[Any]]:
    return [Column("cluster_id", Integer, primary_key=True), Column("id", BigInteger, primary_key=True)]


def _interval() -> list[Column[Any]]:
    return [
        Column("start_at", BigInteger, nullable=False),
        Column("end_at", BigInteger),
        Column("duration_class", SmallInteger, nullable=False),
    ]


def _create_partial_index(name: str, table: str, columns: list[str], where: str) -> None:
    op.create_index(name, table, columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _create_clusters() -> None:
    op.create_table(
        "clusters",
        Column("id", Integer, primary_key=True),
        Column("name", Text, nullable=False),
        Column("snapshot_interval", BigInteger),
        Column("sequence", BigInteger, nullable=False),
        Column("revision", BigInteger, nullable=False),
        Column("next_id", BigInteger, nullable=False),
        Column("staging", Boolean, nullable=False),
        Column("first_at", BigInteger),
        Column("as_of", BigInteger),
        Column("nodes_seen_at", BigInteger),
        Column("failure", Text),
        Column("lease_holder", Text),
        Column("lease_expires_at", BigInteger),
        Column("horizon", BigInteger),
        Column("cleared_to", BigInteger),
        Column("pruned_sequence", BigInteger),
        Column("spared_until", BigInteger),
        Column("terms", Text),
        sqlite_autoincrement=True,
    )
    op.create_index("clusters_by_name", "clusters", ["name"], unique=True)
    op.create_table(
        "collectors",
        Column("identity", Text, primary_key=True),
        Column("cluster", Text, primary_key=True),
        Column("expires_at", BigInteger, nullable=False),
        Column("failed_at", BigInteger),
    )
    op.create_table(
        "gaps",
        Column("cluster_id", Integer, primary_key=True),
        Column("end_at", BigInteger, primary_key=True),
        Column("start_at", BigInteger, nullable=False),
        Column("reason", Text, nullable=False),
        sqlite_with_rowid=False,
    )


def _create_facts() -> None:
    op.create_table(
        "contents",
        *_row_key(),
        Column("digest", LargeBinary, nullable=False),
        Column("body", LargeBinary, nullable=False),
    )
    op.create_index("contents_by_digest", "contents", ["digest", "cluster_id"], unique=True)
    op.create_table(
        "facts",
        *_row_key(),
        *_interval(),
        Column("sequence", BigInteger, nullable=False),
        Column("kind", Text, nullable=False),
        Column("uid", LargeBinary, nullable=False),
        Column("namespace", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("body", LargeBinary, nullable=False),
        Column("parts", LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("facts_by_moment", "facts", ["cluster_id", "duration_class", "end_at", "start_at"])
    op.create_index("facts_by_sequence", "facts", ["cluster_id", "sequence"])
    op.create_index("facts_by_name", "facts", ["cluster_id", "name", "namespace", "kind"])
    _create_partial_index("facts_open", "facts", ["cluster_id", "kind", "uid", "name"], "end_at IS NULL")


def _create_pods() -> None:
    op.create_table(
        "pods",
        Column("id", BigInteger, nullable=False),
        Column("start_at", BigInteger, nullable=False),
        Column("end_at", BigInteger),
        Column("sequence", BigInteger, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("spec_id", BigInteger, nullable=False),
        Column("labels_id", BigInteger, nullable=False),
        Column("traits_id", BigInteger, nullable=False),
        Column("pinned_node_id", BigInteger),
        Column("workload_id", BigInteger),
        Column("node_id", BigInteger),
        Column("bound_at", BigInteger),
        Column("start_time", BigInteger),
        Column("accepted_at", BigInteger),
        Column("deletion_time", BigInteger),
        Column("terminating_at", BigInteger),
        Column("running_at", BigInteger),
        Column("cluster_id", Integer, nullable=False),
        Column("ordinal", Integer),
        Column("duration_class", SmallInteger, nullable=False),
        Column("owner_name_length", SmallInteger),
        Column("uid", LargeBinary, nullable=False),
        Column("controller_uid", LargeBinary),
        Column("namespace", Text, nullable=False),
        Column("name", Text, nullable=False),
        sa.PrimaryKeyConstraint("cluster_id", "id"),
        sqlite_with_rowid=False,
    )
    op.create_index("pods_by_moment", "pods", ["cluster_id", "duration_class", "end_at", "start_at"])
    op.create_index("pods_by_sequence", "pods", ["cluster_id", "sequence"])
    op.create_index("pods_by_uid", "pods", ["cluster_id", "uid"])
    waits = "end_at IS NULL AND running_at IS NULL AND terminating_at IS NULL"
    _create_partial_index("pods_waiting", "pods", ["cluster_id", "namespace"], waits)
    op.create_table(
        "pod_statuses",
        Column("cluster_id", Integer, primary_key=True),
        Column("pod_id", BigInteger, primary_key=True),
        Column("start_at", BigInteger, primary_key=True),
        Column("status_id", BigInteger),
        Column("since", BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "pod_labels",
        *_row_key(),
        Column("key", Text, primary_key=True),
        Column("source", SmallInteger),
        Column("value", Text),
        Column("number", BigInteger),
        sqlite_with_rowid=False,
    )
    op.create_index("pod_labels_by_value", "pod_labels", ["key", "value", "cluster_id"])


def _create_node_labels() -> None:
    op.create_table(
        "node_labels",
        *_row_key(),
        Column("key", Text, primary_key=True),
        Column("value", Text, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_index("node_labels_by_value", "node_labels", ["key", "value", "cluster_id", "id"])


def _create_spans(name: str, *own_columns: Column[Any]) -> None:
    op.create_table(
        name,
        *_row_key(),
        *_interval(),
        Column("last_seen_absent_at", BigInteger),
        Column("last_seen_at", BigInteger),
        Column("end_reason", Text),
        Column("node_uid", LargeBinary, nullable=False),
        Column("node_name", Text, nullable=False),
        Column("pool", Text),
        Column("key", Text, nullable=False),
        Column("value", Text, nullable=False),
        Column("effect", Text, nullable=False),
        Column("added_by_manager", Text),
        *own_columns,
        sqlite_with_rowid=False,
    )
    op.create_index(f"{name}_by_start", name, ["start_at", "cluster_id", "id", "end_at", "effect"])
    op.create_index(f"{name}_by_cluster", name, ["cluster_id", "start_at", "id", "end_at", "effect"])
    op.create_index(f"{name}_by_key", name, ["key", "start_at", "cluster_id", "id", "end_at", "effect"])
    op.create_index(f"{name}_by_end", name, ["cluster_id", "end_at", "end_reason"])
    op.create_index(f"{name}_by_node_name", name, ["node_name"])
    op.create_index(f"{name}_by_node_uid", name, ["node_uid", "end_at", "start_at", "cluster_id", "key"])
    _create_partial_index(f"{name}_open", name, ["start_at", "cluster_id", "id"], "end_at IS NULL")


def _create_api_tokens() -> None:
    op.create_table(
        "api_tokens",
        Column("name", Text, primary_key=True),
        Column("digest", LargeBinary, nullable=False),
        Column("scopes", Text, nullable=False),
        Column("created_at", BigInteger, nullable=False),
        Column("expires_at", BigInteger),
    )
