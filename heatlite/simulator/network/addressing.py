"""Simulated Neutron's subnet pools, address scopes and segments.

Each `Neutron(...)` or `Plain(...)` call below declares one kind of object, with its fields and REST
routes.
"""

import ipaddress
from collections.abc import Iterable
from typing import Any

from heatlite.simulator.api import Refusal, Request
from heatlite.simulator.collection import REQUIRED
from heatlite.simulator.network.base import API, Neutron
from heatlite.simulator.network.plain import Plain, refuse_if_used
from heatlite.simulator.state import CloudState, Document

_LENGTHS = ("min_prefixlen", "default_prefixlen", "max_prefixlen")


def _joined(prefixes: Iterable[Any]) -> list[Any]:
    ranges: list[Any] = [ipaddress.ip_network(one, False) for one in prefixes]
    return list(ipaddress.collapse_addresses(ranges))


def _illegal(why: str) -> Refusal:
    return Refusal(400, f"Illegal update to prefixes: {why}.", "IllegalSubnetPoolPrefixUpdate")


def _validate_pool(cloud: CloudState, pool: Document, before: Document) -> None:
    """Validate and complete a subnet pool, as `SubnetPoolReader` in neutron/ipam/subnet_alloc.py.

    A pool that the operator provides is not checked, so that it suits any subnet.
    """
    if pool.get("_provided"):
        return
    if len({":" in one for one in pool["prefixes"]}) != 1:
        raise Refusal(400, "Cannot mix IPv4 and IPv6 prefixes in a subnet pool.")
    ranges = _joined(pool["prefixes"])
    if _joined([*ranges, *before.get("prefixes", ())]) != ranges:
        raise _illegal("Existing prefixes must be a subset of the new prefixes")
    if before.get("default_quota") is not None and pool["default_quota"] is None:
        raise Refusal(400, "Invalid input for operation: 'None' is not an integer.")
    pool.update(prefixes=list(map(str, ranges)), ip_version=ranges[0].version)
    low = int(pool.get("min_prefixlen") or (8 if pool["ip_version"] == 4 else 64))
    high = int(pool.get("max_prefixlen") or ranges[0].max_prefixlen)
    lengths = [low, int(pool["default_prefixlen"] or low), high]
    if lengths != sorted(lengths):
        raise Refusal(400, f"Illegal prefix bounds: {lengths}.", "IllegalSubnetPoolPrefixBounds")
    pool.update(zip(_LENGTHS, map(str, lengths), strict=True))


def _validate_scope(cloud: CloudState, scope: Document, before: Document) -> None:
    if before.get("shared") and not scope["shared"]:
        why = "Shared address scope can't be unshared"
        raise Refusal(400, f"Unable to update address scope {scope['id']} : {why}.")


def _validate_segment(cloud: CloudState, segment: Document, before: Document) -> None:
    keys = ("network_type", "physical_network", "segmentation_id")
    if segment["physical_network"] or segment["segmentation_id"]:
        for other in cloud.where("segments", "network_type", segment["network_type"]):
            if other is not segment and all(other[key] == segment[key] for key in keys):
                raise Refusal(409, "Unable to create the network. The segment is in use.")


@API.route("PUT", "/subnetpools/{subnetpools}/remove_prefixes")
def _remove_prefixes(cloud: CloudState, request: Request, pool: Document) -> Document:
    left, subnets = _joined(pool["prefixes"]), cloud.where("subnets", "subnetpool_id", pool["id"])
    for gone in _joined(request.body["prefixes"]):
        if any(gone.overlaps(ipaddress.ip_network(one["cidr"])) for one in subnets):
            raise _illegal("One or more the prefixes to be removed is in use by a subnet")
        cut = [x for one in left if one.supernet_of(gone) for x in one.address_exclude(gone)]
        left = [one for one in left if not one.overlaps(gone)] + cut
    pool["prefixes"] = list(map(str, _joined(left)))
    return {"prefixes": pool["prefixes"]}


Neutron(
    "subnetpools",
    "Subnet pool",
    private=False,
    fields={
        ("name", "prefixes"): REQUIRED,
        (
            "min_prefixlen",
            "default_prefixlen",
            "max_prefixlen",
            "default_quota",
            "address_scope_id",
        ): None,
        "is_default": False,
    },
    create_only={"shared": False},
    read_only={"ip_version": 4},
    refers={"address_scope_id": "address_scopes"},
    validate=_validate_pool,
    before_delete=lambda cloud, pool: refuse_if_used(
        cloud, pool, "subnetpool_id", "SubnetPoolInUse", "subnets"
    ),
)
Plain(
    "address_scopes",
    "Address scope",
    path="/address-scopes",
    fields={"name": "", "shared": False},
    create_only={"ip_version": REQUIRED},
    validate=_validate_scope,
    before_delete=lambda cloud, scope: refuse_if_used(
        cloud, scope, "address_scope_id", "AddressScopeInUse", "subnetpools"
    ),
)
Neutron(
    "segments",
    "Segment",
    private=False,
    fields={"name": None},
    create_only={
        ("network_id", "network_type"): REQUIRED,
        ("physical_network", "segmentation_id"): None,
    },
    parents={"network_id": "networks"},
    validate=_validate_segment,
    before_delete=lambda cloud, segment: refuse_if_used(
        cloud, segment, "segment_id", "SegmentInUse", "subnets"
    ),
)
