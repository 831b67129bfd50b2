"""The base classes and the common properties of the types for a load balancer and its parts.

The parts are listeners, pools, members, health monitors, and L7 policies and rules. Octavia takes one change
at a time to a balancer and all its parts, so every call waits for its turn in `change`.

A type claims what only one object can have, such as a listener's port. If a replacement claims the same, the
old object is released, which usually means deleted, before the new one is created. A rollback reclaims it by
creating it again.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from heatlite.plugin import (
    Found,
    Impact,
    InvalidValue,
    Inventory,
    NotFound,
    Ref,
    RestResource,
    Schema,
    find_id,
    is_known,
    is_set,
    known_ids,
    prop,
)
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.resources.octavia.api import Balancers, OctaviaCollection, Record
from heatlite.scheduler import Task

PROTOCOLS = ("TCP", "HTTP", "HTTPS", "TERMINATED_HTTPS", "PROXY", "UDP")


def setting(description: str, *, blank: Any = None, **more: Any) -> Any:
    """Declare a property that an update may set or remove. Removing it sends `blank`."""
    return prop(description, default=None, update=True, blank=blank, **more)


class Switchable(Schema):
    """The property that takes a balancer, or any object on it, out of service."""

    admin_state_up: bool = prop("Whether it is in service.", default=True, update=True)


class Named(Switchable):
    """The properties of an Octavia object that also has a name and a description."""

    name: str | None = prop("Name shown in the cloud.", default=None, update=True)
    description: str | None = prop("Description shown in the cloud.", default="", update=True)


def tenant_property() -> Any:
    cause = "it has no effect, since Octavia gives the object to its balancer's project"
    return prop("The id of its project.", default=None, deprecated=cause, field=None)


def check_given(value: Any, is_needed: bool, case: str, *path: str) -> None:
    """Refuse a property that is missing in a `case` that needs it, or is given in any other."""
    if is_known(value) and bool(value) != is_needed:
        verdict = "needed" if is_needed else "only allowed"
        raise InvalidValue(f"{path[-1]!r} is {verdict} with {case}", *path)


def default_pool_claim(listener: str) -> str:
    """Return the key by which a pool or a listener claims the listener's one default pool."""
    return f"the default pool of listener {listener}"


class OctaviaResource(RestResource, DeleteBeforeReplace):
    """The base of the types for a load balancer and for the objects on one."""

    collection: ClassVar[type[OctaviaCollection]]
    loss = Impact.INTERRUPTS
    #: The fields for which the type has no property, with the values that Octavia gives them.
    unsupported_fields: ClassVar[dict[str, Any]] = {}

    def field_value(self, name: str, value: Any) -> Any:
        """Return what to send for a property. An empty string counts as not given."""
        # Templates leave a property out by way of a parameter that is empty.
        return super().field_value(name, None if value == "" and name != "description" else value)

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the object's properties for `heatlite discover`, noting fields that have no property."""
        super().describe_for_discovery(found, inventory)
        labels = {name: None for name in ("name", "tags") if name not in self.declared()}
        found.note_unsupported(self.record(), **labels, **self.unsupported_fields)

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        yield from super().handle_update(before, changed)

    def handle_delete(self) -> Task:
        # Deleting an object that is already gone must not fail because its balancer is in ERROR.
        if self.exists():
            yield from super().handle_delete()

    def handle_reclaim(self) -> Task:
        """Create the released object again, once Octavia has finished deleting it."""
        if self.physical_id:
            yield from self.objects.until_idle(self.physical_id)
        yield from super().handle_reclaim()


class Part(OctaviaResource):
    """An object on a balancer. Its parent is named by the first set property that has `refers`."""

    #: For an object whose URL includes its parent: the parent's field that lists it.
    listed_in: ClassVar[str | None] = None

    @property
    def objects(self) -> Any:
        """The collection that holds the object, under its parent if the URL includes that."""
        parents = [self._place()["parent"]] if self.listed_in else []
        return self.cloud.collection(self.collection, *parents)

    def marked_objects(self) -> Any:
        """Return the collection to search for the stack's marker, or None if the parent is unknown."""
        _, parent = self._parent()
        # An external resource has no properties, and so names no parent.
        return None if self.listed_in and not (is_known(parent) and parent) else self.objects

    def change(self, call: Callable[[], Any]) -> Task:
        """Make the call when the balancer is idle, and wait until it is idle again."""
        return self.cloud.collection(Balancers).change(self._place()["balancer"], call)

    def lifetime_dependencies(self) -> list[str]:
        """Also return the parent and the balancer, which a retained part keeps in the cloud."""
        return known_ids(self, self.recall("place"), super().lifetime_dependencies())

    def handle_create(self) -> Task:
        self.remember("place", self._place())
        return super().handle_create()

    def handle_adopt(self) -> None:
        """Find and store the parent and balancer, which an external resource has no property to
        name.
        """
        if not self.listed_in:
            return self.remember("place", {"balancer": self.objects.balancer_of(self.record())})
        parents, _ = self._parent()
        for parent in parents.matching():
            if any(one["id"] == self.physical_id for one in parent[self.listed_in]):
                return self.remember("place", _place_on(parents, parent))
        raise NotFound(f"no {parents.noun} has {self.physical_id} among its {self.listed_in}")

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Also write the part's parent, and have the part left out whenever its parent is."""
        super().describe_for_discovery(found, inventory)
        record, values = self.record(), found.properties
        # Octavia takes the id of a balancer or a pool, but shows it in a list.
        for name, one in self.declared().items():
            if name in ("loadbalancer", "pool") and one.field:
                values[name] = record[f"{name}s"][0]["id"]
        self.props = self.Properties(values)
        parents, parent_id = self._parent()
        found.goes_with = [Ref(type(parents), parent_id)]

    def _place(self) -> dict[str, str]:
        """Return the ids of its parent and balancer.

        They are stored, since a name may be reused.
        """
        if place := self.recall("place"):
            return dict(place)
        parents, name = self._parent()
        return _place_on(parents, parents.find(find_id(self, parents, name)))

    def _parent(self) -> tuple[OctaviaCollection, Any]:
        """Return the parent's collection, and the parent's name or id."""
        values = self.props.given()
        named = [(one.refers, values.get(k)) for k, one in self.declared().items() if one.refers]
        kind, name = next((pair for pair in named if is_set(pair[1])), named[0])
        return self.cloud.collection(kind), name


def _place_on(parents: OctaviaCollection, parent: Record) -> dict[str, str]:
    return {"parent": parent["id"], "balancer": parents.balancer_of(parent)}
