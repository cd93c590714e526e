"""Sales, imports and the model registry."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    row_number = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    market = op.create_table(
        "market",
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("held", sa.Boolean, nullable=False),
        sa.Column("known_columns", sa.Text, nullable=False),
    )
    op.bulk_insert(market, [{"revision": 0, "held": False, "known_columns": "[]"}])
    op.create_table("specs", sa.Column("spec", sa.Text, nullable=False))
    op.create_table(
        "imports",
        sa.Column("id", row_number, primary_key=True, autoincrement=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("recorded_at", sa.Double, nullable=False),
        *(sa.Column(count, sa.Integer, nullable=False) for count in ("added", "unchanged", "corrected", "withdrawn")),
        sa.Column("undone", sa.Boolean, nullable=False),
    )
    op.create_table(
        "sales",
        sa.Column("id", row_number, primary_key=True, autoincrement=False),
        sa.Column("identity", sa.BigInteger, nullable=False),
        sa.Column("import_id", sa.BigInteger, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("until", sa.BigInteger),
        sa.Column("recorded_at", sa.Double, nullable=False),
        sa.Column("price", sa.Double, nullable=False),
        sa.Column("day", sa.Double),
        sa.Column("sale_id", sa.Text),
        sa.Column("prediction_id", sa.Text),
        sa.Column("item", sa.Text, nullable=False),
    )
    op.create_index("sales_identity", "sales", ["identity"])
    ended = sa.text("until IS NOT NULL")
    op.create_index("sales_until", "sales", ["until"], sqlite_where=ended, postgresql_where=ended)
    op.create_table(
        "repeats",
        sa.Column("row_id", sa.BigInteger, primary_key=True),
        sa.Column("import_id", sa.BigInteger, primary_key=True),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "withdrawals",
        sa.Column("identity", row_number, primary_key=True, autoincrement=False),
        sa.Column("recorded_at", sa.Double, nullable=False),
    )
    op.create_table(
        "models",
        sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("verdict", sa.Text, nullable=False),
        sa.Column("card", sa.Text, nullable=False),
        sa.Column("spec", sa.Text, nullable=False),
        sa.Column("saved", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "promotions",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer, nullable=False),
    )
