"""Describes the network interfaces that a server's template asks for, and pairs them with ports.

It makes no cloud call.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from heatlite.plugin import first_set, is_set
from heatlite.resources.neutron.port_settings import address_claim

OWN_PORT = "port:"


@dataclass(frozen=True)
class Nic:
    """A network interface, by names or ids. One that names nothing may be on any network."""

    network: str | None = None
    subnet: str | None = None
    port: str | None = None
    fixed_ip: str | None = None
    floating_ip: str | None = None
    tag: str | None = None
    #: Further fields of its port, as Neutron names them.
    extras: Mapping[str, Any] = field(default_factory=dict)
    #: How the template says it.
    entry: Any = field(default=None, compare=False)

    @property
    def is_anywhere(self) -> bool:
        return not (self.network or self.subnet or self.port)

    @property
    def needs_own_port(self) -> bool:
        """Whether heatlite must make the port, because Nova cannot make one with these settings."""
        return not self.port and bool(self.subnet or self.extras or self.tag)

    def key_prefix(self) -> str:
        """Return the start of the key under which its port is created: a digest of the settings
        that Neutron does not show.
        """
        return f"{OWN_PORT}{_digest([self.extras, self.tag])}:"

    def placed_key_prefix(self) -> str:
        """Return `key_prefix` and a digest of the placement, to recognise a port that others moved."""
        return f"{self.key_prefix()}{_digest(self.placement())}:"

    def settings(self) -> dict[str, Any]:
        """The fields that its port should have, if that was made for the server."""
        return {
            "admin_state_up": True,
            "allowed_address_pairs": [],
            "qos_policy_id": None,
            **self.placement(),
            **self.extras,
        }

    def placement(self) -> dict[str, Any]:
        """Return the fields that give its port's network and address."""
        address = {"subnet_id": self.subnet, "ip_address": self.fixed_ip}
        address = {key: value for key, value in address.items() if value}
        fields: dict[str, Any] = {"network_id": self.network} if self.network else {}
        if address and "fixed_ips" not in self.extras:
            fields["fixed_ips"] = [address]
        return fields

    def claims(self) -> set[str]:
        place = first_set(self.network, self.subnet)
        addresses = filter(is_set, (self.fixed_ip, self.extras.get("mac_address")))
        keys = {address_claim(place, address) for address in addresses}
        return keys | {f"port:{self.port}"} if is_set(self.port) else keys


Pairs = list[tuple[Nic, dict[str, Any] | None]]


def pair(
    nics: list[Nic], ports: list[Any], given: Mapping[str, str | None], own: Mapping[str, str]
) -> Pairs:
    """Pair each interface with a port that fits it, or None. The most specific interface chooses
    first.

    By port id, `given` holds the tag of each given port, and `own` the key of each own port.
    """
    named = {*given, *(nic.port for nic in nics)}

    def fits(nic: Nic, port: Any) -> bool:
        if nic.port or port["id"] in named:
            return bool(port["id"] == nic.port and given.get(port["id"], nic.tag) == nic.tag)
        if port["id"] in own:
            key = own[port["id"]]
            is_there = key.startswith(nic.placed_key_prefix()) or _includes(port, nic.placement())
            return key.startswith(nic.key_prefix()) and is_there
        return _includes(port, {**nic.placement(), **nic.extras})

    def specificity(index: int) -> list[bool]:
        nic = nics[index]
        return [bool(x) for x in (nic.fixed_ip, nic.extras, nic.subnet, nic.network)]

    free, found = list(ports), {}
    for index in sorted(range(len(nics)), key=specificity, reverse=True):
        if port := next((port for port in free if fits(nics[index], port)), None):
            found[index] = port
            free.remove(port)
    return [(nic, found.get(index)) for index, nic in enumerate(nics)]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def _includes(actual: Any, wanted: Any) -> bool:
    """Whether `actual` has all of `wanted`: Neutron adds fields to what it is sent."""
    if isinstance(wanted, dict) and isinstance(actual, dict):
        return all(_includes(actual.get(key), value) for key, value in wanted.items())
    if wanted and isinstance(wanted, list) and isinstance(actual, list):
        return all(any(_includes(one, item) for one in actual) for item in wanted)
    return bool(actual == wanted)
