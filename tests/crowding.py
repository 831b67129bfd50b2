"""Fills a store with copies of one of its stacks, far faster than a service could create them."""

import functools

import sqlalchemy as sa

from heatlite.store import tables
from heatlite.store.connector import Connector

_COPIED = (tables.stacks, tables.listings, tables.stack_tags, tables.resources)
_NUMBERS = sa.Table(
    "numbers", sa.MetaData(), sa.Column("number", sa.Integer), prefixes=["TEMPORARY"]
)


def transaction(folder, database_url=""):
    """A transaction of its own in the store, as another process would have."""
    if not database_url:
        return sa.create_engine(f"sqlite:///{folder}/heatlite.db", poolclass=sa.NullPool).begin()
    connect = functools.partial(Connector(database_url).connection, cooperative=False, patient=True)
    return sa.create_engine("mysql+pymysql://", creator=connect, poolclass=sa.NullPool).begin()


def multiply(connection, root_id, numbers, project):
    """Add a copy of a root without nested stacks for each number, less its events and history.

    Half are in `project`, and the others are spread over 500 other projects. Each has a copy of a
    software deployment too, if the store has one.
    """
    documents = tables.documents
    models = {table: table.c.root_id == root_id for table in _COPIED}
    first = sa.select(documents.c.id).filter_by(kind="software-deployment").limit(1)
    models[documents] = documents.c.id == connection.scalar(first)
    _NUMBERS.create(connection)
    connection.execute(_NUMBERS.insert(), [{"number": number} for number in numbers])
    for table, is_model in models.items():
        changed = _changed_columns(table, project)
        copies = sa.select(*(changed.get(column.name, column) for column in table.c))
        copies = copies.select_from(table.join(_NUMBERS, sa.true())).where(is_model)
        connection.execute(table.insert().from_select(table.c, copies))


def _changed_columns(table, project):
    def text(prefix, number):
        return sa.literal(prefix) + sa.cast(number, sa.String)

    number = _NUMBERS.c.number
    name, stack_id = text("copy", number), text("id-", number + 10**6)
    owner = sa.case((number % 2 == 1, text("p", number % 1000)), else_=project)
    changed = {"root_id": stack_id, "stack_id": stack_id, "project": owner}
    if table in (tables.stacks, tables.listings):
        changed |= {"id": stack_id, "name": name, "live_name": owner + "/" + name}
        changed["created_at"] = table.c.created_at - number - 1
    elif "id" in table.c:
        unique = stack_id + sa.func.substr(table.c.id, 1, 20, type_=sa.String)
        changed |= dict.fromkeys(("id", "physical_id", "lookup", "label"), unique)
    return changed
