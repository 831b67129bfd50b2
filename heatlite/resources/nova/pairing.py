"""Which port serves which of a server's interfaces. Makes no cloud call."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from heatlite.resources.nova.machine import Reading
from heatlite.resources.nova.spec import Nic

OWN_PORT = "port:"
Pairs = list[tuple[Nic, Reading | None]]


def pair(
    nics: list[Nic], ports: list[Reading], given: Mapping[str, str | None], own: Mapping[str, str]
) -> Pairs:
    """Each interface with a port that fits it, if one is left; the choosiest is served first.
    By port id, `given` holds the tag of each given port, and `own` the key of each own one."""
    named = {*given, *(nic.port for nic in nics)}

    def fits(nic: Nic, port: Reading) -> bool:
        if nic.port or port["id"] in named:
            return bool(port["id"] == nic.port and given.get(port["id"], nic.tag) == nic.tag)
        if port["id"] in own:
            return own[port["id"]].startswith(key_prefix(nic)) and _includes(port, placement(nic))
        return _includes(port, {**placement(nic), **nic.extras})

    def choosiness(index: int) -> list[bool]:
        nic = nics[index]
        return [bool(x) for x in (nic.fixed_ip, nic.extras, nic.subnet, nic.network)]

    free, found = list(ports), {}
    for index in sorted(range(len(nics)), key=choosiness, reverse=True):
        if port := next((port for port in free if fits(nics[index], port)), None):
            found[index] = port
            free.remove(port)
    return [(nic, found.get(index)) for index, nic in enumerate(nics)]


def key_prefix(nic: Nic) -> str:
    """Begins the keys of own ports. It holds what cannot be read back from a port for certain."""
    settings = json.dumps([nic.extras, nic.tag], sort_keys=True)
    return f"{OWN_PORT}{hashlib.sha256(settings.encode()).hexdigest()[:12]}:"


def placement(nic: Nic) -> dict[str, Any]:
    address = {"subnet_id": nic.subnet, "ip_address": nic.fixed_ip}
    address = {key: value for key, value in address.items() if value}
    fields: dict[str, Any] = {"network_id": nic.network} if nic.network else {}
    if address and "fixed_ips" not in nic.extras:
        fields["fixed_ips"] = [address]
    return fields


def _includes(actual: Any, wanted: Any) -> bool:
    """Whether `actual` has all of `wanted`: Neutron adds fields to what it is sent."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return all(_includes(actual.get(key), value) for key, value in wanted.items())
    if wanted and isinstance(wanted, list) and isinstance(actual, list):
        return all(any(_includes(one, item) for one in actual) for item in wanted)
    return bool(actual == wanted)
