"""The catalogue and its documented views."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "databases",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("host", sa.Text),
        sa.Column("view_schema", sa.Text, nullable=False),
    )
    op.create_table(
        "derivation_records",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("operator", sa.Text, nullable=False),
        sa.Column("statement", sa.Text, nullable=False),
        sa.Column("inputs", ARRAY(sa.Text), nullable=False),
        sa.Column("notes", ARRAY(sa.Text), nullable=False),
        sa.Column("seconds", sa.Double),
        sa.Column("imported", sa.Boolean, nullable=False),
        sa.Column("submitted", sa.Text),
        sa.Column("demands", JSONB),
    )
    op.create_table(
        "step_records",
        sa.Column(
            "derivation_id", sa.BigInteger, sa.ForeignKey("derivation_records.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("position", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("sql", sa.Text, nullable=False),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("rows", sa.BigInteger),
    )
    op.create_table(
        "item_versions",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("database", sa.Text, sa.ForeignKey("databases.name"), nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("date", sa.Date, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("rows", sa.BigInteger),
        sa.Column("live", sa.Boolean, nullable=False),
        sa.Column("derivation_id", sa.BigInteger, sa.ForeignKey("derivation_records.id")),
        sa.Column("layout", JSONB, nullable=False),
        sa.Column("views", JSONB, nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()),
        sa.UniqueConstraint("database", "name", "version", name="item_versions_identity"),
    )
    op.execute(
        """
        CREATE VIEW items AS
        SELECT item.database, item.name, item.version, item.date, item.kind, item.rows,
               item.derivation_id IS NOT NULL AS derived, item.live, newest,
               CASE WHEN newest THEN database.view_schema || '.' || (item.views ->> '') END AS view, item.created_at
        FROM (SELECT *, version = max(version) OVER (PARTITION BY database, name) AS newest FROM item_versions) item
        JOIN databases database ON database.name = item.database
        """
    )
    op.execute(
        """
        CREATE VIEW derivations AS
        SELECT item.database, item.name, item.version, record.operator, record.statement, record.inputs,
               record.notes, record.seconds, record.imported
        FROM item_versions item JOIN derivation_records record ON record.id = item.derivation_id
        """
    )
    op.execute(
        """
        CREATE VIEW steps AS
        SELECT item.database, item.name, item.version, step.position, step.name AS step, step.sql, step.seconds,
               step.rows
        FROM item_versions item JOIN step_records step USING (derivation_id)
        """
    )
