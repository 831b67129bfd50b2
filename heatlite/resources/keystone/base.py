"""What Keystone's objects share."""

from collections.abc import Callable
from typing import Any

from heatlite.plugin import CloudError, Impact, Marker, RestResource, prop
from heatlite.scheduler import Task


def name_property() -> Any:
    return prop("Its name. Without one, a name is generated.", default=None, update=True)


def description_property(default: str | None = "") -> Any:
    return prop("What it is for.", default=default, update=True)


def enabled_property() -> Any:
    return prop("Whether it can be used.", default=True, update=True)


def domain_property(default: str | None = "default") -> Any:
    return prop("The name or id of its domain.", default=default, constraint="keystone.domain")


class KeystoneResource(RestResource):
    service = "identity"
    loss = Impact.INTERRUPTS

    def change(self, call: Callable[[], Any]) -> Task:
        """A 409 from Keystone says that a name is taken, which waiting does not mend."""
        call()
        yield from ()

    def find_marked(self, marker: Marker, key: str) -> str | None:
        # Keystone has no filter for descriptions, and refuses some that it does not know.
        found = self.objects.matching(**self.recall("filters", {}))
        return next((one["id"] for one in found if one.get("description") == marker.text), None)

    def marked_objects(self) -> None:
        """They belong to no project, so a stack of the same name may be anyone's."""

    def handle_check(self) -> None:
        self.record()


class UniquelyNamed(KeystoneResource):
    """No two in a domain have one name. So one that is being replaced goes by its generated name
    until it is deleted, or a rollback returns to it."""

    def handle_create(self) -> Task:
        if self.physical_id is None:
            fields = self.fields()
            self.remember("filters", {k: fields[k] for k in ("name", "domain_id") if k in fields})
        yield from super().handle_create()

    def claims(self) -> list[str]:
        name, domain = self.props.name, getattr(self.props, "domain", None) or ""
        return [f"{self.objects.noun} {name}{{{domain}}}".casefold()] if name else []

    def handle_release(self, contested: set[str]) -> Task:
        if not (self.physical_id and self.exists()):
            return
        if any(key.startswith(f"{self.objects.noun} ") for key in contested):
            if self.host.retained:
                what = f"{self.objects.noun} {self.props.name!r}"
                raise CloudError(f"the {what} is retained: give its successor another name")
            yield from self.put({"name": self.physical_name})

    def handle_reclaim(self) -> Task:
        yield from self.put(self.fields(["name"]))
