"""The resource type AWS::ElasticLoadBalancing::LoadBalancer, a nested stack with an HAProxy server."""

import base64
import contextlib
import dataclasses
import re
import textwrap
import zlib
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from heatlite.plugin import (
    InvalidValue,
    NotFound,
    Schema,
    Unknown,
    attribute,
    find_id,
    is_known,
    prop,
)
from heatlite.plugin.collections import SecurityGroups, Servers, Subnets
from heatlite.resources.appliances.base import Appliance, firewall, ingress_rules, reference
from heatlite.resources.nova.interfaces import fixed_addresses
from heatlite.scheduler import Task

_TARGET = r"(?s)(TCP|SSL|HTTPS?):([0-9]{1,5})(/.*)?"
_NO_POLICIES = "the balancer has no policies: use OS::Octavia::Pool"
_LAST_PORT = 65535
_LONGEST_METADATA_VALUE = 255
_PREAMBLE = """\
global
  user haproxy
  group haproxy
  log stdout format short daemon notice
defaults
  log global
  balance roundrobin
  option redispatch
  timeout connect 5s
  timeout client 60s
  timeout server 60s
"""


class Listener(Schema):
    """An entry of `Listeners`: a port of the balancer, and the servers' port that it leads to."""

    protocol: str = prop("What clients speak.", name="Protocol", choices=("TCP", "HTTP"))
    port: int = prop("The port to listen on.", name="LoadBalancerPort", min=1, max=_LAST_PORT)
    member_port: int = prop("The servers' port.", name="InstancePort", min=1, max=_LAST_PORT)
    policies: list[Any] | None = prop("Policies.", name="PolicyNames", unsupported=_NO_POLICIES)
    certificate: str | None = prop(
        "A certificate.", name="SSLCertificateId", unsupported="pass TLS through, as TCP"
    )


class HealthCheck(Schema):
    """The value of `HealthCheck`: how the balancer tells that a server works."""

    target: str = prop(
        "What to ask: TCP:PORT, SSL:PORT, HTTP:PORT/PATH or HTTPS:PORT/PATH.",
        name="Target",
        pattern=_TARGET,
    )
    interval: int = prop("Seconds between checks.", name="Interval", min=1, max=86400)
    timeout: int = prop("Seconds to wait for an answer.", name="Timeout", min=1)
    rise: int = prop("Successes in a row that put a server back.", name="HealthyThreshold", min=1)
    fall: int = prop("Failures in a row that take it out.", name="UnhealthyThreshold", min=1)

    def parts(self) -> tuple[str, int, str]:
        """Return the protocol, port and path of `target`."""
        match = re.fullmatch(_TARGET, self.target)
        assert match is not None
        return match[1], int(match[2]), match[3] or "/"


class LoadBalancer(Appliance):
    """A server that runs HAProxy.

    It balances over `Instances`, and over the members of every group that names it in
    `LoadBalancerNames`. The option `[appliances] balancer_flavor` sets its size. Without
    `SecurityGroups`, the server is in the group `default` and its listeners are open to all.

    The guest reads its configuration from Nova's metadata every 5 seconds, so members, listeners
    and the health check change without a new server. A member may be deleted before the guest has
    noticed, and HAProxy then tries another.
    """

    template = "balancer.yaml"

    class Properties(Schema):
        listeners: list[Listener] = prop(
            "The ports to balance.", name="Listeners", min=1, update=True
        )
        instances: list[Any] | None = reference("Instances", Servers, "Servers besides a group's.")
        check: HealthCheck | None = prop(
            "How to tell that a server works; by default it must accept a connection.",
            name="HealthCheck",
            default=None,
            update=True,
        )
        zones: list[Any] = prop(
            "The balancer runs in the first; in any if empty.",
            name="AvailabilityZones",
            update=True,
        )
        subnets: list[Any] | None = reference("Subnets", Subnets, "The subnet to put it on.", max=1)
        groups: list[Any] | None = reference(
            "SecurityGroups", SecurityGroups, "Without any, the listeners are open to all."
        )
        application_cookie: str | None = prop(
            "Sticky sessions.", name="AppCookieStickinessPolicy", unsupported=_NO_POLICIES
        )
        own_cookie: str | None = prop(
            "Sticky sessions.", name="LBCookieStickinessPolicy", unsupported=_NO_POLICIES
        )

    def validate(self) -> None:
        ports = [listener.port for listener in self.props.listeners]
        if len(set(ports)) < len(ports):
            raise InvalidValue("two listeners have the same LoadBalancerPort", "Listeners")
        if check := self.props.check:
            if check.timeout > check.interval:
                raise InvalidValue("the Timeout is longer than the Interval", "HealthCheck")
            if is_known(check.target) and not 1 <= check.parts()[1] <= _LAST_PORT:
                raise InvalidValue(f"the port must be 1 to {_LAST_PORT}", "HealthCheck", "Target")

    def parameters(self) -> dict[str, Any]:
        props, given = self.props, self.props.given()
        known = is_known([given["Listeners"], given.get("HealthCheck")])
        ports = [listener.port for listener in props.listeners] if known else [Unknown()]
        parameters = {
            "flavor": self.host.appliances.balancer_flavor,
            "zone": next(iter(props.zones), None) or "" if is_known(props.zones) else Unknown(),
            "configuration": _packed("\n".join(self._configuration())) if known else Unknown(),
            **firewall(props.groups, ingress_rules(ports, ["0.0.0.0/0"]), ["default"]),
        }
        if not is_known(props.subnets):
            parameters["networks"] = Unknown()
        elif props.subnets:
            parameters["networks"] = [{"subnet": props.subnets[0]}]
        return parameters

    def look_up(self) -> None:
        """Also store the addresses of `Instances`, and the operator's options that the server uses."""
        super().look_up()
        ids = [find_id(self, Servers, str(one)) for one in self.props.instances or ()]
        self.remember("instances", {one: self._address(one) for one in ids})
        parameters = self.child_definition().parameters
        self.remember("options", {key: parameters[key] for key in ("image", "flavor", "key_name")})

    def handle_reload(self, members: list[str]) -> Task:
        """Put the groups' present `members`, which are servers' ids, into HAProxy's configuration."""
        known, found = self.recall("members", {}), {}
        for member in members:
            # A member that was deleted behind the stack's back must not keep the others out.
            with contextlib.suppress(NotFound):
                found[member] = known.get(member) or self._address(member)
        self.remember("members", found)
        # Keep the stored options: new ones could rebuild the server, and no plan has shown that.
        definition = self.child_definition()
        parameters = definition.parameters | self.recall("options")
        yield from self.child.converge(dataclasses.replace(definition, parameters=parameters))

    @attribute("DNSName", "string")
    def address(self) -> Any:
        """The balancer's fixed address."""
        return self.output("address")

    @attribute("SourceSecurityGroup.GroupName", "string")
    def security_group(self) -> Any:
        """A security group that the balancer is in, for the servers' rules to admit."""
        return self.output("security_group")

    @attribute("CanonicalHostedZoneName", "string")
    @attribute("CanonicalHostedZoneNameID", "string")
    @attribute("SourceSecurityGroup.OwnerAlias", "string")
    def nothing(self) -> str:
        """Always empty."""
        return ""

    def _address(self, server_id: str) -> str | None:
        addresses = fixed_addresses(self.cloud.collection(Servers).show(server_id))
        return min(addresses, key=lambda address: ":" in address, default=None)

    def _configuration(self) -> Iterator[str]:
        servers = self.recall("instances", {}) | self.recall("members", {})
        yield _PREAMBLE
        for listener in self.props.listeners:
            yield f"listen port-{listener.port}"
            yield f"  bind :{listener.port}"
            yield f"  mode {listener.protocol.lower()}"
            if listener.protocol == "HTTP":
                yield "  option forwardfor"
            if self.props.check:
                yield from _checks(self.props.check)
            for name, address in servers.items():
                if address:
                    yield f"  server {name} {address}:{listener.member_port} check"
        yield ""


def _checks(check: HealthCheck) -> Iterator[str]:
    protocol, port, path = check.parts()
    tls = " check-ssl verify none" if protocol in ("SSL", "HTTPS") else ""
    yield f"  default-server port {port} inter {check.interval}s{tls}"
    yield f"  default-server rise {check.rise} fall {check.fall}"
    yield f"  timeout check {check.timeout}s"
    if protocol.startswith("HTTP"):
        # The characters left unescaped are not special to HAProxy within single quotes.
        yield f"  option httpchk GET '{quote(path, safe='/?&=%:@+,;$')}'"


def _packed(configuration: str) -> dict[str, str]:
    """Compress the configuration and split it into values short enough for Nova's metadata."""
    text = base64.b64encode(zlib.compress(configuration.encode())).decode()
    parts = textwrap.wrap(text, _LONGEST_METADATA_VALUE)
    return {f"haproxy-{index:03}": part for index, part in enumerate(parts)}
