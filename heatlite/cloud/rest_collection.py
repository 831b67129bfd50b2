"""`RestCollection`, the base class of the client for one kind of cloud object with an ordinary REST API.

A subclass names its service and path, and gets create, read, list, update and delete. It also says where
its objects keep their marker: the label by which heatlite finds an object that it created.
"""

import contextlib
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from typing import Any, ClassVar
from urllib.parse import quote

from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import NotFound
from heatlite.cloud.marker import Marker
from heatlite.cloud.marker_strategies import ByFields, InDescription, MarkerStrategy
from heatlite.cloud.rest import Microversion, Rest
from heatlite.cloud.watcher import Reading

#: The most ids that one list asks for. More would not fit in a request line.
_IDS_PER_LIST = 100


def in_batches(ids: Iterable[str]) -> list[list[str]]:
    """The ids, in parts that each fit the query of one list."""
    ordered = sorted(ids)
    return [ordered[at : at + _IDS_PER_LIST] for at in range(0, len(ordered), _IDS_PER_LIST)]


class RestCollection(Collection):
    """A collection whose API has the usual form: POST to a list, and GET, PUT or DELETE one object.

    `path` leads to all of the objects, and `key`, unless it is None, wraps one in a body. Get an
    instance from `Cloud.collection`, which fills any `{}` in the path with the parents' ids.
    """

    path: ClassVar[str]
    key: ClassVar[str | None]
    update_method: ClassVar[str] = "PUT"
    #: The key of a list's items, if that is not the last part of `path`.
    plural: ClassVar[str | None] = None
    #: What follows `path` for a list of whole records, such as "/detail".
    detail: ClassVar[str] = ""
    #: The field that holds an object's id. Each record has it as "id" too, and as a string.
    id_key: ClassVar[str] = "id"
    #: The filters that a list takes, if not all. Others are applied to its result.
    filters: ClassVar[Container[str] | None] = None
    #: False for objects that belong to no project, so that a stack's name says nothing of them.
    in_project: ClassVar[bool] = True
    #: Whether a list has all that a read has, so that waiters can share it. None: find out.
    list_has_details: bool | None = None
    marker: MarkerStrategy = InDescription()

    @property
    def rest(self) -> Rest:
        return self.cloud.rest(self.service)

    @property
    def microversion(self) -> Microversion | None:
        return None

    def path_of(self, *parts: str) -> str:
        """The path of the list, or of what `parts` name under it."""
        whole = self.path + "/{}" * len(parts)
        return whole.format(*(quote(part, safe="") for part in (*self.parents, *parts)))

    def request(self, method: str, *parts: str, body: Any = None, **options: Any) -> Any:
        """Call `path_of(*parts)`. With `repeatable=True`, a lost reply has it sent again."""
        path = self.path_of(*parts)
        return self.rest.request(method, path, body, microversion=self.microversion, **options)

    def listed(self, **query: Any) -> Iterable[Reading]:
        """The items of every page, as the API gives them."""
        return self.rest.list(*self._listing, **query)

    def listed_if_few(self, most: int, **query: Any) -> Sequence[Reading] | None:
        """The items of every page, or None if there are more than `most`, which are then not read."""
        return self.rest.list_if_short(*self._listing, query, most)

    @property
    def _listing(self) -> tuple[str, str, Microversion | None]:
        plural = self.plural or self.path.rpartition("/")[2].replace("-", "_")
        return self.path_of() + self.detail, plural, self.microversion

    def normalised(self, record: Reading) -> Reading:
        """Turn what the API gives for one object into its record."""
        if self.id_key not in record or (own_id := str(record[self.id_key])) == record.get("id"):
            return record
        return {**record, "id": own_id}

    def matching(self, **filters: Any) -> list[Reading]:
        """The objects that pass all of the filters."""
        query = {k: v for k, v in filters.items() if self.filters is None or k in self.filters}
        others = {key: value for key, value in filters.items() if key not in query}
        found = list(map(self.normalised, self.listed(**query)))
        for key, value in others.items():
            found = [one for one in found if one.get(key) == value]
        return found

    def fetch(self, object_id: str) -> Reading:
        return self._unwrapped(self.request("GET", object_id))

    def create(self, fields: Mapping[str, Any]) -> Reading:
        return self._unwrapped(self.request("POST", body=self._wrapped(fields)))

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        self.request(self.update_method, object_id, body=self._wrapped(fields), repeatable=True)

    def delete(self, object_id: str) -> None:
        """Delete the object. It is no error if it is already gone."""
        with contextlib.suppress(NotFound):
            self.request("DELETE", object_id)

    def named(self, name: str) -> Iterable[Reading]:
        return self.matching(name=name)

    def watched(self, ids: set[str]) -> Iterable[Reading]:
        """List the objects for a poll, or nothing if the list's records lack what a read gives."""
        if self.list_has_details is False:
            return ()
        if self.service == "network":
            found = [one for batch in in_batches(ids) for one in self.matching(id=batch)]
        else:
            found = self.matching()
        if self.list_has_details is None and found and (direct := self.get(found[0]["id"])):
            self.list_has_details = direct.keys() <= found[0].keys()
        return found if self.list_has_details else ()

    def marked(self, marker: Marker, **filters: Any) -> str | None:
        """The id of the object that bears the marker, among those that pass the filters."""
        found = self.matching(**filters, **self._supported_filters(self.marker.filters(marker)))
        # Some services ignore a filter that they do not know.
        return next((one["id"] for one in found if self.marker.bears(one, marker)), None)

    def marked_by(self, marker: Marker) -> Iterable[Reading]:
        """List the project's objects that may belong to the marker's stack."""
        # An administrator sees the objects of every project.
        project, filters = (
            self.cloud.project_id,
            self._supported_filters(self.marker.stack_filters(marker)),
        )
        own = {"project_id": project} if self.service == "network" else {}
        found = self.matching(**filters, **own)
        return (one for one in found if one.get("project_id", project) in (project, None))

    def marker_on(self, reading: Reading) -> Marker | None:
        return self.marker.read(reading) or super().marker_on(reading)

    def unmark(self, object_id: str) -> None:
        """Take the marker off the object. Raises `NotFound`."""
        self._rewrite_marker(object_id, lambda old: None)

    def move_marker(self, object_id: str, stack: str, path: str) -> None:
        """Make the object's marker, if it has one, name that stack and path. Raises `NotFound`."""
        self._rewrite_marker(object_id, lambda old: Marker(stack, path, old.attempt))

    def _rewrite_marker(self, object_id: str, successor: Callable[[Marker], Marker | None]) -> None:
        # An object with no room for a marker is not even read: it may be another user's.
        record = {} if isinstance(self.marker, ByFields) else self.show(object_id)
        old = self.marker.read(record)
        if fields := old and self.marker.changes(record, successor(old)):
            self.update(object_id, fields)

    def _supported_filters(self, filters: dict[str, Any]) -> dict[str, Any]:
        if self.filters is None:
            # Services spell a map in a query in different ways, if at all.
            return {k: v for k, v in filters.items() if not isinstance(v, dict)}
        return {k: v for k, v in filters.items() if k in self.filters}

    def _wrapped(self, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        return {self.key: fields} if self.key else fields

    def _unwrapped(self, reply: Any) -> Reading:
        if self.key and self.key not in reply:
            # An id such as "detail" leads to a list.
            raise NotFound(f"there is no such {self.noun}")
        return self.normalised(dict(reply[self.key] if self.key else reply))
