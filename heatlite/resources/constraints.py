"""The values of a template's `custom_constraint` that need no cloud to check, such as `ip_addr`.

Libraries load only when a value is checked.
"""

import datetime
import json
import re
from collections.abc import Callable
from typing import Any

from heatlite.plugin import Constraint

_LONGEST_DNS_NAME = 255
_DNS_LABEL = re.compile(r"(?!-)[a-z0-9-]{1,63}(?<!-)")


def _constraint(what: str, holds: Callable[[str], object], *, empty: bool = False) -> Constraint:
    """Return a constraint that refuses text for which `holds` is false or raises.

    `what` describes valid text in the error. With `empty`, an empty value is valid too.
    """

    def check(value: Any) -> None:
        try:
            valid = (empty and not value) or (isinstance(value, str) and holds(value))
        except (ValueError, LookupError, OSError, OverflowError, RecursionError):
            valid = False
        if not valid:
            raise ValueError(f"{value!r} is not {what}")

    return Constraint(check)


def _is_address(text: str) -> bool:
    import ipaddress

    ipaddress.ip_address(text)
    return "%" not in text


def _is_cidr(text: str) -> bool:
    import ipaddress

    address, _, length = text.partition("/")
    ipaddress.ip_network(text, strict=False)
    return _is_address(address) and length.isdigit()


def _is_mac(text: str) -> bool:
    import netaddr

    return netaddr.valid_mac(text)


def _time(text: str) -> datetime.datetime:
    import iso8601

    return iso8601.parse_date(text)


def _is_cron(text: str) -> bool:
    import croniter

    return croniter.croniter.is_valid(text)


def _is_timezone(text: str) -> object:
    import zoneinfo

    return zoneinfo.ZoneInfo(text)


def _is_json(text: str) -> bool:
    json.loads(text)
    return True


def _is_dns_name(text: str) -> bool:
    name = text.removesuffix(".")
    labels = name.split(".")
    numeric_top = name != text and len(labels) > 1 and labels[-1].isdigit()
    return (
        len(name) <= _LONGEST_DNS_NAME
        and all(map(_DNS_LABEL.fullmatch, labels))
        and not numeric_top
    )


def _is_dns_domain(text: str) -> bool:
    # A name of one letter and its dot must fit in front.
    return text.endswith(".") and len(text) <= _LONGEST_DNS_NAME - 2 and _is_dns_name(text)


def _check_delay(value: Any) -> None:
    """Check a number of seconds. Heat sleeps that long, for its tests; heatlite does not."""
    if not isinstance(value, int | float) or value < 0:
        raise ValueError(f"{value!r} is not a number of seconds")


CIDR = _constraint("a network such as 10.0.0.0/24", _is_cidr)
CRON_EXPRESSION = _constraint("a cron expression", _is_cron, empty=True)
DNS_DOMAIN = _constraint("a lower-case DNS domain that ends in a dot", _is_dns_domain, empty=True)
DNS_NAME = _constraint("a lower-case DNS name", _is_dns_name, empty=True)
EXPIRATION = _constraint(
    "an ISO 8601 time in the future",
    lambda text: _time(text) > datetime.datetime.now(datetime.UTC),
    empty=True,
)
IP_ADDRESS = _constraint("an IP address", _is_address)
IP_OR_CIDR = _constraint(
    "an IP address or a network", lambda text: _is_cidr(text) if "/" in text else _is_address(text)
)
ISO_8601 = _constraint("an ISO 8601 time", _time)
JSON_STRING = _constraint("JSON text", _is_json, empty=True)
MAC_ADDRESS = _constraint("a MAC address", _is_mac)
RELATIVE_DNS_NAME = _constraint(
    "a lower-case DNS name without a final dot",
    lambda text: not text.endswith(".") and _is_dns_name(text),
    empty=True,
)
TEST = Constraint(_check_delay)
TIMEZONE = _constraint("a time zone such as Europe/Paris", _is_timezone, empty=True)
