"""The store's tables for SQLAlchemy, as the newest migration leaves them.

A column named `sealed` holds encrypted data. A root is a top-level stack, and `root_id` ties each record
to its root.
"""

import json
from typing import Any

import sqlalchemy as sa

REVISION = "0007"
metadata = sa.MetaData()
_BLOB = sa.LargeBinary(2**32 - 1)
# MariaDB's plain TEXT ends at 64 KiB.
_TEXT = sa.Text().with_variant(sa.Text(2**24), "mysql")
_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


class _Json(sa.TypeDecorator[Any]):
    """JSON in a text column. MariaDB's own type refuses the lone surrogates that names can hold."""

    impl, cache_ok = sa.Text, True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)

    def load_dialect_impl(self, dialect: sa.Dialect) -> Any:
        return dialect.type_descriptor(_TEXT)


def _table(name: str, *parts: Any, **options: Any) -> sa.Table:
    # Whatever the database's defaults, text compares byte for byte, as it does in SQLite.
    on_mariadb = {"engine": "InnoDB", "charset": "utf8mb4", "collate": "utf8mb4_nopad_bin"}
    options |= {f"mysql_{key}": value for key, value in on_mariadb.items()}
    return sa.Table(name, metadata, *parts, **options)


def _record_columns() -> list[sa.Column]:  # type: ignore[type-arg]
    return [
        sa.Column("id", sa.String(36), primary_key=True),
        sa.Column("root_id", sa.String(36), nullable=False, index=True),
        sa.Column("name", _TEXT, nullable=False),
        sa.Column("action", sa.String(16), nullable=False),
        sa.Column("status", sa.String(16), nullable=False),
        sa.Column("reason", _TEXT, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("updated_at", sa.Double, nullable=False),
        sa.Column("details", _BLOB, nullable=False),
        sa.Column("sealed", _BLOB, nullable=False),
    ]


stacks = _table(
    "stacks",
    *_record_columns(),
    # Set only for a root that has not been deleted, so that its name is taken once.
    sa.Column("live_name", sa.String(320), unique=True),
    sa.Column("owner_id", sa.String(36)),
    sa.Column("epoch", sa.Integer, nullable=False),
    sa.Column("deleted_at", sa.Double),
    sa.Column("project", sa.String(64), nullable=False, server_default=""),
    # True for a root whose operation the service has to finish, and otherwise null.
    sa.Column("unfinished", sa.Boolean),
    # Of a root: the bytes of its tree, if they have been measured since its last commit.
    sa.Column("size", sa.BigInteger),
    sa.Index("ix_stacks_project", "project", "deleted_at", "size"),
    sa.Index("ix_stacks_unfinished", "unfinished", "project"),
    sa.Index("ix_stacks_name", "name", mysql_length=255),
)

# One row for each root or nested stack of a service.
listings = _table(
    "listings",
    sa.Column("id", sa.String(36), primary_key=True),
    sa.Column("root_id", sa.String(36), nullable=False, index=True),
    sa.Column("owner_id", sa.String(36), index=True),
    sa.Column("project", sa.String(64), nullable=False),
    sa.Column("kind", sa.SmallInteger, nullable=False),
    sa.Column("name", sa.String(255), nullable=False),
    sa.Column("action", sa.String(16), nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("creator", sa.String(255)),
    sa.Column("timeout", sa.String(16)),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("changed_at", sa.Double, nullable=False),
    # For each order that a list can have, of all projects and of one.
    *(
        sa.Index("_".join(["ix_listings", *within, *key]), *within, *key, "created_at", "id")
        for within in (["kind"], ["project", "kind"])
        for key in ([], ["name"], ["status"], ["changed_at"])
    ),
)

stack_tags = _table(
    "stack_tags",
    sa.Column("root_id", sa.String(36), primary_key=True),
    sa.Column("tag", sa.String(255), primary_key=True, index=True),
)

resources = _table(
    "resources",
    *_record_columns(),
    sa.Column("stack_id", sa.String(36), nullable=False),
    sa.Column("type", _TEXT, nullable=False),
    sa.Column("plugin", sa.String(255), nullable=False),
    sa.Column("physical_id", _TEXT),
    sa.Index("ix_resources_physical_id", "physical_id", mysql_length=64),
    sa.Index("ix_resources_stack_id", "stack_id", "name", mysql_length={"name": 255}),
)

events = _table(
    "events",
    sa.Column("id", _SERIAL, primary_key=True),
    sa.Column("root_id", sa.String(36), nullable=False, index=True),
    sa.Column("epoch", sa.Integer, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
    sa.Column("stack_id", sa.String(36), nullable=False),
    sa.Column("path", _TEXT, nullable=False),
    sa.Column("name", _TEXT, nullable=False),
    sa.Column("type", _TEXT, nullable=False),
    sa.Column("physical_id", _TEXT),
    sa.Column("action", sa.String(16), nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("reason", _TEXT, nullable=False),
    sa.Column("waited_for", _TEXT),
    sa.Column("cause", _Json),
    sqlite_autoincrement=True,
)

blobs = _table(
    "blobs",
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Column("sealed", _BLOB, nullable=False),
)

blob_uses = _table(
    "blob_uses",
    sa.Column("root_id", sa.String(36), primary_key=True),
    sa.Column("holder", sa.String(36), primary_key=True),
    sa.Column("digest", sa.String(64), primary_key=True),
    sa.Index("ix_blob_uses_digest", "digest", "root_id"),
)

revisions = _table(
    "revisions",
    sa.Column("root_id", sa.String(36), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("epoch", sa.Integer, nullable=False),
    sa.Column("action", sa.String(16), nullable=False),
    sa.Column("definition", sa.String(64)),
    sa.Column("sealed", _BLOB, nullable=False),
)

commands = _table(
    "commands",
    sa.Column("id", _SERIAL, primary_key=True),
    sa.Column("stack_name", sa.String(320), nullable=False, index=True),
    sa.Column("kind", sa.String(32), nullable=False),
    sa.Column("sealed", _BLOB, nullable=False),
    sqlite_autoincrement=True,
)

documents = _table(
    "documents",
    sa.Column("kind", sa.String(32), primary_key=True),
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("project", sa.String(64), nullable=False),
    sa.Column("lookup", sa.String(255), nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("sealed", _BLOB, nullable=False),
    sa.Column("label", sa.String(255)),
    sa.Column("size", sa.BigInteger, nullable=False, server_default="0"),
    sa.Index("ix_documents_project", "project", "kind", "size"),
    sa.Index("ix_documents_lookup", "lookup", "project", "kind"),
    # With the size, which SQLite would otherwise reach only by going through the document.
    sa.Index("ix_documents_label", "label", "size"),
    sa.Index("ix_documents_project_label", "project", "label", "size"),
)

keyring = _table(
    "keyring",
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("sealed", _BLOB, nullable=False),
    sa.Column("resealing", sa.Boolean, nullable=False),
)

# `owners`, `leases` and `receipts` serve a shared MariaDB, and stay empty in SQLite.
owners = _table(
    "owners",
    sa.Column("name", sa.String(320), primary_key=True),
    sa.Column("engine", sa.String(64), nullable=False, index=True),
    # Raised by each commit to the stack, so that the commit conflicts with an eviction.
    sa.Column("writes", sa.BigInteger, nullable=False, server_default="0"),
)

leases = _table(
    "leases",
    sa.Column("engine", sa.String(64), primary_key=True),
    sa.Column("token", sa.String(32), nullable=False),
    sa.Column("seconds", sa.Integer, nullable=False),
    # By the clock of the database.
    sa.Column("renewed_at", sa.Double, nullable=False),
)

receipts = _table(
    "receipts",
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("serial", sa.BigInteger, nullable=False),
    sa.Column("time", sa.Double, nullable=False),
)
