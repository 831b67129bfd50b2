"""The properties of a security group rule, and the test of whether two rules are duplicates."""

from collections.abc import Mapping
from typing import Any

from heatlite.plugin import InvalidValue, Schema, first_set, is_known, prop
from heatlite.resources.neutron.base import canonical

Rule = dict[str, Any]

_PROTOCOLS = {
    "icmp": 1,
    "igmp": 2,
    "tcp": 6,
    "egp": 8,
    "udp": 17,
    "dccp": 33,
    "ipv6-encap": 41,
    "ipv6-route": 43,
    "ipv6-frag": 44,
    "rsvp": 46,
    "gre": 47,
    "esp": 50,
    "ah": 51,
    "icmpv6": 58,
    "ipv6-icmp": 58,
    "ipv6-nonxt": 59,
    "ipv6-opts": 60,
    "ospf": 89,
    "vrrp": 112,
    "pgm": 113,
    "sctp": 132,
    "udplite": 136,
}
_ICMP, _ICMP_V6 = "1", "58"
#: As in the `openstack` command. It is how a rule whose default is TCP says "every protocol".
ANY = "any"


class RuleSchema(Schema):
    """The properties of a security group rule, whether it is listed in a group or is a resource."""

    description: str | None = prop("What the rule is for.", default=None)
    direction: str = prop("Which way.", default="ingress", choices=("ingress", "egress"))
    ethertype: str = prop("IP version.", default="IPv4", choices=("IPv4", "IPv6"))
    protocol: str | None = prop("Name or number of an IP protocol. Unset means any.", default=None)
    port_range_min: int | None = prop("First port, or ICMP type.", default=None, min=0, max=65535)
    port_range_max: int | None = prop("Last port, or ICMP code.", default=None, min=0, max=65535)
    remote_ip_prefix: str | None = prop(
        "Addresses at the other end.", default=None, constraint="net_cidr"
    )

    def rule(self) -> Rule:
        """Return the rule in Neutron's form.

        A subclass may add `remote_group_id`, as a name or an id.
        """
        own = {k: v for k, v in self.as_dict().items() if k in RuleSchema.declared()}
        return {k: v for k, v in own.items() if not (k == "protocol" and is_known(v) and v == ANY)}

    def validate(self, *path: str | int) -> None:
        protocol, low, high = self.protocol, self.port_range_min, self.port_range_max
        if not is_known(protocol) or protocol in (None, ANY):
            return
        if protocol not in _PROTOCOLS and protocol not in map(str, range(256)):
            cause = f"protocol must be a number up to 255 or one of {', '.join(_PROTOCOLS)}"
            raise InvalidValue(f"{cause}, not {protocol!r}", *path, "protocol")
        is_range = _number(protocol) not in (_ICMP, _ICMP_V6) and is_known([low, high])
        if is_range and low is not None and high is not None and low > high:
            cause = "port_range_min cannot be above port_range_max"
            raise InvalidValue(cause, *path, "port_range_min")


def identity(rule: Mapping[str, Any]) -> str:
    """Return a key that is equal for rules that Neutron treats as duplicates."""
    protocol = _number(rule.get("protocol"))
    if protocol == _ICMP and rule["ethertype"] == "IPv6":
        protocol = _ICMP_V6
    ports = rule.get("port_range_min"), rule.get("port_range_max")
    prefix = canonical(rule.get("remote_ip_prefix"))
    remote = first_set(rule.get("remote_group_id"), rule.get("remote_address_group_id"), prefix)
    parts = (
        rule["direction"],
        rule["ethertype"],
        protocol,
        *((None, None) if ports == (1, 65535) else ports),
        None if remote in ("0.0.0.0/0", "::/0") else remote,
    )
    return " ".join("any" if part is None else f"{part}" for part in parts)


def rule_claim(group: str, rule: Rule) -> str:
    """Return the key by which a resource claims this rule in that security group."""
    return f"rule:{group}:{identity(rule)}"


def _number(protocol: str | None) -> str | None:
    return str(_PROTOCOLS.get(protocol, protocol)) if protocol else None
