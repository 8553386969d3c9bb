"""The resources that taints keep idle are recorded, and rolled up for reports."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer

revision = "0016"
down_revision = "0015"

Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_KEYS = ("pool", "taint", "namespace")
_AMOUNTS = ("cpu", "memory", "gpus", "pods")


def upgrade() -> None:
    op.add_column("recorders", Column("idle_since", BigInteger))
    op.create_table(
        "pool_idle",
        Column("cluster_id", Integer, primary_key=True),
        Column("start_at", BigInteger, primary_key=True),
        *(Column(key, Text, primary_key=True) for key in _KEYS),
        Column("end_at", BigInteger, nullable=False),
        *(Column(name, Double, nullable=False) for name in _AMOUNTS),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "daily_idle",
        Column("cluster_id", Integer, nullable=False),
        Column("at", BigInteger, nullable=False),
        *(Column(key, Text, nullable=False) for key in _KEYS),
        *(Column(name, Double, nullable=False) for name in _AMOUNTS),
    )
    op.create_index("daily_idle_by_day", "daily_idle", ["cluster_id", "at"])


def downgrade() -> None:
    op.drop_table("daily_idle")
    op.drop_table("pool_idle")
    op.drop_column("recorders", "idle_since")
