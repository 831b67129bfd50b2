"""Filters, sorts and pages the service's stacks in SQL, without decrypting any.

The tables `listings` and `stack_tags` repeat, in indexed columns, what a list is filtered and
sorted by. Each commit keeps them up to date. They hold only fields that are not encrypted anyway.
"""

import enum
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sqlalchemy as sa

from heatlite.store import tables
from heatlite.store.codec import storable
from heatlite.store.database import Database, among, batches, retried
from heatlite.store.records import COMPLETE, FAILED, IN_PROGRESS, Changes, Stack

_LISTED, _TAGS = tables.listings.c, tables.stack_tags.c
_LIST, _UNLIST = tables.listings.insert(), tables.listings.delete().where(among(_LISTED.id))
_UNTAG = tables.stack_tags.delete().filter_by(root_id=sa.bindparam("root"))
#: The length of the columns that hold a name or a tag.
_LONGEST = 255
#: Up to this many candidate stacks are read by their ids, which is faster than going through an index.
_FEW = 500


class Kind(enum.IntEnum):
    """Whether a listed stack is a root, a nested stack, or deleted."""

    ROOT = 0
    NESTED = 1
    DELETED = 2


@dataclass
class StackQuery:
    """The stacks that pass every filter that is given. A `project` of None stands for any."""

    project: str | None
    kinds: Sequence[Kind] = (Kind.ROOT,)
    #: Each names a column of `listings`, or `state`, and the values that it may have.
    among: list[tuple[str, Collection[str]]] = field(default_factory=list)
    #: The ids of the stacks that they are nested in.
    parents: Collection[str] = ()
    tags: Collection[str] = ()
    tags_any: Collection[str] = ()
    not_tags: Collection[str] = ()
    not_tags_any: Collection[str] = ()
    #: A root with any of these tags is left out, with its nested stacks.
    hidden_tags: Collection[str] = ()


class Entries(NamedTuple):
    """What one commit changes in the lists."""

    removed_ids: list[str]
    listings: list[dict[str, Any]]
    #: The root's tags, if the root is among the listings.
    tags: set[str] | None

    @classmethod
    def of(cls, root: Stack, changes: Changes) -> "Entries":
        def listed(records: Collection[object]) -> list[Stack]:
            stacks = (one for one in records if isinstance(one, Stack))
            return [one for one in stacks if not one.is_snapshot] if root.project else []

        saved = listed(changes.saved)
        tags = set(map(_fitted, root.tags)) if root in saved else None
        removed = [one.id for one in saved + listed(changes.removed)]
        return cls(removed, [_listing(root, one) for one in saved], tags)

    def write(self, connection: sa.Connection, root_id: str) -> None:
        for some in batches(self.removed_ids):
            connection.execute(_UNLIST, {"keys": some})
        if self.listings:
            connection.execute(_LIST, self.listings)
        if self.tags is not None:
            connection.execute(_UNTAG, {"root": root_id})
        if self.tags:
            rows = [{"root_id": root_id, "tag": tag} for tag in self.tags]
            connection.execute(tables.stack_tags.insert(), rows)


class Listings:
    """Answers the API's queries for lists and counts of stacks."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @retried
    def page(
        self,
        query: StackQuery,
        sort_keys: Sequence[str] = (),
        descending: bool = False,
        after: tuple[Stack, Stack] | None = None,
        limit: int | None = None,
    ) -> list[str]:
        """The ids of the stacks, in the order of the columns `sort_keys` and then of creation.
        `after` is the last stack of the page before, with its root."""
        keys = [_LISTED[name] for name in dict.fromkeys([*sort_keys, "created_at", "id"])]
        order = [key.desc() if descending else key for key in keys]
        conditions, kind = self._conditions(query)
        select = sa.select(*keys).where(*conditions).order_by(*order).limit(limit)
        if after is not None:
            select = select.where(self._beyond(keys, _listing(*after), descending))
        if after is not None and kind is _LISTED.kind and not query.among:
            # Name the index, or MariaDB would go through it from its start to find the page's first stack.
            within = ["kind"] if query.project is None else ["project", "kind"]
            leading = [] if keys[0] is _LISTED.created_at else [keys[0].name]
            index = "_".join(["ix_listings", *within, *leading])
            select = select.with_hint(tables.listings, f"FORCE INDEX ({index})", "mysql")
        with self._database.transaction() as connection:
            # One query for each kind, since an index gives the order only within a kind.
            found = [
                tuple(one)
                for wanted in query.kinds
                for one in connection.execute(select.where(kind == wanted.value))
            ]
        return [one[-1] for one in sorted(found, reverse=descending)[:limit]]

    def count(self, query: StackQuery) -> int:
        conditions, kind = self._conditions(query)
        conditions.append(kind.in_([wanted.value for wanted in query.kinds]))
        count = sa.select(sa.func.count()).select_from(tables.listings).where(*conditions)
        return int(self._database.read(count)[0][0])

    def _conditions(self, query: StackQuery) -> tuple[list[Any], Any]:
        """All conditions but that on the kind, and the expression to use for the kind."""
        found = _filters(query)
        project: Any = _LISTED.project
        kind: Any = _LISTED.kind
        if (candidates := _candidates(query)) is not None:
            ids = [one for [one] in self._database.read(candidates.limit(_FEW + 1))]
            if len(ids) <= _FEW:
                found.append(_LISTED.id.in_(ids))
                # Use expressions that no index has, or SQLite would go through a whole index for its order.
                project, kind = project + "", kind + 0
        if query.project is not None:
            found.append(project == storable(query.project))
        return found, kind

    def _beyond(self, keys: list[Any], last: Mapping[str, Any], descending: bool) -> Any:
        """The condition for coming after `last`, in the form that the database finds in an index."""
        follows = operator.lt if descending else operator.gt
        if not self._database.is_shared:
            return follows(sa.tuple_(*keys), tuple(last[key.name] for key in keys))
        ties = [key == last[key.name] for key in keys]
        return sa.or_(*(sa.and_(*ties[:n], follows(k, last[k.name])) for n, k in enumerate(keys)))


def _listing(root: Stack, stack: Stack) -> dict[str, Any]:
    live = Kind.ROOT if stack.id == root.id else Kind.NESTED
    return {
        "id": stack.id,
        "root_id": root.id,
        "owner_id": stack.owner_id,
        "project": root.project,
        "kind": (live if stack.deleted_at is None else Kind.DELETED).value,
        "name": _fitted(stack.name),
        "action": stack.action,
        "status": stack.status,
        "creator": root.creator and _fitted(root.creator),
        "timeout": stack.timeout_given and str(stack.timeout_given),
        "created_at": stack.created_at,
        "changed_at": stack.changed_at or 0,
    }


def _filters(query: StackQuery) -> list[Any]:
    def tag_count(tags: Collection[str], stack_id: Any = _LISTED.id) -> Any:
        own = _TAGS.root_id == stack_id, _TAGS.tag.in_(_texts(tags))
        return sa.select(sa.func.count()).where(*own).scalar_subquery()

    found = [_among(name, _texts(values)) for name, values in query.among]
    if query.parents:
        found.append(_is_nested_in(query.parents))
    if query.tags:
        found.append(tag_count(query.tags) == len(query.tags))
    if query.tags_any:
        found.append(tag_count(query.tags_any) > 0)
    if query.not_tags:
        found.append(tag_count(query.not_tags) < len(query.not_tags))
    if query.not_tags_any:
        found.append(tag_count(query.not_tags_any) == 0)
    if query.hidden_tags:
        found.append(tag_count(query.hidden_tags, _LISTED.root_id) == 0)
    return found


def _candidates(query: StackQuery) -> Any:
    """A query for the ids of all stacks that may pass, if another table's index leads to them."""
    if query.parents:
        return sa.select(_LISTED.id).where(_is_nested_in(query.parents))
    if tags := query.tags or query.tags_any:
        return sa.select(_TAGS.root_id).where(_TAGS.tag.in_(_texts(tags)))
    return None


def _is_nested_in(parents: Collection[str]) -> Any:
    rows = tables.resources.c
    return _LISTED.owner_id.in_(sa.select(rows.id).where(rows.stack_id.in_(_texts(parents))))


def _among(name: str, values: list[str]) -> Any:
    if name == "state":
        # A value is a status such as FAILED, or an action with a status.
        statuses = [
            s for s in (IN_PROGRESS, COMPLETE, FAILED) if any(v.endswith(s) for v in values)
        ]
        state = _LISTED.action + "_" + _LISTED.status
        return _LISTED.status.in_(statuses) & (_LISTED.status.in_(values) | state.in_(values))
    found = _LISTED[name].in_([value[:_LONGEST] for value in values])
    if name == "name" and max(map(len, values)) >= _LONGEST:
        # Only the stack's own record has the whole of a long name.
        stacks = tables.stacks.c
        return found & _LISTED.id.in_(sa.select(stacks.id).where(stacks.name.in_(values)))
    return found


def _fitted(text: str) -> str:
    return str(storable(text))[:_LONGEST]


def _texts(values: Collection[str]) -> list[str]:
    return [storable(value) for value in values]
