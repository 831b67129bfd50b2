"""The resource types OS::Manila::ShareNetwork and OS::Manila::SecurityService."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from heatlite.plugin import (
    CloudError,
    InvalidValue,
    RestResource,
    Schema,
    field_attribute,
    find_id,
    is_known,
    is_set,
    patiently,
    prop,
)
from heatlite.plugin.collections import Networks, Subnets
from heatlite.resources.manila.api import Record, SecurityServices, ShareNetworks
from heatlite.scheduler import Task

_PLACE = {"neutron_network", "neutron_subnet"}


def _setting(description: str, **options: Any) -> Any:
    return prop(description, default=None, update=True, blank=None, **options)


class Described(Schema):
    """The properties for the name and the description of a Manila object."""

    name: str | None = prop("Its name.", default=None, update=True)
    description: str | None = prop("Text shown in the cloud.", default=None, update=True, blank="")


class SecurityService(RestResource):
    """A directory, such as LDAP, in which shares look up their users.

    While a share server uses it, Manila lets only its name and description change. `password` is
    masked, and `show` leaves it out.
    """

    collection = SecurityServices

    class Properties(Described):
        type: str = prop("Its kind.", choices=["ldap", "kerberos", "active_directory"])
        server: str | None = _setting("Its server's name or address.")
        dns_ip: str | None = _setting("The address of the DNS server to use.")
        domain: str | None = _setting("Its domain.")
        user: str | None = _setting("The user as whom Manila logs in.")
        password: str | None = _setting("That user's password.", secret=True)

    def show(self) -> Record:
        """Return the record without the password, which Manila gives back in clear."""
        return {key: value for key, value in self.record().items() if key != "password"}

    def property_value(self, name: str, actual: Any) -> Any:
        return "******" if name == "password" and actual else super().property_value(name, actual)


class ShareNetwork(RestResource):
    """The subnet on which Manila puts share servers.

    While it has a share server, Manila lets only its name and description change.
    """

    collection = ShareNetworks

    class Properties(Described):
        neutron_subnet: str | None = _setting(
            "The subnet.", refers=Subnets, field="neutron_subnet_id"
        )
        neutron_network: str | None = _setting(
            "The subnet's network.", refers=Networks, field="neutron_net_id"
        )
        nova_network: str | None = prop(
            "A network of Nova's.", unsupported="Nova no longer has networks", field=None
        )
        security_services: list[str] = prop(
            "The security services of its shares, one of a type at most.",
            default=[],
            update=True,
            refers=SecurityServices,
            shared=True,
        )

    cidr = field_attribute("cidr", "string", "The subnet's range, once it has a share server.")
    ip_version = field_attribute("ip_version", "string", "The IP version of that range.")
    network_type = field_attribute("network_type", "string", "The network's type, such as vlan.")
    segmentation_id = field_attribute("segmentation_id", "string", "The network's VLAN or tunnel.")

    def validate(self) -> None:
        subnet = self.props.neutron_subnet
        if is_set(self.props.neutron_network) and is_known(subnet) and not subnet:
            raise InvalidValue("'neutron_network' needs 'neutron_subnet'", "neutron_network")

    def foresee(self) -> Iterator[str]:
        """Warn in a plan if the subnet is not on the network that the template names."""
        network, subnet = self.props.neutron_network, self.props.neutron_subnet
        if not (is_known([network, subnet]) and network and subnet):
            return
        # A missing network or subnet is reported by the properties' own checks.
        with contextlib.suppress(CloudError):
            if find_id(self, Networks, network) != self.field_value("neutron_network", None):
                yield f"subnet {subnet} is not on network {network}, so shares will fail"

    def field_value(self, name: str, value: Any) -> Any:
        if name == "neutron_network" and not value and (subnet := self.props.neutron_subnet):
            return self.cloud.collection(Subnets).show(find_id(self, Subnets, subnet))["network_id"]
        return super().field_value(name, value)

    def changed_fields(self, before: Any, changed: set[str]) -> Record:
        fields = super().changed_fields(before, changed - _PLACE)
        # Manila takes network and subnet only together, and refuses even the same ones while in use.
        place = self.fields(_PLACE) if changed & _PLACE else {}
        return fields if place.items() <= self.record().items() else fields | place

    def actual_fields(self) -> Record:
        return self.record() | {"security_services": self._services()}

    def handle_create(self) -> Task:
        fields = self.fields()
        services = fields.pop("security_services")
        yield from self.create_object(fields)
        if services:
            yield from self.put({"security_services": services})

    def put(self, fields: Mapping[str, Any]) -> Task:
        others = dict(fields)
        wanted = others.pop("security_services", None)

        def send() -> None:
            present = set(self._services())
            for verb, ids in (("remove", present - {*wanted}), ("add", {*wanted} - present)):
                for one in sorted(ids):
                    action = f"{verb}_security_service"
                    self.objects.send_action(self.physical_id, action, security_service_id=one)

        yield from super().put(others)
        if wanted is not None:
            # A conflict is a second service of one type, and waiting would not help.
            yield from patiently(send, looks_first=True, passing=lambda error: False)

    def _services(self) -> list[str]:
        found = self.cloud.collection(SecurityServices).matching(share_network_id=self.physical_id)
        return [one["id"] for one in found]
