"""The workloads that run but could not come back, and when each cluster was last assessed for them."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy import BigInteger, Column, Integer, SmallInteger

revision = "0014"
down_revision = "0013"

Text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("recorders", Column("assessed_at", BigInteger))
    op.add_column("recorders", Column("assessed_sequence", BigInteger))
    op.add_column("recorders", Column("assessed_without", Text))
    op.create_table(
        "risks",
        Column("cluster_id", Integer, primary_key=True),
        Column("kind", SmallInteger, primary_key=True),
        Column("namespace", Text, primary_key=True),
        Column("workload_name", Text, primary_key=True),
        Column("workload_kind", Text, primary_key=True),
        Column("since", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )


def downgrade() -> None:
    op.drop_table("risks")
    for column in ("assessed_without", "assessed_sequence", "assessed_at"):
        op.drop_column("recorders", column)
