"""Simulated Neutron's service function chains: port pairs, their groups, classifiers and chains.

It follows networking_sfc/db/sfc_db.py and flowclassifier_db.py. Each `AddOn(...)` call below
declares one kind of object, with its fields and REST routes.
"""

import ipaddress

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import REQUIRED
from heatlite.simulator.network.add_ons import AddOn, check_unused, holders
from heatlite.simulator.network.base import API, bad_input
from heatlite.simulator.state import CloudState, Document

_ENDS = ("source", "destination")


def _others(cloud: CloudState, document: Document) -> list[Document]:
    return [one for one in cloud.scan(document["_kind"]) if one["id"] != document["id"]]


def _check_members(cloud: CloudState, holder: Document, kind: str, error_name: str) -> None:
    """Refuse the request if a member that `holder` lists is missing or belongs to another holder."""
    for member in holder[kind]:
        API.need(cloud, kind, member)
        if any(one["id"] != holder["id"] for one in holders(cloud, holder["_kind"], kind, member)):
            raise Refusal(409, f"{member} is in use.", error_name)


def _validate_pair(cloud: CloudState, pair: Document, before: Document) -> None:
    if before:
        return
    ends = (pair["ingress"], pair["egress"])
    if any((one["ingress"], one["egress"]) == ends for one in _others(cloud, pair)):
        raise bad_input("Port Pair with this ingress and egress is already used")
    devices = {cloud["ports", one]["device_id"] for one in ends}
    if len(devices) > 1 or "" in devices:
        raise bad_input("Port Pair ingress and egress ports do not belong to one host")
    given = pair["service_function_parameters"]
    pair["service_function_parameters"] = {"correlation": None, "weight": 1} | given


def _overlap(one: Document, other: Document) -> bool:
    def both(field: str) -> list[str]:
        return [one[field], other[field]] if one[field] and other[field] else []

    exact = ("ethertype", "protocol", "logical_source_port", "logical_destination_port")
    for end in _ENDS:
        ranges = [ipaddress.ip_network(x, False) for x in both(f"{end}_ip_prefix")]
        first = max(x[f"{end}_port_range_min"] or 0 for x in (one, other))
        last = min(x[f"{end}_port_range_max"] or 65535 for x in (one, other))
        if first > last or (ranges and not ranges[0].overlaps(ranges[1])):
            return False
    return all(len(set(both(field))) < 2 for field in exact)


def _validate_classifier(cloud: CloudState, classifier: Document, before: Document) -> None:
    for other in _others(cloud, classifier):
        if _overlap(classifier, other):
            raise bad_input(f"Flow Classifier conflicts with another Flow Classifier {other['id']}")


def _validate_chain(cloud: CloudState, chain: Document, before: Document) -> None:
    for group_id in chain["port_pair_groups"]:
        API.need(cloud, "port_pair_groups", group_id)
    for other in _others(cloud, chain):
        if other["port_pair_groups"] == chain["port_pair_groups"]:
            message = f"Port Pair Group(s) in use by Port Chain {other['id']}."
            raise Refusal(409, message, "InvalidPortPairGroups")
    # A group that stays keeps its position, whatever order an update asks for.
    old = before.get("_positions", {})
    positions = {one: old.get(one, at) for at, one in enumerate(chain["port_pair_groups"])}
    chain.update(
        _positions=positions, port_pair_groups=sorted(positions, key=positions.__getitem__)
    )
    _check_members(cloud, chain, "flow_classifiers", "FlowClassifierInUse")
    usual = {"correlation": "mpls", "symmetric": False}
    chain["chain_parameters"] = usual | chain["chain_parameters"]


AddOn(
    "port_pairs",
    "Port Pair",
    path="/sfc/port_pairs",
    fields={("name", "description"): ""},
    create_only={("ingress", "egress"): REQUIRED, "service_function_parameters": {}},
    refers={"ingress": "ports", "egress": "ports"},
    validate=_validate_pair,
    before_delete=lambda cloud, pair: check_unused(
        cloud, pair, "Port Pair", "port_pair_groups", "port_pairs"
    ),
)
AddOn(
    "port_pair_groups",
    "Port Pair Group",
    path="/sfc/port_pair_groups",
    fields={("name", "description"): "", "port_pairs": []},
    create_only={"port_pair_group_parameters": {}, "tap_enabled": False},
    validate=lambda cloud, group, before: _check_members(
        cloud, group, "port_pairs", "PortPairInUse"
    ),
    before_delete=lambda cloud, group: check_unused(
        cloud, group, "Port Pair Group", "port_chains", "port_pair_groups"
    ),
)
AddOn(
    "flow_classifiers",
    "Flow Classifier",
    path="/sfc/flow_classifiers",
    fields={("name", "description"): ""},
    create_only={
        "ethertype": "IPv4",
        "l7_parameters": {},
        ("protocol", "logical_source_port", "logical_destination_port"): None,
        ("source_ip_prefix", "source_port_range_min", "source_port_range_max"): None,
        ("destination_ip_prefix", "destination_port_range_min", "destination_port_range_max"): None,
    },
    refers={f"logical_{end}_port": "ports" for end in _ENDS},
    validate=_validate_classifier,
    before_delete=lambda cloud, classifier: check_unused(
        cloud, classifier, "Flow Classifier", "port_chains", "flow_classifiers"
    ),
)
AddOn(
    "port_chains",
    "Port Chain",
    path="/sfc/port_chains",
    fields={("name", "description"): "", "port_pair_groups": REQUIRED, "flow_classifiers": []},
    create_only={"chain_parameters": {}},
    validate=_validate_chain,
)
