"""The resource type OS::Neutron::QoSPolicy, and the types for its four kinds of rule."""

from collections.abc import Iterable

from heatlite.plugin import ByFields, Impact, RestCollection, Schema, field_attribute, prop
from heatlite.plugin.collections import Networks, Ports, QosPolicies
from heatlite.resources.neutron.base import port_names
from heatlite.resources.neutron.sharing import Shareable
from heatlite.resources.neutron.unique import Nested

_DIRECTIONS = ("egress", "ingress")
_DSCP_MARKS = (0, *range(8, 41, 2), 46, 48, 56)


class QoSPolicy(Shareable):
    """A set of limits and guarantees for the traffic of ports and networks.

    By default it needs an administrator. A network or a port waits for the rules of its policy,
    since Neutron cannot add a guarantee to a port that is in use.
    """

    extension = "qos"
    collection = QosPolicies
    loss = Impact.NONE

    class Properties(Schema):
        name: str | None = prop("Name shown in the cloud.", default=None, update=True)
        description: str | None = prop("What it is for.", default=None, update=True, blank="")
        shared: bool = prop("Whether all projects may use it.", default=False, update=True)
        tenant_id: str | None = prop("Project that owns it; for administrators.", default=None)

    rules = field_attribute("rules", "list", "Its rules.")

    def blockers(self) -> list[str]:
        # Not every Neutron can filter by the policy.
        networks, ports = (
            [one for one in objects.matching() if one.get("qos_policy_id") == self.physical_id]
            for objects in map(self.cloud.collection, (Networks, Ports))
        )
        return [f"network {one['id']}" for one in networks] + port_names(ports)


class _Rules(RestCollection):
    """The base of the collections of QoS rules, each of which is under one policy."""

    service, filters, list_has_details = "network", (), False
    unique = ("direction",)
    marker = ByFields(*unique)


class BandwidthLimits(_Rules):
    noun, key = "bandwidth limit", "bandwidth_limit_rule"
    path = "/v2.0/qos/policies/{}/bandwidth_limit_rules"


class DscpMarkings(_Rules):
    noun, key = "DSCP marking", "dscp_marking_rule"
    path = "/v2.0/qos/policies/{}/dscp_marking_rules"


class MinimumBandwidths(_Rules):
    noun, key = "minimum bandwidth", "minimum_bandwidth_rule"
    path = "/v2.0/qos/policies/{}/minimum_bandwidth_rules"


class MinimumPacketRates(_Rules):
    noun, key = "minimum packet rate", "minimum_packet_rate_rule"
    path = "/v2.0/qos/policies/{}/minimum_packet_rate_rules"


class _OfPolicy(Schema):
    """The properties that every QoS rule has."""

    policy: str = prop("Its policy.", field=None, refers=QosPolicies, completes=True)
    tenant_id: str | None = prop(
        "Project that owns it.",
        default=None,
        field=None,
        deprecated="it has no effect, since a rule belongs to the project of its policy",
    )


class _Directed(_OfPolicy):
    """The properties of a QoS rule that applies to one direction of traffic."""

    direction: str = prop(
        "Traffic from the port, or to it.", default="egress", choices=_DIRECTIONS, update=True
    )


class _Rule(Nested):
    """The base of QoS rules. A policy has at most one rule of a kind for each direction."""

    extension = "qos"
    parent = "policy"
    loss = Impact.NONE

    def claims(self) -> Iterable[str]:
        """Tell the engine that the policy has only one such rule, so the old one is deleted first."""
        direction = getattr(self.props, "direction", "egress")
        return [f"the {direction} {self.collection.noun} of QoS policy {self.props.policy}"]


class BandwidthLimitRule(_Rule):
    """Limits the bandwidth of each port under a policy."""

    extension = "qos-bw-limit-direction"
    collection = BandwidthLimits

    class Properties(_Directed):
        max_kbps: int = prop("The limit, in kbit/s.", min=0, update=True)
        max_burst_kbps: int = prop("Largest burst, in kbit.", default=0, min=0, update=True)


class DscpMarkingRule(_Rule):
    """Marks the packets that leave each port under a policy."""

    collection = DscpMarkings

    class Properties(_OfPolicy):
        dscp_mark: int = prop("The DSCP value.", choices=_DSCP_MARKS, update=True)


class MinimumBandwidthRule(_Rule):
    """Guarantees some bandwidth to each port under a policy."""

    collection = MinimumBandwidths

    class Properties(_Directed):
        min_kbps: int = prop("The guarantee, in kbit/s.", min=0, update=True)


class MinimumPacketRateRule(_Rule):
    """Guarantees a packet rate to each port under a policy."""

    extension = "qos-pps-minimum"
    collection = MinimumPacketRates

    class Properties(_OfPolicy):
        min_kpps: int = prop("The guarantee, in thousands of packets a second.", min=0, update=True)
        direction: str = prop(
            "Traffic from the port, to it, or both together.",
            default="egress",
            choices=("any", *_DIRECTIONS),
            update=True,
        )
