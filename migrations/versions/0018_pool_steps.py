"""Each change behind the hourly means of pools is kept, and so are the times when changes were measured together."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary

revision = "0018"
down_revision = "0017"

_STEPS = ("pool_usage_steps", "pool_idle_steps")


def _interval() -> list[sa.Column[int]]:
    return [
        Column("cluster_id", Integer, primary_key=True),
        Column("start_at", BigInteger, primary_key=True),
        Column("end_at", BigInteger, nullable=False),
    ]


def upgrade() -> None:
    for name in _STEPS:
        op.create_table(name, *_interval(), Column("steps", LargeBinary, nullable=False))
    op.create_table("pool_estimates", *_interval(), sqlite_with_rowid=False)


def downgrade() -> None:
    for name in (*_STEPS, "pool_estimates"):
        op.drop_table(name)
