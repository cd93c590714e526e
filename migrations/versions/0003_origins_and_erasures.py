"""Sales known by their values, the columns that each import read, repeats as ranges, and erasures."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _index_sales()
    _record_origins()
    _repeats_as_ranges()
    op.create_table(
        "erasures",
        sa.Column(
            "identity", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True, autoincrement=False
        ),
        sa.Column("columns", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
    )
    op.create_table("erased_conditions", *(sa.Column(name, sa.Text, nullable=False) for name in ("keys", "digest")))
    # Until now a corrected sale moved the market, so the ranges logged so far cannot be made again.
    op.add_column("market", sa.Column("rewritten", sa.BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE market SET revision = revision + 1, rewritten = revision + 1 WHERE revision > 0")


def _index_sales() -> None:
    op.add_column("sales", sa.Column("id_hash", sa.BigInteger))
    op.execute("UPDATE sales SET id_hash = identity WHERE sale_id IS NOT NULL")
    has_id = sa.text("id_hash IS NOT NULL")
    op.create_index("sales_id_hash", "sales", ["id_hash"], sqlite_where=has_id, postgresql_where=has_id)
    op.create_index("sales_day", "sales", ["day", "price"])


def _record_origins() -> None:
    """The stored spec is the best record of them. Which columns a file had is not known, so only its values count."""
    op.add_column("imports", sa.Column("origin", sa.Text, nullable=False, server_default=""))
    connection = op.get_bind()
    spec = json.loads(connection.scalar(sa.text("SELECT spec FROM specs")) or '{"price": "price"}')
    for is_request in (False, True):
        for date, which in ((spec.get("date"), "NOT IN"), (None, "IN")):
            origin = {"price": spec["price"], "date": date, "is_request": is_request}
            origin["sale_id"] = spec.get("sale_id") or "sale_id"
            statement = (
                "UPDATE imports SET origin = :origin WHERE (source IN ('HTTP', 'demo')) = :is_request "
                f"AND id {which} (SELECT import_id FROM sales WHERE day IS NULL)"
            )
            connection.execute(sa.text(statement), {"origin": json.dumps(origin), "is_request": is_request})


def _repeats_as_ranges() -> None:
    op.create_table(
        "repeated",
        sa.Column("import_id", sa.BigInteger, primary_key=True),
        sa.Column("first_id", sa.BigInteger, primary_key=True),
        sa.Column("last_id", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute(
        "INSERT INTO repeated SELECT import_id, min(row_id), max(row_id) FROM ("
        "SELECT import_id, row_id, row_id - row_number() OVER (PARTITION BY import_id ORDER BY row_id) AS run "
        "FROM repeats) AS numbered GROUP BY import_id, run"
    )
    op.drop_table("repeats")
