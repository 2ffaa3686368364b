"""The catalogue's tables. They change only together with a migration, which Alembic can draft from these.

Everyday reading and publishing name them in plain SQL, since importing SQLAlchemy takes longer than most commands.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    ForeignKey,
    Identity,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    func,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

# The tables have no schema here: each catalogue puts them in its own.
metadata = MetaData()

databases = Table(
    "databases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("host", Text),
    Column("view_schema", Text, nullable=False),
)

derivation_records = Table(
    "derivation_records",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("operator", Text, nullable=False),
    Column("statement", Text, nullable=False),
    Column("inputs", ARRAY(Text), nullable=False),
    Column("notes", ARRAY(Text), nullable=False),
    Column("seconds", Double),
    Column("imported", Boolean, nullable=False),
    Column("submitted", Text),
    Column("demands", JSONB),
)

step_records = Table(
    "step_records",
    metadata,
    Column("derivation_id", ForeignKey("derivation_records.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("sql", Text, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("rows", BigInteger),
)

item_versions = Table(
    "item_versions",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("database", ForeignKey("databases.name"), nullable=False),
    Column("name", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("date", Date, nullable=False),
    Column("kind", Text, nullable=False),
    Column("rows", BigInteger),
    Column("live", Boolean, nullable=False),
    Column("derivation_id", ForeignKey("derivation_records.id")),
    Column("layout", JSONB, nullable=False),
    Column("views", JSONB, nullable=False),
    Column("created_at", DateTime(timezone=True), nullable=False, server_default=func.now()),
    UniqueConstraint("database", "name", "version", name="item_versions_identity"),
)
