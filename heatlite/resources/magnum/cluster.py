"""The resource type OS::Magnum::Cluster, a container cluster such as Kubernetes."""

import functools
from typing import Any

from heatlite.plugin import (
    Impact,
    InvalidValue,
    NotFound,
    RestResource,
    Schema,
    field_attribute,
    is_known,
    patiently,
    prop,
)
from heatlite.plugin.collections import KeyPairs
from heatlite.resources.magnum.api import Clusters, ClusterTemplates
from heatlite.scheduler import Task

#: By property, the node group that it sizes. None is the default group of workers.
_GROUPS = {"master_count": "default-master", "node_count": None}


class Cluster(RestResource):
    """A container cluster. Deleting or replacing it erases its data.

    `node_count` changes in place, and so does `master_count` where Magnum's driver allows it. A new
    `discovery_url` is refused.
    """

    collection, loss = Clusters, Impact.ERASES

    class Properties(Schema):
        name: str | None = prop("Its name.", default=None)
        cluster_template: str = prop(
            "What it is built from.", field="cluster_template_id", refers=ClusterTemplates
        )
        keypair: str | None = prop("In place of the template's.", default=None, refers=KeyPairs)
        node_count: int = prop("The number of workers.", default=1, min=1, update=True)
        master_count: int = prop("The number of masters.", default=1, min=1, update=True)
        discovery_url: str | None = prop("Where its nodes first meet.", default=None, update=True)
        create_timeout: int = prop("Minutes to build it in.", default=60, min=0, update=True)

    name_attribute = field_attribute("name", "string", "Its name.")
    api_address = field_attribute("api_address", "string", "The URL of its API.")
    template_id = field_attribute("cluster_template_id", "string", "The id of its template.")
    coe_version = field_attribute("coe_version", "string", "The container engine's version.")
    container_version = field_attribute("container_version", "string", "The runtime's version.")
    create_timeout = field_attribute("create_timeout", "integer", "Minutes that it had to build.")
    discovery_url = field_attribute("discovery_url", "string", "Where its nodes first met.")
    keypair = field_attribute("keypair", "string", "The key pair of its nodes.")
    master_addresses = field_attribute("master_addresses", "list", "The masters' addresses.")
    master_count = field_attribute("master_count", "integer", "The number of masters.")
    node_addresses = field_attribute("node_addresses", "list", "The workers' addresses.")
    node_count = field_attribute("node_count", "integer", "The number of workers.")
    stack_id = field_attribute("stack_id", "string", "The id by which Magnum's driver knows it.")
    status = field_attribute("status", "string", "Its status.")
    status_reason = field_attribute("status_reason", "string", "The reason for its status.")

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        if "discovery_url" in changed and is_known(after.discovery_url) and after.discovery_url:
            raise InvalidValue("Magnum cannot change a cluster's discovery URL", "discovery_url")
        counts = [(getattr(self.props, name), getattr(after, name)) for name in _GROUPS]
        may_shrink = any(not is_known(new) or new < old for old, new in counts)
        return Impact.INTERRUPTS if may_shrink else Impact.NONE

    def actual_fields(self) -> dict[str, Any]:
        """Return the node counts. The other fields matter only while the cluster is built."""
        return {name: value for name, value in self.record().items() if name in _GROUPS}

    def handle_create(self) -> Task:
        try:
            yield from super().handle_create()
        except NotFound:
            if not self.physical_id:
                raise
            read = functools.partial(self.objects.fetch, self.physical_id)
            yield from patiently(read, passing=lambda error: isinstance(error, NotFound))
            yield from self.objects.until_ready(self.physical_id)

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        for name in sorted(_GROUPS.keys() & changed):
            yield from self._resize(name, getattr(self.props, name))

    def _resize(self, name: str, count: int) -> Task:
        objects, own_id, busy = self.objects, self.physical_id, self.objects.status.busy
        was = yield from objects.until(own_id, lambda one: not one or one["status"] not in busy)

        def has_begun(one: Any) -> bool:
            if not one or one["status"] in busy:
                return True
            is_over = one[name] == count or one["status"] == "UPDATE_FAILED"
            return is_over and one["updated_at"] != was["updated_at"]

        if was and (was[name] != count or was["status"] == "UPDATE_FAILED"):
            objects.resize(own_id, _GROUPS[name], count)
            yield from objects.until(own_id, has_begun)
        yield from objects.until_ready(own_id)

    def handle_delete(self) -> Task:
        objects, own_id = self.objects, self.physical_id
        if own_id and (was := objects.get(own_id)):
            if was["status"] not in objects.status.deleting:
                objects.delete(own_id)
            if was["status"] == "DELETE_FAILED":
                yield from objects.until(own_id, lambda one: one != was)
            yield from objects.until_gone(own_id, {"DELETE_FAILED"})
