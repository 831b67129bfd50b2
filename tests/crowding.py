"""Fills a store with copies of one of its stacks, far faster than a service could create them."""

import functools
import uuid

import sqlalchemy as sa

from heatlite.store import tables
from heatlite.store.connector import Connector

_COPIED = (tables.stacks, tables.listings, tables.stack_tags, tables.resources)
_AT_ONCE = 1000


def transaction(folder, database_url=""):
    """A transaction of its own in the store, as another process would have."""
    if not database_url:
        return sa.create_engine(f"sqlite:///{folder}/heatlite.db", poolclass=sa.NullPool).begin()
    connect = functools.partial(Connector(database_url).connection, cooperative=False)
    return sa.create_engine("mysql+pymysql://", creator=connect, poolclass=sa.NullPool).begin()


def multiply(connection, root_id, numbers, project):
    """Add a copy of a root without nested stacks for each number, less its events and history.

    Half are in `project`, and the others are spread over 500 other projects. Each has
    a software deployment too, if the store has one to copy.
    """
    found = {table: table.select().filter_by(root_id=root_id) for table in _COPIED}
    found[tables.documents] = tables.documents.select().filter_by(kind="software-deployment")
    found[tables.documents] = found[tables.documents].limit(1)
    models = {table: connection.execute(query).mappings().all() for table, query in found.items()}
    for start in range(0, len(numbers), _AT_ONCE):
        ids = {number: str(uuid.uuid4()) for number in numbers[start : start + _AT_ONCE]}
        for table, rows in models.items():
            copies = [
                _copy(table, row, number, stack_id, f"p{number % 1000}" if number % 2 else project)
                for number, stack_id in ids.items()
                for row in rows
            ]
            if copies:
                connection.execute(table.insert(), copies)


def _copy(table, row, number, stack_id, project):
    name, unique = f"copy{number}", uuid.uuid4().hex
    changed = {"root_id": stack_id, "stack_id": stack_id, "project": project, "id": unique}
    changed |= {"physical_id": unique, "lookup": unique, "label": unique}
    if table in (tables.stacks, tables.listings):
        changed |= {"id": stack_id, "name": name, "live_name": f"{project}/{name}"}
        changed["created_at"] = row["created_at"] - number - 1
    return {column: changed.get(column, value) for column, value in row.items()}
