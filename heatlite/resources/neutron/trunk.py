"""The resource type OS::Neutron::Trunk, which carries several ports through one parent port."""

from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.plugin import CloudError, Conflict, Schema, field_attribute, find_id, patiently, prop
from heatlite.plugin.collections import Ports, Trunks
from heatlite.resources.neutron.base import NeutronResource
from heatlite.scheduler import Task


class SubPort(Schema):
    """An entry of `sub_ports`: a port that the trunk carries, with its VLAN id."""

    port: str = prop("Name or id of the port.", field="port_id", refers=Ports)
    segmentation_type: str = prop("How its traffic is told apart.", choices=("vlan",))
    segmentation_id: int = prop("Its VLAN id inside the server.", min=1, max=4094)


class Trunk(NeutronResource):
    """Carries the traffic of several ports through one interface of a server.

    Give the server the trunk's attribute `port_id`, not the port itself, so that it is built after
    the trunk. To replace a trunk on the same parent port, remove it in one update and add the new
    one in the next.
    """

    extension = "trunk"
    collection = Trunks

    class Properties(Schema):
        port: str = prop("The parent port.", immutable=True, field="port_id", refers=Ports)
        sub_ports: list[SubPort] | None = prop(
            "The ports it carries.", default=None, update=True, shared=True
        )
        name: str | None = prop("Name shown in the cloud.", default=None, update=True)
        description: str | None = prop("What it is for.", default=None, update=True, blank="")
        admin_state_up: bool | None = prop(
            "False locks the trunk against changes by others.",
            default=None,
            update=True,
            blank=True,
        )

    port_id = field_attribute(
        "port_id", "string", "The parent port's id. A server that uses it waits for the trunk."
    )

    def put(self, fields: Mapping[str, Any]) -> Task:
        """Update the trunk. Sub-ports take calls of their own, for which it must be unlocked."""

        def passing(error: CloudError) -> bool:
            # A removal whose reply was lost may land just before its repeat.
            return isinstance(error, Conflict) or error.kind == "SubPortNotFound"

        others = dict(fields)
        if (wanted := others.pop("sub_ports", None)) is not None:
            yield from self._unlock()
            yield from patiently(
                lambda: self._set_subports(wanted), looks_first=True, passing=passing
            )
            yield from self.objects.until_ready(self.physical_id)
            others |= self.fields(["admin_state_up"])
        yield from super().put(others)

    def handle_delete(self) -> Task:
        if self.physical_id:
            yield from self._unlock()
            yield from super().handle_delete()

    def claims(self) -> Iterable[str]:
        """Tell the engine that only one trunk can have this parent port, or each of the sub-ports."""
        carried = (f"sub_port:{one.port}" for one in self.props.sub_ports or ())
        return [f"the trunk of port {self.props.port}", *carried]

    def release_obstacle(self, contested: set[str]) -> str | None:
        """Refuse to give up the parent port, which only deleting the trunk would free."""
        if f"the trunk of port {self.props.port}" in contested and self.exists():
            return (
                f"trunk {self.physical_id} cannot give up its parent port {self.props.port}: "
                "remove the trunk in one update, and add its successor in the next"
            )
        return None

    def handle_release(self, contested: set[str]) -> Task:
        """Remove the `contested` sub-ports, so that another trunk can have them."""
        if self.exists():
            ids = {find_id(self, Ports, key.partition(":")[2]) for key in contested}
            kept = [one for one in self.record()["sub_ports"] if one["port_id"] not in ids]
            yield from self.put({"sub_ports": kept})

    def handle_reclaim(self) -> Task:
        """Put the template's sub-ports back, as in a rollback."""
        return self.handle_update(self.props, {"sub_ports"})

    def _set_subports(self, wanted: list[dict[str, Any]]) -> None:
        present = self.record()["sub_ports"]
        if surplus := [one for one in present if one not in wanted]:
            self.objects.act(self.physical_id, "remove_subports", {"sub_ports": surplus})
        if missing := [one for one in wanted if one not in present]:
            self.objects.act(self.physical_id, "add_subports", {"sub_ports": missing})

    def _unlock(self) -> Task:
        return self.put({} if self.record()["admin_state_up"] else {"admin_state_up": True})
