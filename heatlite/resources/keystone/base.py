"""The base classes and the common properties of the resource types for Keystone's objects."""

from collections.abc import Callable
from typing import Any, ClassVar

from heatlite.plugin import (
    Impact,
    Marker,
    RestCollection,
    RestResource,
    is_known,
    patiently,
    prop,
)
from heatlite.plugin.collections import Domains
from heatlite.scheduler import Task


def name_property() -> Any:
    return prop("Its name. Without one, a name is generated.", default=None, update=True)


def description_property(default: str | None = "") -> Any:
    return prop("What it is for.", default=default, update=True, blank="")


def enabled_property() -> Any:
    return prop("Whether it can be used.", default=True, update=True)


def domain_property(default: str | None = "default") -> Any:
    return prop("The name or id of its domain.", default=default, field="domain_id", refers=Domains)


class KeystoneResource(RestResource):
    """The base of Keystone's resource types.

    A delete counts as erasing data, since Keystone deletes other objects along with most of them.
    """

    collection: ClassVar[type[RestCollection]]
    loss = Impact.ERASES

    def change(self, call: Callable[[], Any]) -> Task:
        """Make the call without retrying a conflict, which means that the name is taken."""
        return patiently(call, passing=lambda error: False)

    def find_marked(self, marker: Marker, key: str) -> str | None:
        # Earlier releases stored what they asked for under another key.
        if filters := self.recall("filters"):
            return self.objects.marked(marker, **filters)
        return super().find_marked(marker, key)


class UniquelyNamed(KeystoneResource):
    """An object whose name is unique in its domain.

    To free the name for a replacement, it takes its generated name until it is deleted or a
    rollback renames it back.
    """

    def claims(self) -> list[str]:
        """Tell the plan that only one object in the domain can have the name, in any case."""
        name, domain = self.props.name, getattr(self.props, "domain", None)
        if not is_known([name, domain]) or not name:
            return []
        return [f"{self.collection.noun} {name}{{{domain or ''}}}".casefold()]

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        takes_name_back = attribute == "name" and bool(self.recall("renamed"))
        return takes_name_back or super().update_alters(attribute, changed)

    def release_obstacle(self, contested: set[str]) -> str | None:
        """Refuse to rename a retained object."""
        if self.host.retained and self._must_rename(contested):
            what = f"{self.objects.noun} {self.props.name!r}"
            return f"the {what} is retained: give its successor another name"
        return None

    def handle_release(self, contested: set[str]) -> Task:
        """Free the name for a replacement, by taking the generated name."""
        if self._must_rename(contested):
            self.remember("renamed", True)
            yield from self.put({"name": self.physical_name})

    def handle_reclaim(self) -> Task:
        """Take the template's name back, as in a rollback."""
        yield from self.put(self.fields(["name"]))
        self.remember("renamed", False)

    def _must_rename(self, contested: set[str]) -> bool:
        return any(key.startswith(f"{self.objects.noun} ") for key in contested) and self.exists()
