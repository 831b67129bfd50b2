"""Access to Neutron: the collections of networks, subnets, ports, routers and its other core objects."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from heatlite.cloud.errors import NotFound
from heatlite.cloud.marker import Marker
from heatlite.cloud.marker_strategies import InDescription, InTags
from heatlite.cloud.rest_collection import RestCollection
from heatlite.cloud.status import Status
from heatlite.cloud.watcher import Reading

if TYPE_CHECKING:
    from heatlite.cloud.cloud import Cloud

#: Actions that are sent with PUT, and yet fail if they are sent a second time.
_REFUSED_IF_REPEATED = ("add_router_interface", "add_subports", "remove_subports")
#: An object that nothing uses yet is DOWN, and stays so.
_STATUS = Status(ready=("ACTIVE", "DOWN", "N/A"), busy=("BUILD", "ALLOCATING"))


class Networking:
    """Neutron in one project: its core collections, as attributes."""

    def __init__(self, cloud: "Cloud") -> None:
        self.networks = cloud.collection(Networks)
        self.subnets = cloud.collection(Subnets)
        self.subnet_pools = cloud.collection(SubnetPools)
        self.segments = cloud.collection(Segments)
        self.ports = cloud.collection(Ports)
        self.routers = cloud.collection(Routers)
        self.floating_ips = cloud.collection(FloatingIps)
        self.security_groups = cloud.collection(SecurityGroups)
        self.security_group_rules = cloud.collection(SecurityGroupRules)
        self.trunks = cloud.collection(Trunks)
        self.qos_policies = cloud.collection(QosPolicies)


class NeutronCollection(RestCollection):
    """The base of Neutron's collections. The marker is in the description, or else in the tags."""

    service = "network"
    list_has_details = True
    marker = InDescription(otherwise=InTags())

    def update(self, object_id: str, fields: Mapping[str, Any]) -> None:
        """Update the object.

        Tags have a call of their own, which is made first, so that a marker that moves from the
        description to the tags is never absent.
        """
        others = {key: value for key, value in fields.items() if key != "tags"}
        try:
            if "tags" in fields:
                self.act(object_id, "tags", {"tags": fields["tags"]})
        except NotFound:
            # Before Pike only some kinds of object had tags. The others do without a marker.
            if not (others and all(map(Marker.owns, fields["tags"]))):
                raise
        if others:
            super().update(object_id, others)

    def act(self, object_id: str, action: str, body: Mapping[str, Any]) -> None:
        """Run one of the object's actions. One that cannot safely be sent twice raises
        `OutcomeUnknown` if its reply is lost."""
        is_repeatable = action not in _REFUSED_IF_REPEATED
        self.request("PUT", object_id, action, body=body, repeatable=is_repeatable)

    def ids_of(self, **filters: Any) -> list[str]:
        """The ids of the objects that pass the filters, looked up once in an operation."""
        question = (self.noun, *filters.items())
        return self.cloud.remembered(question, lambda: [x["id"] for x in self.matching(**filters)])

    def _is_own(self, reading: Reading) -> bool:
        return self.cloud.project_id in (reading.get("project_id"), reading.get("tenant_id"))


class Networks(NeutronCollection):
    noun = key = "network"
    path = "/v2.0/networks"
    status = _STATUS
    has_parts = True
    constraint = "neutron.network"

    def default(self) -> str | None:
        """Return the id of the network for a server that names none, or None.

        It is the oldest network that has a subnet: the project's own before shared ones, and those
        before external ones.
        """

        def rank(one: Reading) -> tuple[bool, bool, str, str]:
            is_external = bool(one.get("router:external"))
            return is_external, not self._is_own(one), one.get("created_at", ""), one["id"]

        def choose() -> str | None:
            usable = [
                x for x in self.matching() if x["subnets"] and (x["shared"] or self._is_own(x))
            ]
            return min(usable, key=rank)["id"] if usable else None

        return self.cloud.remembered("default network", choose)


class Subnets(NeutronCollection):
    noun = key = "subnet"
    path = "/v2.0/subnets"
    constraint = "neutron.subnet"


class SubnetPools(NeutronCollection):
    noun = "subnet pool"
    key = "subnetpool"
    path = "/v2.0/subnetpools"
    constraint = "neutron.subnetpool"


class Segments(NeutronCollection):
    noun = key = "segment"
    path = "/v2.0/segments"
    constraint = "neutron.segment"


class Ports(NeutronCollection):
    noun = key = "port"
    path = "/v2.0/ports"
    status = _STATUS
    constraint = "neutron.port"


class Routers(NeutronCollection):
    noun = key = "router"
    path = "/v2.0/routers"
    status = _STATUS
    constraint = "neutron.router"


class FloatingIps(NeutronCollection):
    """Neutron's floating IPs. The address serves as the name."""

    noun = "floating IP"
    key = "floatingip"
    path = "/v2.0/floatingips"
    status = _STATUS

    def on_ports(self, port_ids: list[str]) -> list[Reading]:
        """The floating IPs that lead to any of those ports."""
        try:
            return self.matching(port_id=port_ids) if port_ids else []
        except NotFound:
            # A Neutron without the router extension has no such path.
            return []

    def named(self, name: str) -> Iterable[Reading]:
        """List all floating IPs, each with its address as its name."""
        return ({**one, "name": one["floating_ip_address"]} for one in self.matching())


class SecurityGroups(NeutronCollection):
    noun = "security group"
    key = "security_group"
    path = "/v2.0/security-groups"
    constraint = "neutron.security_group"

    def preferred(self, same_name: list[Reading]) -> list[Reading]:
        """Of several groups with one name, prefer the project's own."""
        return [group for group in same_name if self._is_own(group)] or same_name


class SecurityGroupRules(NeutronCollection):
    noun = "security group rule"
    key = "security_group_rule"
    path = "/v2.0/security-group-rules"

    def create_all(self, rules: list[Reading]) -> None:
        """Create several rules in one request, which makes all of them or none."""
        self.request("POST", body={"security_group_rules": rules})


class Trunks(NeutronCollection):
    noun = key = "trunk"
    path = "/v2.0/trunks"
    status = _STATUS


class QosPolicies(NeutronCollection):
    noun = "QoS policy"
    key = "policy"
    path = "/v2.0/qos/policies"
    has_parts = True
    constraint = "neutron.qos_policy"

    def act(self, object_id: str, action: str, body: Mapping[str, Any]) -> None:
        """Run the only action, "tags", which works only on the path without "qos"."""
        path = self.path_of(object_id, action).replace("/qos/", "/", 1)
        self.rest.request("PUT", path, body, repeatable=True)
