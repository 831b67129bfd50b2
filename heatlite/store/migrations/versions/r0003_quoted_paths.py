"""Upgrades the store to revision 0003: quotes dotted names in stored paths, and adds `leases`.

A path joins the names of nested stacks and a resource with dots, so `db.backup` could also be one
resource of that name. This rewrites such paths in events, in protection settings and in unfinished
moves. The table `leases` is where engines on MariaDB show that they are alive.

The revision also gives each root stack a record of its current operation. That is encrypted, and a
migration has no key, so `migrations/sealed.py` makes it when the stack is read.
"""

import json
import re
from collections import defaultdict
from typing import Any

import sqlalchemy as sa

revision = "0003"
down_revision = "0002"

_STACKS = sa.table("stacks", *map(sa.column, ("id", "root_id", "owner_id", "details")))
_ROWS = sa.table("resources", *map(sa.column, ("id", "root_id", "stack_id", "name")))
_EVENTS = sa.table("events", *map(sa.column, ("root_id", "stack_id", "name", "path", "waited_for")))
Names = tuple[str, ...]


def quoted(name: str) -> str:
    if name and "." not in name and name[0] != '"':
        return name
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", name))


def upgrade() -> None:
    from alembic import op

    _add_leases()
    connection, roots = op.get_bind(), set[str]()
    # A row that is moving may have left such a name behind.
    for stack in connection.execute(_STACKS.select().where(_STACKS.c.id == _STACKS.c.root_id)):
        roots.update([stack.id] if json.loads(stack.details).get("moved_from") else [])
    for table, named in ((_ROWS, sa.true()), (_EVENTS, _EVENTS.c.path != "")):
        is_odd = table.c.name.contains(".") | table.c.name.startswith('"')
        roots.update(connection.scalars(sa.select(table.c.root_id).where(is_odd, named).distinct()))
    for root_id in sorted(roots):
        _quote_paths(connection, root_id)


def _add_leases() -> None:
    """MariaDB commits each of these statements, so an earlier attempt may have made some."""
    from alembic import op

    schema = sa.inspect(op.get_bind())
    if "writes" not in {column["name"] for column in schema.get_columns("owners")}:
        # Rebuilt in SQLite, so that its definition reads as that of a new store does.
        is_sqlite = schema.dialect.name == "sqlite"
        with op.batch_alter_table("owners", recreate="always" if is_sqlite else "never") as owners:
            owners.add_column(
                sa.Column("writes", sa.BigInteger, nullable=False, server_default="0")
            )
    if not schema.has_table("leases"):
        op.create_table(
            "leases",
            sa.Column("engine", sa.String(64), primary_key=True),
            sa.Column("token", sa.String(32), nullable=False),
            sa.Column("seconds", sa.Integer, nullable=False),
            sa.Column("renewed_at", sa.Double, nullable=False),
            mysql_engine="InnoDB",
            mysql_charset="utf8mb4",
            mysql_collate="utf8mb4_nopad_bin",
        )


def _quote_paths(connection: sa.Connection, root_id: str) -> None:
    def read(table: sa.TableClause) -> list[Any]:
        return list(connection.execute(table.select().where(table.c.root_id == root_id)))

    stacks, rows = read(_STACKS), defaultdict(list)
    children = {stack.owner_id: stack.id for stack in stacks}
    for row in read(_ROWS):
        rows[row.stack_id].append(row)
    addresses: list[Names] = []
    places: dict[str, Names] = {root_id: ()}
    for stack_id in (queue := [root_id]):
        for row in rows[stack_id]:
            addresses.append((*places[stack_id], row.name))
            if child := children.get(row.id):
                places[child] = addresses[-1]
                queue.append(child)

    details = json.loads(next(stack.details for stack in stacks if stack.id == root_id))
    details["protection"] = _protection(details.get("protection", {}), addresses)
    holders = {owner: places[stack] for owner, stack in children.items() if stack in places}
    details["moved_from"] = _origins(details.get("moved_from", {}), holders)
    root = _STACKS.update().where(_STACKS.c.id == root_id)
    connection.execute(root.values(details=json.dumps(details).encode()))

    own = _EVENTS.update().where(_EVENTS.c.root_id == root_id)
    found = {(e.stack_id, e.name, e.path) for e in read(_EVENTS) if e.path and e.stack_id in places}
    for stack_id, name, old in sorted(found):
        if (new := _path((*places[stack_id], name))) != old:
            same = _EVENTS.c.stack_id == stack_id, _EVENTS.c.path == old
            connection.execute(own.where(*same).values(path=new))
            connection.execute(own.where(_EVENTS.c.waited_for == old).values(waited_for=new))


def _protection(old: dict[str, bool], addresses: list[Names]) -> dict[str, bool]:
    """Settings under which each resource is protected exactly as it was. `db` covered `db.backup`
    too, and `db.data` could be two resources. `addresses` has parents first."""
    plain = {".".join(address) for address in addresses}
    new = {path: is_on for path, is_on in old.items() if path not in plain}
    for address in addresses:
        parts = ".".join(address).split(".")
        before = _nearest(old, [".".join(parts[:n]) for n in range(len(parts) + 1)])
        now = _nearest(new, [_path(address[:n]) for n in range(len(address) + 1)])
        if ".".join(address) in old or before != now:
            new[_path(address)] = before
    return new


def _origins(moved_from: dict[str, str], holders: dict[str, Names]) -> dict[str, str]:
    """The paths that moving rows have left. No row has them now, but their stacks still exist:
    `holders` has the address of each row that holds one. What follows such a path is one name."""
    stacks = {".".join(address): address for address in holders.values()}
    origins = {}
    for row_id, path in sorted(moved_from.items(), key=lambda item: len(item[1])):
        above = max((one for one in stacks if path.startswith(f"{one}.")), key=len, default="")
        origin = (*stacks[above], path[len(above) + 1 :]) if above else (path,)
        origins[row_id] = _path(origin)
        if moved := holders.get(row_id):
            inner = [
                (*origin, *one[len(moved) :])
                for one in holders.values()
                if one[: len(moved)] == moved
            ]
            stacks |= {".".join(address): address for address in inner}
    return origins


def _nearest(settings: dict[str, bool], paths: list[str]) -> bool:
    return next((settings[path] for path in reversed(paths) if path in settings), False)


def _path(address: Names) -> str:
    return ".".join(map(quoted, address))
