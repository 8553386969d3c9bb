"""Reports find the labels that a namespace had at the time, also for days that are rolled up."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Column

revision = "0017"
down_revision = "0016"

_ROLLUPS = ("daily_waits", "daily_stages", "daily_evictions", "daily_device_evictions")


def upgrade() -> None:
    for table in _ROLLUPS:
        op.add_column(table, Column("labelled_at", BigInteger))
    is_namespace = sa.text("kind = 'Namespace'")
    op.create_index(
        "facts_of_namespaces",
        "facts",
        ["cluster_id", "end_at"],
        sqlite_where=is_namespace,
        postgresql_where=is_namespace,
    )


def downgrade() -> None:
    op.drop_index("facts_of_namespaces", "facts")
    for table in _ROLLUPS:
        op.drop_column(table, "labelled_at")
