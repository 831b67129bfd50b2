"""The resource types of networking-sfc: PortPair, PortPairGroup, FlowClassifier and PortChain.

Neutron lets only one object have a given pair of ports, port pair or classifier. Each type claims what it
needs, and the engine has the old holder release that before a replacement is created.
"""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from heatlite.plugin import Impact, InvalidValue, find_id, is_known, is_set, prop
from heatlite.plugin.collections import Ports
from heatlite.resources.neutron.add_ons import AddOnCollection, Described
from heatlite.resources.neutron.base import NeutronResource
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.scheduler import Task


class PortPairs(AddOnCollection):
    path, key, noun = "/v2.0/sfc/port_pairs", "port_pair", "port pair"
    constraint = "neutron.port_pair"


class PortPairGroups(AddOnCollection):
    path, key, noun = "/v2.0/sfc/port_pair_groups", "port_pair_group", "port pair group"
    constraint = "neutron.port_pair_group"


class FlowClassifiers(AddOnCollection):
    path, key, noun = "/v2.0/sfc/flow_classifiers", "flow_classifier", "flow classifier"
    constraint = "neutron.flow_classifier"


class PortChains(AddOnCollection):
    path, key, noun = "/v2.0/sfc/port_chains", "port_chain", "port chain"


class _ChainPart(NeutronResource, DeleteBeforeReplace):
    """A part of a service chain. Neutron refuses a similar replacement, so it is deleted first."""

    extension = "sfc"
    #: The kind of object that may list it, and so keep it from being deleted; and in which field.
    held_in: ClassVar[tuple[type[AddOnCollection], str] | None] = None

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.recreate_if_released()
        yield from super().handle_update(before, changed)

    def handle_release(self, contested: set[str]) -> Task:
        """Take the object out of the stack's groups or chains, and delete it.

        Their own updates add the replacement later.
        """
        if self.held_in:
            holders, field = self.cloud.collection(self.held_in[0]), self.held_in[1]
            for one in self._holders():
                holders.update(one["id"], {field: [x for x in one[field] if x != self.physical_id]})
        yield from super().handle_release(contested)

    def blockers(self) -> list[str]:
        foreign = [one["id"] for one in self._holders() if not self.host.find(one["id"])]
        return [f"{self.held_in[0].noun} {one}" for one in foreign] if self.held_in else []

    def _holders(self) -> list[dict[str, Any]]:
        if not self.held_in:
            return []
        kind, field = self.held_in
        return [x for x in self.cloud.collection(kind).matching() if self.physical_id in x[field]]


class PortPair(_ChainPart):
    """The two ports by which traffic enters and leaves one server in a service chain.

    The ports must be on the server already, so give the pair a `depends_on`. A replacement
    interrupts the chain, and is refused if a group outside the stack uses the pair.
    """

    collection = PortPairs
    held_in = (PortPairGroups, "port_pairs")

    class Properties(Described):
        ingress: str = prop("The port by which traffic enters.", refers=Ports)
        egress: str = prop("The port by which it leaves, which may be the same.", refers=Ports)
        service_function_parameters: dict[str, Any] = prop(
            "The server's `correlation` and `weight`.", default={"correlation": None}
        )

    def claims(self) -> Iterable[str]:
        return [f"the pair of ports {self.props.ingress} and {self.props.egress}"]


class PortPairGroup(NeutronResource):
    """One step of a service chain: the port pairs among which its traffic is spread."""

    extension = "sfc"
    collection = PortPairGroups

    class Properties(Described):
        port_pairs: list[str] = prop("Its port pairs.", update=True, refers=PortPairs)

    def claims(self) -> Iterable[str]:
        return [f"port_pair:{one}" for one in self.props.port_pairs]

    def handle_release(self, contested: set[str]) -> Task:
        """Remove the `contested` port pairs from the group, so that another group can have them."""
        if self.exists():
            ids = {find_id(self, PortPairs, key.partition(":")[2]) for key in contested}
            kept = [one for one in self.record()["port_pairs"] if one not in ids]
            yield from self.put({"port_pairs": kept})

    def handle_reclaim(self) -> Task:
        """Put the template's port pairs back, as in a rollback."""
        return self.handle_update(self.props, {"port_pairs"})


def _port_number(description: str) -> Any:
    return prop(description, default=None, min=1, max=65535)


class FlowClassifier(_ChainPart):
    """Selects the traffic that goes through a port chain.

    A replacement interrupts the chain, and is refused if a chain outside the stack uses the
    classifier.
    """

    extension = "flow_classifier"
    collection = FlowClassifiers
    held_in = (PortChains, "flow_classifiers")

    class Properties(Described):
        ethertype: str = prop("The IP version.", default="IPv4", choices=("IPv4", "IPv6"))
        protocol: str | None = prop("The protocol.", default=None, choices=("tcp", "udp", "icmp"))
        source_ip_prefix: str | None = prop(
            "The senders' range.", default=None, constraint="net_cidr"
        )
        destination_ip_prefix: str | None = prop(
            "The receivers' range.", default=None, constraint="net_cidr"
        )
        source_port_range_min: int | None = _port_number("The sender's lowest port number.")
        source_port_range_max: int | None = _port_number("The sender's highest port number.")
        destination_port_range_min: int | None = _port_number("The receiver's lowest port number.")
        destination_port_range_max: int | None = _port_number("The receiver's highest port number.")
        logical_source_port: str | None = prop("The port it leaves.", default=None, refers=Ports)
        logical_destination_port: str | None = prop(
            "The port that it goes to.", default=None, refers=Ports
        )
        l7_parameters: dict[str, Any] | None = prop(
            "Further conditions, for the driver.", default=None
        )

    def validate(self) -> None:
        for name, number in self.props.given().items():
            is_set = "_port_range_" in name and number is not None and is_known(number)
            if is_set and self.props.protocol in (None, "icmp"):
                raise InvalidValue("a port number needs the protocol tcp or udp", name)

    def claims(self) -> Iterable[str]:
        """Conflict with its replacement and with an equal one: Neutron refuses two that overlap."""
        values = self.props.as_dict()
        terms = sorted(
            key for key in values.keys() - {"name", "description"} if is_set(values[key])
        )
        selection = ", ".join(f"{key} {values[key]}" for key in terms)
        return [f"the traffic that {self.host.path} selects", f"the traffic with {selection}"]


class PortChain(_ChainPart):
    """Sends the traffic that its classifiers select through port pair groups, one after another.

    While an update reorders the groups, the traffic skips those that move.
    """

    collection = PortChains

    class Properties(Described):
        port_pair_groups: list[str] = prop(
            "Its steps, in order.", update=True, refers=PortPairGroups
        )
        flow_classifiers: list[str] = prop(
            "What selects its traffic.", default=[], update=True, refers=FlowClassifiers
        )
        chain_parameters: dict[str, Any] = prop(
            "Its `correlation`, and whether it is `symmetric`.", default={"correlation": "mpls"}
        )

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        return sent == actual if name == "port_pair_groups" else super().agrees(name, sent, actual)

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        return Impact.INTERRUPTS if changed - {"name", "description"} else Impact.NONE

    def put(self, fields: Mapping[str, Any]) -> Task:
        """Update the chain, in several steps if its groups are reordered.

        Neutron keeps the position of a group that stays, so one that moves must leave first. The
        chain cannot be empty meanwhile.
        """
        if wanted := fields.get("port_pair_groups"):
            present = self.record()["port_pair_groups"]
            same = next((i for i, x in enumerate(wanted) if present[i : i + 1] != [x]), len(wanted))
            if not set(present).isdisjoint(wanted[same:]):
                for groups in [wanted[:same]] if same else [present[:1], wanted[:1]]:
                    yield from super().put({"port_pair_groups": groups})
        yield from super().put(fields)

    def claims(self) -> Iterable[str]:
        steps = ", ".join(map(str, self.props.port_pair_groups))
        classifiers = (f"flow_classifier:{one}" for one in self.props.flow_classifiers)
        return [f"the chain through {steps}", *classifiers]

    def deleted_by_release(self, contested: set[str]) -> bool:
        """Whether the chain must be deleted. It can give up classifiers with an update."""
        return not all(key.startswith("flow_classifier:") for key in contested)

    def handle_release(self, contested: set[str]) -> Task:
        if self.deleted_by_release(contested):
            yield from super().handle_release(contested)
        elif self.exists():
            ids = {find_id(self, FlowClassifiers, key.partition(":")[2]) for key in contested}
            kept = [one for one in self.record()["flow_classifiers"] if one not in ids]
            yield from self.put({"flow_classifiers": kept})

    def handle_reclaim(self) -> Task:
        yield from super().handle_reclaim()
        yield from self.put(self.fields(["flow_classifiers"]))
