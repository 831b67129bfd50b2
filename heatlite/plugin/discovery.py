"""The classes with which a resource type describes a project's existing objects to `heatlite discover`.

That command writes a template for what is in the cloud already. A type's `discover` method lists
its objects through an `Inventory`, and returns a `Found` for each.
"""

import collections
from dataclasses import dataclass, field
from typing import Any

from heatlite.cloud.cloud import Cloud
from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import CloudError, NotFound
from heatlite.cloud.marker import Marker
from heatlite.cloud.rest_collection import RestCollection

Record = dict[str, Any]
#: These services show an administrator every project's objects, unless the list names a project.
_LIST_ALL_PROJECTS = ("network", "load-balancer")


@dataclass(frozen=True)
class Ref:
    """A reference to a cloud object, in the properties of a discovered resource.

    It becomes a `get_resource`, or a parameter if the object is not in the template. A property
    that declares `refers` needs only the plain id.
    """

    #: None for what no collection lists, such as an attachment or an address.
    collection: type[Collection] | None
    id: str
    #: The property does not take the object's name in place of its id.
    needs_id: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Input:
    """A discovered value that becomes a parameter, because a copy of the stack would need another.

    Equal inputs share one parameter.
    """

    name: str
    #: None for a secret, whose parameter is hidden.
    default: str | None
    description: str


@dataclass
class Found:
    """An object in the cloud, and the resource that would stand for it."""

    ref: Ref
    #: Its name in the cloud. Without one, the resource is named after what it `goes_with`.
    name: str = ""
    properties: dict[str, Any] = field(default_factory=dict)
    #: The objects that this one joins, or is a part of. It is left out if any of them is, and a name
    #: pattern that selects all of them selects it too.
    goes_with: list[Ref] = field(default_factory=list)
    #: For a type that `takes_parts`: the ids of the objects to take over with it.
    parts: list[str] = field(default_factory=list)
    #: The word for it in names and messages, if that is not its collection's noun.
    noun: str = ""
    #: What the template does not say of the object, a sentence each.
    notes: list[str] = field(default_factory=list)
    #: Why it gets no resource, such as "the cloud made it".
    left_out: str | None = None
    #: If it is left out: a name that it has in every project, such as "default", to refer to it by.
    well_known_name: str | None = None
    marker: Marker | None = None
    #: The object's marker cannot be removed, so the stack that it names may be long gone.
    keeps_marker: bool = False
    #: Objects that other resources reach with `get_attr` on this one, each with the attribute's name.
    attributes: dict[Ref, str] = field(default_factory=dict)

    def note_unsupported(self, record: Record, **usual: Any) -> None:
        """Add a note for each of these fields, which the type has no property for.

        A field that is empty or has its `usual` value gets no note.
        """
        for name, value in usual.items():
            if record.get(name) and record[name] != value:
                self.notes.append(f"The type has no property for its {name}.")


class Inventory:
    """A cache of the project's objects, shared by all types during a discovery.

    Each collection is listed once, and its `show` then answers from that list. A collection that
    the cloud lacks is empty.
    """

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        # Outages are remembered, so that a service which is down is waited for only once.
        self._outages: dict[str, CloudError] = {}

    def own(self, kind: type[RestCollection], *parents: str) -> dict[str, Record]:
        """The objects that belong to the project, by id."""
        objects, project = self.cloud.collection(kind, *parents), self.cloud.project_id

        def read() -> dict[str, Record]:
            is_filtered = kind.service in _LIST_ALL_PROJECTS and not parents
            listed = self._listed(objects, {"project_id": project} if is_filtered else {})
            return {k: one for k, one in listed.items() if _owner(one) in (project, None)}

        return self.cloud.remembered((objects, "own"), read)

    def visible(self, kind: type[RestCollection]) -> dict[str, Record]:
        """Return by id the project's own objects, and those that others share with it."""
        objects = self.cloud.collection(kind)
        return self.cloud.remembered((objects, "visible"), lambda: self._listed(objects, {}))

    def having(self, kind: type[RestCollection], name: str, value: Any) -> list[Record]:
        """The project's objects whose field `name` has that value."""

        def index() -> dict[Any, list[Record]]:
            by_value = collections.defaultdict(list)
            for record in self.own(kind).values():
                by_value[record.get(name)].append(record)
            return by_value

        return list(self.cloud.remembered((kind, "by field", name), index).get(value, ()))

    def _listed(self, objects: RestCollection, filters: dict[str, str]) -> dict[str, Record]:
        if outage := self._outages.get(objects.service):
            raise outage
        try:
            records = objects.matching(**filters) if self.cloud.has(objects.service) else []
        except NotFound:
            records = []
        except CloudError as error:
            if error.transient:
                self._outages[objects.service] = error
            raise
        objects.hold(records)
        return {record["id"]: record for record in records}


def _owner(record: Record) -> str | None:
    return record.get("project_id") or record.get("tenant_id") or None
