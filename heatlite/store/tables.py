"""The tables as the newest migration leaves them."""

import sqlalchemy as sa

REVISION = "0002"
metadata = sa.MetaData()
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


stacks = sa.Table(
    "stacks",
    metadata,
    *_record_columns(),
    # Set only for a root that has not been deleted, so that its name is taken once.
    sa.Column("live_name", sa.String(320), unique=True),
    sa.Column("owner_id", sa.String(36)),
    sa.Column("epoch", sa.Integer, nullable=False),
    sa.Column("deleted_at", sa.Double),
    sa.Column("project", sa.String(64), nullable=False, server_default="", index=True),
    # True for a root that has an order, and otherwise null.
    sa.Column("unfinished", sa.Boolean, index=True),
    sa.Index("ix_stacks_name", "name", mysql_length=255),
)

resources = sa.Table(
    "resources",
    metadata,
    *_record_columns(),
    sa.Column("stack_id", sa.String(36), nullable=False),
    sa.Column("type", sa.Text, nullable=False),
    sa.Column("plugin", sa.String(255), nullable=False),
    sa.Column("physical_id", sa.Text),
    sa.Index("ix_resources_physical_id", "physical_id", mysql_length=64),
)

events = sa.Table(
    "events",
    metadata,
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
    sa.Column("waited_for", sa.Text),
    sqlite_autoincrement=True,
)

files = sa.Table(
    "files",
    metadata,
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("sealed", _BLOB, nullable=False),
)

file_uses = sa.Table(
    "file_uses",
    metadata,
    sa.Column("root_id", sa.String(36), primary_key=True),
    sa.Column("digest", sa.String(64), primary_key=True, index=True),
)

commands = sa.Table(
    "commands",
    metadata,
    sa.Column("id", _SERIAL, primary_key=True),
    sa.Column("stack_name", sa.String(320), nullable=False, index=True),
    sa.Column("kind", sa.String(32), nullable=False),
    sa.Column("sealed", _BLOB, nullable=False),
    sqlite_autoincrement=True,
)

documents = sa.Table(
    "documents",
    metadata,
    sa.Column("kind", sa.String(32), primary_key=True),
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("project", sa.String(64), nullable=False, index=True),
    sa.Column("lookup", sa.String(255), nullable=False, index=True),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("sealed", _BLOB, nullable=False),
)
