"""The base classes of types whose object Neutron refuses to have twice, such as a QoS policy's rule.

A replacement is normally created before the old object is deleted. For these types, the old one is
deleted first if both have the same claim, which is a key for something that only one can hold.
"""

from typing import Any, ClassVar

from heatlite.plugin import NotFound, find_id, known_ids
from heatlite.resources.neutron.base import NeutronResource
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.scheduler import Task


class UniqueResource(NeutronResource, DeleteBeforeReplace):
    """A Neutron object that cannot have a duplicate, and so is deleted before an equal replacement.

    Its `claims`, and its collection's `unique` fields, say what makes two the same.
    """

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        yield from super().handle_update(before, changed)

    def find_unmarked(self) -> str | None:
        """Return the id of an existing object with the same `unique` fields, or None."""
        if not self.claims():
            return None
        wanted = {key: value for key, value in self.fields().items() if key in self.objects.unique}
        return next((one["id"] for one in self.objects.matching(**wanted)), None)


class Nested(UniqueResource):
    """An object whose URL includes the id of its parent."""

    #: The property that refers to that other object.
    parent: ClassVar[str]

    @property
    def objects(self) -> Any:
        return self.cloud.collection(self.collection, self._parent_id())

    def marked_objects(self) -> None:
        """Return None, since these objects cannot carry a marker."""

    def lifetime_dependencies(self) -> list[str]:
        """Also return the parent, which a retained object keeps in the cloud."""
        return known_ids(self, self.recall("parent"), super().lifetime_dependencies())

    def handle_create(self) -> Task:
        self.remember("parent", self._parent_id())
        return super().handle_create()

    def handle_adopt(self) -> None:
        self.record()
        self.remember("parent", self._parent_id())

    def _parent_id(self) -> str:
        if remembered := self.recall("parent"):
            return str(remembered)
        parents = self.cloud.collection(self.declared()[self.parent].refers)
        if named := self.props.given().get(self.parent):
            return find_id(self, parents, named)
        # An external resource has no properties to say where it is.
        for one in parents.matching():
            if self.cloud.collection(self.collection, one["id"]).get(self.physical_id):
                return str(one["id"])
        raise NotFound(f"no {parents.noun} has the {self.collection.noun} {self.physical_id}")
