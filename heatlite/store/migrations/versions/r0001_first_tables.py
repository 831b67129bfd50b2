"""Creates the store's first schema: tables for stacks, resources, events, files and commands.

A command is a message, such as a cancel, to the process that is working on a stack. Each column
named `sealed` holds encrypted data.
"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_BLOB = sa.LargeBinary(2**32 - 1)
_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _record_columns() -> list[sa.Column]:  # type: ignore[type-arg]
    return [
        sa.Column("id", sa.String(36), primary_key=True),
        sa.Column("root_id", sa.String(36), nullable=False, index=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("action", sa.String(16), nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Column("details", _BLOB, nullable=False),
        sa.Column("sealed", _BLOB, nullable=False),
    ]


def upgrade() -> None:
    op.create_table(
        "stacks",
        *_record_columns(),
        sa.Column("live_name", sa.String(255), unique=True),
        sa.Column("owner_id", sa.String(36)),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("deleted_at", sa.Double),
    )
    op.create_table(
        "resources",
        *_record_columns(),
        sa.Column("stack_id", sa.String(36), nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("plugin", sa.String(255), nullable=False),
        sa.Column("physical_id", sa.Text),
    )
    op.create_table(
        "events",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("root_id", sa.String(36), nullable=False, index=True),
        sa.Column("epoch", sa.Integer, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("stack_id", sa.String(36), nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("type", sa.Text, nullable=False),
        sa.Column("physical_id", sa.Text),
        sa.Column("action", sa.String(16), nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "files",
        sa.Column("digest", sa.String(64), primary_key=True),
        sa.Column("sealed", _BLOB, nullable=False),
    )
    op.create_table(
        "file_uses",
        sa.Column("root_id", sa.String(36), primary_key=True),
        sa.Column("digest", sa.String(64), primary_key=True, index=True),
    )
    op.create_table(
        "commands",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("stack_name", sa.String(255), nullable=False, index=True),
        sa.Column("kind", sa.String(32), nullable=False),
        sa.Column("sealed", _BLOB, nullable=False),
        sqlite_autoincrement=True,
    )
