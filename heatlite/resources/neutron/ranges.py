"""Validates lists of CIDR ranges in properties, and subtracts one such list from another."""

import ipaddress
from collections.abc import Iterable
from typing import Any

from heatlite.plugin import InvalidValue


def check_ranges(values: Iterable[str], name: str) -> None:
    """Raise `InvalidValue` for an item of the property `name` that is no range of addresses."""
    for number, value in enumerate(values):
        try:
            ipaddress.ip_network(value if "/" in value else "", strict=False)
        except ValueError:
            cause = f"{value!r} is not a network such as 10.0.0.0/24"
            raise InvalidValue(cause, name, number) from None


def outside(ranges: Iterable[str], others: Iterable[str]) -> list[str]:
    """The parts of the first ranges that are in none of the others."""
    left = _parsed(ranges)
    for other in _parsed(others):
        wider = [one for one in left if one.overlaps(other) and one.prefixlen < other.prefixlen]
        left = [one for one in left if not one.overlaps(other)]
        left += [part for one in wider for part in one.address_exclude(other)]
    return [str(one) for one in left]


def _parsed(ranges: Iterable[str]) -> list[Any]:
    return [ipaddress.ip_network(one, strict=False) for one in ranges]
