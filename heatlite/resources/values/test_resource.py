"""The resource type OS::Heat::TestResource, which waits, fails or is replaced on request."""

import math
from typing import Any

from heatlite.plugin import InvalidValue, Resource, Schema, attribute, prop
from heatlite.scheduler import Task, TaskRunner, now, sleep

_LISTINGS = {
    "nova": ("servers", "flavors", "keypairs"),
    "cinder": ("volumes", "volume_snapshots", "volume_types", "backups"),
}
_POLL_SECONDS = 1.0


class ActionWaits(Schema):
    """The value of `action_wait_secs`."""

    create: float | None = prop("Seconds that a create takes.", default=None, update=True)
    update: float | None = prop("Seconds that an update takes.", default=None, update=True)
    delete: float | None = prop("Seconds that a delete takes.", default=None, update=True)


class TestResource(Resource):
    """Makes nothing, but waits, fails or is replaced on request: for trying out templates."""

    resumable = True

    class Properties(Schema):
        value: str = prop("What `output` gives.", default="test_string", update=True)
        fail: bool = prop("Fail a create or an update.", default=False, update=True)
        update_replace: bool = prop(
            "A new `value` replaces the resource.", default=False, update=True
        )
        update_replace_value: str | None = prop("A change replaces the resource.", default=None)
        wait_secs: float = prop(
            "Seconds that each action takes; for ever if negative.", default=0, update=True
        )
        action_wait_secs: ActionWaits | None = prop(
            "Overrides `wait_secs` for single actions.", default=None, update=True
        )
        attr_wait_secs: float = prop("Seconds that reading `output` takes.", default=0, update=True)
        constraint_prop_secs: float = prop(
            "Seconds that Heat takes to check this value. Here that takes no time.",
            default=0,
            constraint="test_constr",
            update=True,
        )
        client_name: str = prop(
            "The service to poll while waiting: nova or cinder.", default="", update=True
        )
        entity_name: str = prop("What to list there, such as servers.", default="", update=True)

    def validate(self) -> None:
        client, entity = self.props.client_name, self.props.entity_name
        if client and entity and entity not in _LISTINGS.get(client, ()):
            known = ", ".join(f"{c} {e}" for c, entities in _LISTINGS.items() for e in entities)
            raise InvalidValue(f"cannot poll {client} {entity}, only {known}", "entity_name")

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        return "value" in changed and bool(after.update_replace)

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return "value" in changed

    def handle_create(self) -> Task:
        self.physical_id = self.physical_name
        yield from self._work("create")

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self._work("update")

    def handle_delete(self) -> Task:
        yield from self._wait("delete")

    @attribute("output")
    def output(self) -> str:
        """The `value`, once the resource is built."""
        TaskRunner(sleep, self.props.attr_wait_secs)()
        return str(self.props.value)

    def _work(self, action: str) -> Task:
        yield from self._wait(action)
        if self.props.fail:
            raise InvalidValue(f"Test Resource failed {self.name}")

    def _wait(self, action: str) -> Task:
        own = getattr(self.props.action_wait_secs, action, None)
        seconds = self.props.wait_secs if own is None else own
        end = math.inf if seconds < 0 else now() + seconds
        while self.props.client_name and self.props.entity_name:
            service = self.cloud.compute if self.props.client_name == "nova" else self.cloud.storage
            getattr(service.client, self.props.entity_name).list()
            if now() + _POLL_SECONDS >= end:
                break
            yield from sleep(_POLL_SECONDS)
        yield from sleep(end - now())
