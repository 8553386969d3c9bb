"""Spans name the resource versions that began and ended them, and audit logs say who wrote each version."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

revision = "0015"
down_revision = "0014"

_TEXT = Text().with_variant(Text(collation="C"), "postgresql")
_SPAN_TABLES = ("taint_spans", "label_spans", "node_spans", "device_taint_spans")
_VERSIONS = ("start_version", "end_version")


def upgrade() -> None:
    op.add_column("clusters", Column("audit_revision", BigInteger))
    for table in _SPAN_TABLES:
        for name in _VERSIONS:
            op.add_column(table, Column(name, _TEXT))
    op.create_table(
        "node_writes",
        Column("cluster_id", Integer, primary_key=True),
        Column("version", _TEXT, primary_key=True),
        Column("node_uid", LargeBinary, primary_key=True),
        Column("received_micros", BigInteger, primary_key=True),
        Column("answered_micros", BigInteger, nullable=False),
        Column("fields", BigInteger, nullable=False),
        Column("user_name", _TEXT, nullable=False),
        Column("real_user_name", _TEXT),
        Column("client", _TEXT),
        sqlite_with_rowid=False,
    )


def downgrade() -> None:
    op.drop_table("node_writes")
    for table in _SPAN_TABLES:
        for name in _VERSIONS:
            op.drop_column(table, name)
    op.drop_column("clusters", "audit_revision")
