"""What Neutron's objects have in common: `value_specs`, and tags with a call of their own."""

from collections.abc import Iterable
from typing import Any

from heatlite.plugin import RestResource
from heatlite.scheduler import Task


class NeutronResource(RestResource):
    service = "network"

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        fields = super().fields(names)
        fields.pop("tags", None)
        value_specs = fields.pop("value_specs", None) or {}
        return fields | value_specs

    def handle_create(self) -> Task:
        yield from super().handle_create()
        if getattr(self.props, "tags", None):
            yield from self._tag()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from super().handle_update(before, changed)
        if "tags" in changed:
            yield from self._tag()

    def _tag(self) -> Task:
        path, body = self.objects.path_of(self.physical_id, "tags"), {"tags": self.props.tags or []}
        return self.change(lambda: self.objects.rest.request("PUT", path, body))
