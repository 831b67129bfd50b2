"""The resource types OS::Neutron::MeteringLabel and MeteringRule, which count a router's traffic."""

import ipaddress
from collections.abc import Iterable
from typing import Any

from heatlite.plugin import (
    ByFields,
    Impact,
    InvalidValue,
    RestCollection,
    Schema,
    field_attribute,
    prop,
)
from heatlite.resources.neutron.base import NeutronResource
from heatlite.resources.neutron.unique import UniqueResource


class MeteringLabels(RestCollection):
    """Metering labels. They carry no marker, since a label cannot be changed to remove one."""

    service, noun, key = "network", "metering label", "metering_label"
    path = "/v2.0/metering/metering-labels"
    marker = ByFields("name")


class MeteringRules(RestCollection):
    service, noun, key = "network", "metering rule", "metering_label_rule"
    path = "/v2.0/metering/metering-label-rules"
    filters = ("id", "metering_label_id")
    unique = ("metering_label_id", "direction", "excluded", "remote_ip_prefix")
    marker = ByFields(*unique)


class MeteringLabel(NeutronResource):
    """A counter of the traffic through a project's routers. It needs an administrator."""

    extension = "metering"
    collection = MeteringLabels
    loss = Impact.NONE

    class Properties(Schema):
        name: str | None = prop("Name shown in the cloud.", default=None)
        description: str | None = prop("What it is for.", default=None)
        shared: bool = prop("Whether it counts on every project's routers.", default=False)

    label_name = field_attribute("name", "string", "The label's name.")
    description = field_attribute("description", "string", "What it is for.")
    shared = field_attribute("shared", "string", "Whether it counts on every project's routers.")


class MeteringRule(UniqueResource):
    """Says which traffic a metering label counts. It needs an administrator."""

    extension = "metering"
    collection = MeteringRules
    loss = Impact.NONE

    class Properties(Schema):
        metering_label_id: str = prop("Its label.", refers=MeteringLabels)
        remote_ip_prefix: str = prop("The range of addresses that it applies to.")
        direction: str = prop("Which way.", default="ingress", choices=("ingress", "egress"))
        excluded: bool = prop("Whether that traffic is left out of the count.", default=False)

    label_id = field_attribute("metering_label_id", "string", "The id of its label.")
    remote_ip_prefix = field_attribute("remote_ip_prefix", "string", "The range of addresses.")
    direction = field_attribute("direction", "string", "Which way the traffic goes.")
    excluded = field_attribute("excluded", "string", "Whether it is left out of the count.")

    def validate(self) -> None:
        try:
            if self.props.remote_ip_prefix:
                ipaddress.ip_interface(self.props.remote_ip_prefix)
        except ValueError:
            raise InvalidValue("it is not a range of addresses", "remote_ip_prefix") from None

    def field_value(self, name: str, value: Any) -> Any:
        """Spell the range as Neutron stores it, so that the rule can be found by it."""
        if name == "remote_ip_prefix":
            return str(ipaddress.ip_interface(value))
        return super().field_value(name, value)

    def claims(self) -> Iterable[str]:
        """Claim the range, and also the resource's path, since a replacement's range may overlap."""
        props = self.props
        rule = f"{props.direction} rule (excluded: {props.excluded}) of {props.metering_label_id}"
        return [f"the {rule} for {one}" for one in (props.remote_ip_prefix, self.host.path)]
