"""The tables, as the migrations leave them. Times are seconds since 1970, so no database reads a zone into them."""

from datetime import UTC, datetime

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, text

LARGEST_ID = 2**31 - 1  # a number past this is not found, rather than an overflow in the driver

metadata = MetaData()
_Id = BigInteger().with_variant(Integer, "sqlite")  # only INTEGER makes a key SQLite's own row number

# One row, which every worker polls.
market = Table(
    "market",
    metadata,
    Column("revision", BigInteger, nullable=False),  # rises with every change to the sales
    Column("held", Boolean, nullable=False),  # since a rollback: training promotes nothing
    Column("known_columns", Text, nullable=False),  # JSON: of every version's spec, pruned ones too
    Column("rewritten", BigInteger, nullable=False, server_default="0"),  # no earlier revision reads as it once did
)

# At most one row: the spec last used.
specs = Table("specs", metadata, Column("spec", Text, nullable=False))

# A file or an HTTP batch.
imports = Table(
    "imports",
    metadata,
    Column("id", _Id, primary_key=True, autoincrement=False),
    Column("source", Text, nullable=False),
    Column("recorded_at", Double, nullable=False),
    Column("added", Integer, nullable=False),
    Column("unchanged", Integer, nullable=False),
    Column("corrected", Integer, nullable=False),
    Column("withdrawn", Integer, nullable=False),
    Column("undone", Boolean, nullable=False),
    Column("origin", Text, nullable=False, server_default=""),  # JSON
)

# A row counts from the revision `since` up to, but not at, the revision `until`. Only erasure changes more of it:
# a correction ends one row and adds another with the same identity.
sales = Table(
    "sales",
    metadata,
    Column("id", _Id, primary_key=True, autoincrement=False),
    Column("identity", BigInteger, nullable=False),
    Column("import_id", BigInteger, nullable=False),
    Column("since", BigInteger, nullable=False),
    Column("until", BigInteger),
    Column("recorded_at", Double, nullable=False),
    Column("price", Double, nullable=False),
    Column("day", Double),
    Column("sale_id", Text),
    Column("prediction_id", Text),
    Column("item", Text, nullable=False),  # JSON
    Column("id_hash", BigInteger),  # of the sale id, which it outlasts
    Index("sales_until", "until", sqlite_where=text("until IS NOT NULL"), postgresql_where=text("until IS NOT NULL")),
)
_HAS_ID = text("id_hash IS NOT NULL")
SALES_INDEXES = (
    Index("sales_identity", sales.c.identity),
    Index("sales_id_hash", sales.c.id_hash, sqlite_where=_HAS_ID, postgresql_where=_HAS_ID),
    Index("sales_day", sales.c.day, sales.c.price),
)

# A run of rows that a later import supplied again, and which therefore outlive the undoing of the first.
repeated = Table(
    "repeated",
    metadata,
    Column("import_id", BigInteger, primary_key=True),
    Column("first_id", BigInteger, primary_key=True),
    Column("last_id", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)

# An erased sale is withdrawn too. The digest is of its date, its price and these columns.
erasures = Table(
    "erasures",
    metadata,
    Column("identity", _Id, primary_key=True, autoincrement=False),
    Column("columns", Text, nullable=False),  # JSON
    Column("digest", Text, nullable=False),
)

# What an erasure asked for, so that no such row is set aside again.
erased_conditions = Table(
    "erased_conditions",
    metadata,
    Column("keys", Text, nullable=False),  # JSON
    Column("digest", Text, nullable=False),
)

withdrawals = Table(
    "withdrawals",
    metadata,
    Column("identity", _Id, primary_key=True, autoincrement=False),
    Column("recorded_at", Double, nullable=False),
    Column("import_id", BigInteger),  # that marked the sale as refunded, and whose undoing brings it back
)

models = Table(
    "models",
    metadata,
    Column("version", Integer, primary_key=True, autoincrement=False),
    Column("created_at", Double, nullable=False),
    Column("verdict", Text, nullable=False),
    Column("card", Text, nullable=False),  # JSON
    Column("spec", Text, nullable=False),  # JSON
    Column("saved", LargeBinary, nullable=False),
)

# A stack: the last is live, and a rollback removes it.
promotions = Table(
    "promotions",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("version", Integer, nullable=False),
)

# One row holds all that a worker priced in a moment, so logging costs little an item.
predictions = Table(
    "predictions",
    metadata,
    Column("token", Text, primary_key=True),  # a prediction id is this and the item's position in the chunk
    Column("logged_at", Double, nullable=False),
    Column("version", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("rows", BigInteger, nullable=False),
    Column("dropped", BigInteger, nullable=False),  # by its worker since the chunk before
    Column("size", BigInteger, nullable=False),
    Column("prices", LargeBinary, nullable=False),  # little-endian float64, as are the next two
    Column("frozen", LargeBinary, nullable=False),
    Column("days", LargeBinary, nullable=False),
    Column("matrix", LargeBinary, nullable=False),  # little-endian float32
    Column("bodies", LargeBinary, nullable=False),  # JSON, one item a line
    Index("predictions_time", "logged_at", "token", "rows", "dropped", "size"),  # counting reads no contents
    Index("predictions_version", "version"),
)


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
