"""The resource type OS::Neutron::Port, a connection to a network with its addresses.

Most properties map straight onto Neutron's fields, which the base class handles. The code here is
for addresses and port security. A port claims its fixed and MAC addresses, so the engine has it
release them before a replacement that wants the same ones is created.
"""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from heatlite.plugin import (
    Difference,
    Found,
    Impact,
    InvalidValue,
    Inventory,
    NotKnownYet,
    Resource,
    Schema,
    attribute,
    entries_drift,
    field_attribute,
    is_known,
    is_set,
    known_ids,
    prop,
)
from heatlite.plugin.collections import (
    FloatingIps,
    Networks,
    Ports,
    SecurityGroups,
    Subnets,
)
from heatlite.resources.neutron import port_discovery, port_users
from heatlite.resources.neutron.base import NeutronResource, Tagged, canonical, requested_addresses
from heatlite.resources.neutron.neighbours import subnets_on
from heatlite.resources.neutron.port_settings import (
    PortSettings,
    address_claim,
    with_option_removals,
)
from heatlite.resources.neutron.subnet import is_automatic
from heatlite.scheduler import Task

#: Defaults that a create leaves out, since even they may need an extension or an administrator.
_DEFAULTS = {"binding:vnic_type": "normal", "device_id": "", "device_owner": ""}
_ADDRESSING = {"fixed_ips", "no_fixed_ips"}
_SECURED, _GROUPS = "port_security_enabled", "security_groups"
Addresses = list[dict[str, str]]


class FixedIp(Schema):
    """An entry of `fixed_ips`: a subnet, an address, or both."""

    subnet: str | None = prop("The subnet.", default=None, field="subnet_id", refers=Subnets)
    subnet_id: str | None = prop("The subnet.", default=None, refers=Subnets, successor="subnet")
    ip_address: str | None = prop("The address.", default=None, constraint="ip_addr")


class Port(NeutronResource):
    """A connection to a network, with its addresses, for a server or a router to use.

    Empty `fixed_ips` still get an address, and `no_fixed_ips` gives none. When an address changes,
    a floating IP on it moves to the new one. The SLAAC addresses that Neutron adds are not drift.
    Nor is port security that stays as it was when the network's default changed.

    A replacement takes its fixed address from the old port, and a rollback hands it back. A MAC
    address cannot be handed over: remove the old port in one update, and add the new one in the
    next.
    """

    collection = Ports
    discoverable = True
    renamed: ClassVar = {"qos_policy": "qos_policy_id", "replacement_policy": None}
    attributes_altered_by: ClassVar = {
        "fixed_ips": _ADDRESSING,
        "subnets": _ADDRESSING,
        "dns_assignment": {*_ADDRESSING, "dns_name"},
        "network": (),
        _GROUPS: (_SECURED, _GROUPS),
    }

    class Properties(PortSettings, Tagged):
        network: str = prop("Name or id of the network.", field="network_id", refers=Networks)
        network_id: str | None = prop(
            "Former name of network.", default=None, refers=Networks, successor="network"
        )
        fixed_ips: list[FixedIp] | None = prop(
            "Its addresses. Without any, Neutron chooses.", default=None, update=True
        )
        security_groups: list[Any] | None = prop(
            "Names or ids. Empty means none; unset, the default group.",
            default=None,
            update=True,
            refers=SecurityGroups,
            constraint=False,
            shared=True,
        )
        device_id: str = prop("Id of what uses the port.", default="", update=True)
        device_owner: str = prop("Kind of what uses the port.", default="", update=True)
        dns_name: str | None = prop(
            "Its name in DNS.", default=None, constraint="dns_name", update=True
        )
        replacement_policy: str = prop(
            "With REPLACE_ALWAYS, any change to the port replaces it.",
            default="AUTO",
            choices=("AUTO", "REPLACE_ALWAYS"),
            update=True,
        )

    admin_state_up = field_attribute("admin_state_up", "string", "Whether the port is up.")
    pairs = field_attribute("allowed_address_pairs", "list", "Further addresses that may use it.")
    device_id = field_attribute("device_id", "string", "The id of what uses the port.")
    device_owner = field_attribute("device_owner", "string", "The kind of what uses the port.")
    dns_assignment = field_attribute("dns_assignment", "map", "The DNS names of its addresses.")
    fixed_ips = field_attribute("fixed_ips", "list", "Each ip_address, with its subnet_id.")
    mac_address = field_attribute("mac_address", "string", "The MAC address.")
    shown_name = field_attribute("name", "string", "The name shown in the cloud.")
    network_id = field_attribute("network_id", "string", "The id of its network.")
    security = field_attribute("port_security_enabled", "boolean", "Whether traffic is filtered.")
    uplink = field_attribute("propagate_uplink_status", "boolean", "Whether it follows its uplink.")
    qos_policy_id = field_attribute("qos_policy_id", "string", "The id of its QoS policy.")
    security_groups = field_attribute("security_groups", "list", "The ids of its security groups.")
    status = field_attribute("status", "string", "Its status: DOWN until something uses it.")
    tenant_id = field_attribute("tenant_id", "string", "The id of its project.")

    @attribute("network", "map", volatile=True)
    def network(self) -> dict[str, Any]:
        """Neutron's record of its network."""
        networks = self.cloud.collection(Networks)
        return networks.marker.strip(networks.show(self.record()["network_id"]))

    @attribute("subnets", "list", volatile=True)
    def subnets(self) -> list[dict[str, Any]]:
        """Neutron's record of the subnet of each of its addresses."""
        subnets, held = self.cloud.collection(Subnets), self.record()["fixed_ips"]
        return [subnets.marker.strip(subnets.show(ip["subnet_id"])) for ip in held]

    def validate(self) -> None:
        groups = self.props.security_groups
        if is_known(groups) and not all(isinstance(one, str) and one for one in groups or ()):
            raise InvalidValue("each security group must be a name or an id", "security_groups")
        if self.props.no_fixed_ips and self.props.fixed_ips:
            raise InvalidValue("fixed_ips and no_fixed_ips cannot both be given", "no_fixed_ips")

    def field_value(self, name: str, value: Any) -> Any:
        value = super().field_value(name, value)
        if name == "fixed_ips":
            return [] if self.props.no_fixed_ips else requested_addresses(value) or None
        return value

    def blank(self, name: str) -> Any:
        """Return a new port's value: port security as its network has it, and the default group."""
        if name == _SECURED:
            return not self.recall("unfiltered") and self.network().get(name, True)
        if name == _GROUPS:
            record, groups = self.record(), self.cloud.collection(SecurityGroups)
            if record.get(_SECURED, True) or (self.fields([_SECURED]) | self.value_specs)[_SECURED]:
                return groups.ids_of(name="default", project_id=record["project_id"])
        return super().blank(name)

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        fields = super().fields(names)
        if names is None:
            return {k: v for k, v in fields.items() if (k, v) not in _DEFAULTS.items()}
        return fields | {"fixed_ips": self._addresses()} if "fixed_ips" in fields else fields

    def changed_fields(self, before: Any, changed: set[str]) -> dict[str, Any]:
        addressing = {"fixed_ips"} if changed & _ADDRESSING else set()
        fields = super().changed_fields(before, changed | addressing)
        # Neutron allows no security group on a port that does not filter.
        if fields.get(_SECURED) is False:
            fields[_GROUPS] = self.fields().get(_GROUPS, [])
        elif fields.get(_SECURED) and not self.record()[_SECURED]:
            fields |= self.fields([_GROUPS])
        return fields

    def put(self, fields: Mapping[str, Any]) -> Task:
        """Update the port. If its addresses change, its floating IPs move to the new ones."""
        if "fixed_ips" in fields:
            yield from self._set_addresses(fields["fixed_ips"])
            self._restore_floating_ips()
        others = {key: value for key, value in fields.items() if key != "fixed_ips"}
        if "extra_dhcp_opts" in others:
            others = with_option_removals(others, self.record())
        yield from super().put(others)
        self._note_filtering(fields)

    def note_created(self, record: Mapping[str, Any]) -> None:
        self.host.data["subnets"] = sorted({ip["subnet_id"] for ip in record["fixed_ips"]})
        self._note_filtering(record)

    def _note_filtering(self, fields: Mapping[str, Any]) -> None:
        """Record if the port has no port security only by its network's default, which may change."""
        if _SECURED in fields:
            self.host.data.pop("unfiltered", None)
            is_stated = self.props.port_security_enabled is not None or _SECURED in self.value_specs
            if not (fields[_SECURED] or is_stated):
                self.host.data["unfiltered"] = True

    def subnet_ids(self) -> list[str]:
        """Return the subnets of its addresses or, if those are not stored, any that it may be on."""
        if (noted := self.recall("subnets")) is not None:
            return list(noted)
        requested = self.props.fixed_ips or []
        named = known_ids(self, [wanted_ip.subnet for wanted_ip in requested])
        if self.props.no_fixed_ips or (
            requested and all(wanted_ip.subnet for wanted_ip in requested)
        ):
            return named
        return [*named, *subnets_on(self, known_ids(self, self.props.network))]

    def lifetime_dependencies(self) -> list[str]:
        """Also return the subnets of its addresses, which a retained port keeps in the cloud."""
        return [*super().lifetime_dependencies(), *self.subnet_ids()]

    def order_obstacle(self, needed: Resource) -> str | None:
        """Return why the port must not be built before a subnet of its network, or None."""
        if getattr(needed, "collection", None) is not Subnets or self.props.no_fixed_ips:
            return None
        return "it would get no address. Put both in one stack, or give the port no_fixed_ips"

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        if not is_known(after.replacement_policy):
            raise NotKnownYet
        return after.replacement_policy == "REPLACE_ALWAYS" or super().needs_replacement(
            after, changed
        )

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        interrupting = {*_ADDRESSING, *_DEFAULTS, "admin_state_up"}
        return Impact.INTERRUPTS if changed & interrupting else Impact.NONE

    def drift(self) -> dict[str, Any]:
        drift, record = super().drift(), self.record()
        if record["device_owner"].startswith("network:"):
            # Neutron sees to the security of a router's port.
            drift = {
                k: v
                for k, v in drift.items()
                if k in self.props.given() or k not in (_SECURED, _GROUPS)
            }
        if "fixed_ips" in self.value_specs:
            return drift
        if self.props.no_fixed_ips or any(one.given() for one in self.props.fixed_ips or ()):
            held = self._chosen_addresses()
            shown = self.property_value("fixed_ips", held)
            if found := entries_drift(self._addresses(), held, shown=shown):
                is_bare = self.props.no_fixed_ips
                drift["no_fixed_ips" if is_bare else "fixed_ips"] = (
                    Difference(False, additions=found.additions) if is_bare else found
                )
        elif not record["fixed_ips"] and record.get("ip_allocation") != "deferred":
            drift |= {"no_fixed_ips": True} if self.network()["subnets"] else {}
        return drift

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        if name == "fixed_ips" or (name in ("device_id", "device_owner") and not sent):
            # `drift` compares the addresses, and whatever plugs into the port names itself.
            return True
        if name == _SECURED and actual and self.props.port_security_enabled is None:
            # A port goes on filtering after its network's default has changed.
            return True
        return super().agrees(name, sent, actual)

    # Discovery

    @classmethod
    def discover(cls, inventory: Inventory) -> Iterable[Found]:
        """Yield the project's ports, except those that a server or a router interface implies."""
        implied = port_users.is_made_by_nova, port_users.is_plain_interface
        for port in inventory.own(Ports).values():
            if not any(is_implied(port, inventory) for is_implied in implied):
                yield cls.found(inventory, port)

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the port's properties, without what Neutron or the port's user chooses."""
        # List networks and subnets once, instead of reading them for each port.
        inventory.visible(Networks)
        inventory.visible(Subnets)
        super().describe_for_discovery(found, inventory)
        self.describe_as_value_specs(found, "extra_dhcp_opts")
        port_discovery.adjust(self.record(), found, inventory)

    # A fixed address passes to a replacement, and back on a rollback

    def claims(self) -> Iterable[str]:
        return [*self._claimed(), *([self._mac_claim()] if self.props.mac_address else [])]

    def release_obstacle(self, contested: set[str]) -> str | None:
        """Refuse to give up the MAC address, which only deleting the port would free."""
        if self._mac_claim() in contested and self.exists():
            return (
                f"port {self.physical_id} cannot give up its MAC address {self.props.mac_address}: "
                "remove the port in one update, and add its successor in the next"
            )
        return None

    def handle_release(self, contested: set[str]) -> Task:
        """Take the `contested` fixed addresses off the port, so that its replacement can have them."""
        if port := self.physical_id and self.objects.get(self.physical_id):
            leaving = [canonical(ip) for key, ip in self._claimed().items() if key in contested]
            yield from self._set_addresses(
                [ip for ip in port["fixed_ips"] if ip["ip_address"] not in leaving]
            )

    def handle_reclaim(self) -> Task:
        """Put the template's addresses back on the port, as in a rollback."""
        return self.put(self.fields(["fixed_ips"]))

    def _set_addresses(self, addresses: Addresses) -> Task:
        """Set the port's addresses.

        A floating IP on an address that goes is dissociated first, or Neutron would refuse.
        """
        staying = [ip.get("ip_address") for ip in addresses]
        floating_ips = self.cloud.collection(FloatingIps)
        for floating in floating_ips.on_ports([self.physical_id]):
            if (address := floating["fixed_ip_address"]) not in staying:
                self.remember("lifted", {**self.recall("lifted", {}), floating["id"]: address})
                floating_ips.update(floating["id"], {"port_id": None})
        self.host.data.pop("subnets", None)
        yield from super().put({"fixed_ips": addresses})
        if all("subnet_id" in ip for ip in addresses):
            self.note_created({"fixed_ips": addresses})

    def _restore_floating_ips(self) -> None:
        """Reassociate the floating IPs that `_set_addresses` took off, unless they are in use elsewhere.

        Each goes to its former address, or else to the port's first.
        """
        if not (lifted := self.recall("lifted")):
            return
        floating_ips = self.cloud.collection(FloatingIps)
        addresses = (ip["ip_address"] for ip in self.record()["fixed_ips"])
        held = [address for address in addresses if ":" not in address]
        for floating_id, address in lifted.items():
            floating = floating_ips.get(floating_id)
            if held and floating and not floating["port_id"]:
                fixed = address if address in held else held[0]
                link = {"port_id": self.physical_id, "fixed_ip_address": fixed}
                floating_ips.update(floating_id, link)
        self.remember("lifted", {})

    def _claimed(self) -> dict[str, str]:
        """Return the fixed addresses that the template asks for, by the key that claims each."""
        return {
            address_claim(place, ip.ip_address): ip.ip_address
            for ip in self.props.fixed_ips or ()
            for place in (self.props.network, ip.subnet)
            if is_set(place) and ip.ip_address
        }

    def _mac_claim(self) -> str:
        return address_claim(self.props.network, self.props.mac_address)

    def _chosen_addresses(self) -> Addresses:
        """Return the port's addresses, without the SLAAC addresses that Neutron added unasked."""
        requested = self._requested_addresses() or []
        return [
            ip
            for ip in self.record()["fixed_ips"]
            if any(self.agrees("address", wanted_ip, ip) for wanted_ip in requested)
            or not self._is_slaac(ip)
        ]

    def _is_slaac(self, ip: dict[str, str]) -> bool:
        subnets = self.cloud.collection(Subnets)
        return ":" in ip["ip_address"] and is_automatic(subnets.show(ip["subnet_id"]))

    def _requested_addresses(self) -> Addresses | None:
        return canonical(self.field_value("fixed_ips", self.props.as_dict().get("fixed_ips")))

    def _addresses(self) -> Addresses:
        """Return the addresses for an update, keeping the present ones where the template allows."""
        held, requested = self._chosen_addresses(), self._requested_addresses()
        if requested is None:
            # A new port gets one address of each IP version.
            subnets = self.cloud.collection(Subnets).matching(
                network_id=self.record()["network_id"]
            )
            first = {
                x["ip_version"]: {"subnet_id": x["id"]}
                for x in subnets[::-1]
                if not is_automatic(x)
            }
            return [
                *(first | {6 if ":" in ip["ip_address"] else 4: ip for ip in held[::-1]}).values()
            ]
        for ip in held:
            any_on_subnet = {"subnet_id": ip["subnet_id"]}
            if any_on_subnet in requested and all(
                w.get("ip_address") != ip["ip_address"] for w in requested
            ):
                requested[requested.index(any_on_subnet)] = ip
        return requested
