"""Fetches the templates that a request names by URL, from the addresses that the operator allows.

A name is looked up once, and the connection goes to the address that was checked, never through a
proxy. Every failure reads the same to the client; the cause goes to the log.
"""

import ipaddress
import logging
import socket
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import Any

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.util import Url, parse_url

from heatlite.errors import Refused
from heatlite.option import option
from heatlite.scheduler import green
from heatlite.template import document, sources
from heatlite.template.faults import InvalidValue, TemplateError
from heatlite.template.limits import Limits
from heatlite.template.versions import VERSION_KEYS

LOG = logging.getLogger(__name__)

_PORTS = {"http": 80, "https": 443}
_MOST_REDIRECTS = 5
_NAT64 = IPv6Network("64:ff9b::/96")
_UNICAST = IPv6Network("2000::/3")
#: Networks that are not public, although some versions of Python say that they are.
_SPECIAL = (IPv4Network("192.0.0.0/24"), IPv6Network("2001::/23"), IPv6Network("2002::/16"))
_FAILED = (
    "cannot be fetched: it must be a template, within the limits of size and time, "
    "at an address that this service may reach"
)


@dataclass(frozen=True)
class FetchSettings:
    """The options of the group `[fetch]`."""

    schemes: str = option(
        "http,https", "The kinds of URL that the service fetches templates from. If empty, none."
    )
    allowed_networks: str = option(
        "",
        "Loopback, link-local and private networks that it may fetch from besides public "
        "addresses, in CIDR notation and separated by commas.",
    )

    def __post_init__(self) -> None:
        try:
            self.networks()
        except ValueError as error:
            raise Refused(f"bad value for the option [fetch] allowed_networks: {error}") from None
        if not _PORTS.keys() >= set(_items(self.schemes)):
            raise Refused("bad value for the option [fetch] schemes: it takes http and https")

    def networks(self) -> list[IPv4Network | IPv6Network]:
        return [ipaddress.ip_network(item) for item in _items(self.allowed_networks)]


class Fetcher:
    """Fetches the templates of one request. All its fetches share `max_fetch_seconds`."""

    def __init__(self, settings: FetchSettings, limits: Limits) -> None:
        self._settings = settings
        self._schemes = _items(settings.schemes)
        self._limits = limits
        self._seconds_left: float = limits.max_fetch_seconds

    def template(self, url: str) -> str:
        """Return the text of the template at `url`. Other green threads run meanwhile.

        Raises `InvalidValue`, whose text is worded to follow the URL in a sentence.
        """
        if url.partition(":")[0].lower() not in self._schemes:
            kinds = f"only {' and '.join(self._schemes)}" if self._schemes else "no"
            raise InvalidValue(f"cannot be fetched: this service fetches {kinds} URLs")
        try:
            text = sources.decode(self._in_time(url))
            if document.parse(text, url, self._limits).keys().isdisjoint(VERSION_KEYS):
                raise ValueError("it is not a template")
        except (OSError, ValueError, urllib3.exceptions.HTTPError, TemplateError) as error:
            cause = "it cannot be parsed" if isinstance(error, TemplateError) else error
            # The query and the user's part may hold a secret.
            LOG.info("did not fetch %r: %s", url.partition("?")[0].rpartition("@")[2], cause)
            raise InvalidValue(_FAILED) from None
        return text

    def _in_time(self, url: str) -> bytes:
        start, largest = green.now(), self._limits.max_template_size
        try:
            with green.time_limit(self._seconds_left), requests.Session() as session:
                session.trust_env, session.max_redirects = False, _MOST_REDIRECTS
                session.adapters.clear()
                session.mount("", _AddressGuard(self._settings))
                content = sources.download(session, url, largest + 1, timeout=None)
        finally:
            self._seconds_left -= green.now() - start
        if len(content) > largest:
            raise ValueError("it exceeds [limits] max_template_size")
        return content


class _AddressGuard(HTTPAdapter):
    """Sends each request, and each redirect, only to an address that the settings allow."""

    def __init__(self, settings: FetchSettings) -> None:
        super().__init__()
        self._schemes = _items(settings.schemes)
        self._networks = settings.networks()

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        url = parse_url(request.url or "")
        if url.scheme not in self._schemes or not url.host:
            raise ValueError("the URL has no host, or a scheme that is not allowed")
        host, port = url.host.strip("[]"), url.port or _PORTS[url.scheme]
        found = [str(one[4][0]) for one in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        failure: Exception = ValueError(f"[fetch] allowed_networks lacks {', '.join(found)}")
        for address in filter(self._allows, found):
            try:
                with _pool(url.scheme, address, port, host) as pool:
                    return self.build_response(request, _get(pool, url))
            except urllib3.exceptions.NewConnectionError as error:
                failure = error
        raise failure

    def _allows(self, text: str) -> bool:
        """Whether an IP address is public, or in `allowed_networks`."""
        address = ipaddress.ip_address(text)
        if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
            address = IPv4Address(address.packed[-4:])
        if any(address in network for network in self._networks):
            return True
        unicast = address in _UNICAST if address.version == 6 else not address.is_multicast
        return unicast and address.is_global and not any(address in one for one in _SPECIAL)


def _get(pool: urllib3.HTTPConnectionPool, url: Url) -> urllib3.BaseHTTPResponse:
    headers = urllib3.make_headers(user_agent="heatlite", basic_auth=url.auth)
    response = pool.urlopen(
        "GET",
        url.request_uri,
        headers=headers | {"Host": url.netloc or ""},
        retries=False,
        redirect=False,
        preload_content=False,
    )
    # No compression was asked for, and a small reply must not unpack into a huge one.
    response.headers.discard("Content-Encoding")
    return response


def _pool(scheme: str, address: str, port: int, host: str) -> urllib3.HTTPConnectionPool:
    if scheme == "http":
        return urllib3.HTTPConnectionPool(address, port)
    return urllib3.HTTPSConnectionPool(address, port, server_hostname=host, assert_hostname=host)


def _items(text: str) -> list[str]:
    return text.replace(",", " ").split()
