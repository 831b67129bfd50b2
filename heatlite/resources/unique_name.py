"""The base class of resource types whose object must be deleted before its name can be used again.

The resource claims its name, which tells the engine that only one resource can hold it at a time.
When a replacement claims the same name, the engine has the old object deleted first.
"""

from typing import Any

from heatlite.plugin import RestResource, is_known
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.scheduler import Task


class UniqueNameResource(RestResource, DeleteBeforeReplace):
    """A resource whose `name` is unique and cannot be changed.

    It is deleted before a replacement of that name is made, and a rollback makes it again.
    """

    def claims(self) -> list[str]:
        name = self.props.name
        return [f"{self.collection.noun} {name}"] if is_known(name) and name else []

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        if changed:
            yield from super().handle_update(before, changed)
