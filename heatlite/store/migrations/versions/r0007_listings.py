"""Upgrades the store to revision 0007: adds the tables, columns and indexes with which the service
lists, finds and measures records without decrypting them.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_ON_MARIADB: dict[str, Any] = {
    "mysql_engine": "InnoDB",
    "mysql_charset": "utf8mb4",
    "mysql_collate": "utf8mb4_nopad_bin",
}
_READ = ("id", "root_id", "owner_id", "project", "name", "action", "status", "created_at")
_STACKS = sa.table("stacks", *map(sa.column, (*_READ, "deleted_at", "details")))
_AT_ONCE = 500


def upgrade() -> None:
    """Apply the changes. MariaDB commits each statement, so an earlier attempt may have made some."""
    _add_columns("stacks", sa.Column("size", sa.BigInteger))
    _add_columns(
        "documents",
        sa.Column("label", sa.String(255)),
        sa.Column("size", sa.BigInteger, nullable=False, server_default="0"),
    )
    op.execute("UPDATE documents SET size = LENGTH(sealed)")
    _index("stacks", "project", "project", "deleted_at", "size")
    _index("stacks", "unfinished", "unfinished", "project")
    _index("resources", "stack_id", "stack_id", "name", mysql_length={"name": 255})
    _index("documents", "project", "project", "kind", "size")
    _index("documents", "lookup", "lookup", "project", "kind")
    _index("documents", "label", "label", "size")
    _index("documents", "project_label", "project", "label", "size")
    for name in {"listings", "stack_tags"} & set(sa.inspect(op.get_bind()).get_table_names()):
        op.drop_table(name)
    _fill(*_create_tables())


def _add_columns(table: str, *columns: sa.Column[Any]) -> None:
    present = {column["name"] for column in sa.inspect(op.get_bind()).get_columns(table)}
    for column in columns:
        if column.name not in present:
            op.add_column(table, column)


def _index(table: str, name: str, *columns: str, **options: Any) -> None:
    """Create an index, in place of any that has its name."""
    name = f"ix_{table}_{name}"
    if sa.inspect(op.get_bind()).has_index(table, name):
        op.drop_index(name, table)
    op.create_index(name, table, columns, **options)


def _create_tables() -> tuple[sa.Table, sa.Table]:
    listings = op.create_table(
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
        **_ON_MARIADB,
    )
    for within in (["kind"], ["project", "kind"]):
        for key in ([], ["name"], ["status"], ["changed_at"]):
            _index("listings", "_".join(within + key), *within, *key, "created_at", "id")
    tags = op.create_table(
        "stack_tags",
        sa.Column("root_id", sa.String(36), primary_key=True),
        sa.Column("tag", sa.String(255), primary_key=True, index=True),
        **_ON_MARIADB,
    )
    return listings, tags


def _fill(listings: sa.Table, tags: sa.Table) -> None:
    """List the stacks of services. All that this needs is stored in clear."""
    connection, root = op.get_bind(), _STACKS.alias("root")
    query = sa.select(_STACKS, root.c.project.label("owner"), root.c.details.label("root_details"))
    query = query.where(root.c.id == _STACKS.c.root_id, root.c.project != "")
    query, last = query.order_by(_STACKS.c.id).limit(_AT_ONCE), ""
    while found := connection.execute(query.where(_STACKS.c.id > last)).all():
        last, listed, tagged = found[-1].id, [], []
        for stack in found:
            details, is_root = json.loads(stack.details), stack.id == stack.root_id
            if not details.get("is_snapshot"):
                listed.append(_listing(stack, details))
            for tag in {_fitted(one) for one in details.get("tags", ()) if is_root}:
                tagged.append({"root_id": stack.id, "tag": tag})
        for table, rows in ((listings, listed), (tags, tagged)):
            if rows:
                connection.execute(table.insert(), rows)


def _listing(stack: Any, details: dict[str, Any]) -> dict[str, Any]:
    creator, timeout = json.loads(stack.root_details).get("creator"), details.get("timeout_given")
    return {name: getattr(stack, name) for name in _READ} | {
        "project": stack.owner,
        "kind": 2 if stack.deleted_at is not None else int(stack.id != stack.root_id),
        "name": _fitted(stack.name),
        "creator": creator and _fitted(creator),
        "timeout": timeout and str(timeout),
        "changed_at": details.get("changed_at") or 0,
    }


def _fitted(text: str) -> str:
    return text.encode(errors="replace").decode()[:255]
