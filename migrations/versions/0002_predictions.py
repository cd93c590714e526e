"""The prediction log."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "predictions",
        sa.Column("token", sa.Text, primary_key=True),
        sa.Column("logged_at", sa.Double, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        *(sa.Column(count, sa.BigInteger, nullable=False) for count in ("rows", "dropped", "size")),
        *(sa.Column(part, sa.LargeBinary, nullable=False) for part in ("prices", "frozen", "days", "matrix", "bodies")),
    )
    op.create_index("predictions_time", "predictions", ["logged_at", "token", "rows", "dropped", "size"])
    op.create_index("predictions_version", "predictions", ["version"])
