"""Which import withdrew a sale as refunded; and stored versions stop showing columns that may name customers."""

import sqlalchemy as sa
from alembic import op

from store.hiding import hide_people

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("withdrawals", sa.Column("import_id", sa.BigInteger))
    hide_people(op.get_bind())
