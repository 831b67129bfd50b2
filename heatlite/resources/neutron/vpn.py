"""The VPN resource types: OS::Neutron::VPNService, IKEPolicy, IPsecPolicy and IPsecSiteConnection."""

from collections.abc import Hashable, Iterable
from typing import Any

from heatlite.plugin import (
    ByFields,
    Difference,
    Impact,
    RestCollection,
    Schema,
    Status,
    attribute,
    field_attribute,
    prop,
)
from heatlite.plugin.collections import Routers, Subnets
from heatlite.resources.neutron.base import NeutronResource
from heatlite.resources.neutron.neighbours import router_links
from heatlite.resources.neutron.ranges import check_ranges

_HASHES = ("sha1", "sha256", "sha384", "sha512", "aes-xcbc", "aes-cmac")
_MODES = ("", "-ctr", *(f"-{mode}-{tag}" for mode in ("ccm", "gcm") for tag in (8, 12, 16)))
_CIPHERS = ("3des", *(f"aes-{bits}{mode}" for mode in _MODES for bits in (128, 192, 256)))
_GROUPS = tuple(f"group{number}" for number in (2, 5, *range(14, 32)))
_DPD_ACTIONS = ("clear", "disabled", "hold", "restart", "restart-by-peer")
#: A tunnel is DOWN until its peer answers, which may be set up only afterwards.
_AT_REST = ("ACTIVE", "DOWN", "INACTIVE")


class _Objects(RestCollection):
    """The base of the VPN collections, whose objects carry no marker of heatlite's.

    A marker could not be removed again, since Neutron refuses to change a policy that is in use, or
    a service that has no connection.
    """

    service = "network"
    marker = ByFields("name")


class VpnServices(_Objects):
    noun, key, path = "VPN service", "vpnservice", "/v2.0/vpn/vpnservices"
    # A service stays in PENDING_CREATE until it has a connection.
    status = Status(
        ready=(*_AT_REST, "PENDING_CREATE"), busy=("PENDING_UPDATE",), deleting=("PENDING_DELETE",)
    )
    marker = ByFields("name", "router_id", "subnet_id")


class IkePolicies(_Objects):
    noun, key, path = "IKE policy", "ikepolicy", "/v2.0/vpn/ikepolicies"


class IpsecPolicies(_Objects):
    noun, key, path = "IPsec policy", "ipsecpolicy", "/v2.0/vpn/ipsecpolicies"


class SiteConnections(_Objects):
    noun, key = "IPsec site connection", "ipsec_site_connection"
    path = "/v2.0/vpn/ipsec-site-connections"
    status = Status(
        ready=_AT_REST, busy=("PENDING_CREATE", "PENDING_UPDATE"), deleting=("PENDING_DELETE",)
    )
    marker = ByFields("name", "vpnservice_id", "peer_address")


class _Named(Schema):
    """The properties that every VPN type has."""

    name: str | None = prop("Name shown in the cloud.", default=None, update=True)
    description: str | None = prop("What it is for.", default=None, update=True, blank="")


class _Switched(_Named):
    """The properties of the VPN types that can be switched off."""

    admin_state_up: bool = prop("Whether it is switched on.", default=True, update=True)


class _VpnResource(NeutronResource):
    """The base of the VPN types. The error of a blocked delete names the connections in the way."""

    extension = "vpnaas"

    own_name = field_attribute("name", "string", "Its name.")
    description = field_attribute("description", "string", "What it is for.")
    tenant_id = field_attribute("tenant_id", "string", "The project that owns it.")

    def blockers(self) -> list[str]:
        field = f"{self.collection.key}_id"
        found = self.cloud.collection(SiteConnections).matching()
        return [f"site connection {x['id']}" for x in found if x.get(field) == self.physical_id]


class _Running(_VpnResource):
    """The base of VPN services and connections, which have a status and can be switched off."""

    admin_state_up = field_attribute("admin_state_up", "string", "Whether it is switched on.")
    status = field_attribute("status", "string", "Its status.")

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        is_stopped = "admin_state_up" in changed and not after.admin_state_up
        return Impact.INTERRUPTS if is_stopped else Impact.NONE


class VPNService(_Running):
    """The near end of IPsec tunnels: a router, and the subnet behind it.

    Its status is `PENDING_CREATE` until it has a connection, and Neutron refuses to change it until
    then.
    """

    collection = VpnServices

    class Properties(_Switched):
        router: str = prop("A router with a gateway.", field="router_id", refers=Routers)
        router_id: str | None = prop("The router.", default=None, successor="router")
        subnet: str = prop("A subnet on that router.", field="subnet_id", refers=Subnets)
        subnet_id: str | None = prop("The subnet.", default=None, successor="subnet")

    router_id = field_attribute("router_id", "string", "The id of its router.")
    subnet_id = field_attribute("subnet_id", "string", "The id of its subnet.")

    def needs(self) -> Iterable[Hashable]:
        """Wait for all router interfaces and gateways, since the router must have both."""
        return ["router interfaces", "router gateways"]

    def lifetime_dependencies(self) -> list[str]:
        """Also return the router's interface and gateway, which Neutron keeps for the service."""
        named = list(super().lifetime_dependencies())
        return [*named, *router_links(self, named)]


class Lifetime(Schema):
    """The value of a policy's `lifetime`: how long a key is used."""

    units: str = prop("Neutron takes only seconds.", default="seconds", choices=("seconds",))
    value: int = prop("How many of those.", default=3600, min=60)


class _Policy(_VpnResource):
    """The base of the IKE and IPsec policy types."""

    loss = Impact.NONE

    auth_algorithm = field_attribute("auth_algorithm", "string", "Its hash.")
    encryption_algorithm = field_attribute("encryption_algorithm", "string", "Its cipher.")
    pfs = field_attribute("pfs", "string", "Its Diffie-Hellman group.")
    lifetime = field_attribute("lifetime", "map", "How long a key is used.")

    def field_value(self, name: str, value: Any) -> Any:
        """Send sha256 if no hash is given, since Neutron has dropped Heat's default, sha1.

        It is not the property's default, so that a policy that was taken over keeps what its peer
        expects.
        """
        return value or "sha256" if name == "auth_algorithm" else super().field_value(name, value)

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        """Whether a connection of the stack uses the policy, so that Neutron refuses any change."""
        users = (one for one in self.peers(IPsecSiteConnection) if one.physical_id)
        return bool(changed) and any(
            self.physical_id in one.lifetime_dependencies() for one in users
        )


class IKEPolicy(_Policy):
    """How the two ends of a tunnel authenticate each other and agree on keys.

    The default `auth_algorithm` is `sha256`, since Neutron has dropped Heat's `sha1`. A policy that
    was taken over keeps what it has.

    Neutron refuses every change to a policy that is in use. If a connection under the same root
    stack uses it, a change therefore replaces both, which interrupts the tunnel.
    """

    collection = IkePolicies

    class Properties(_Named):
        auth_algorithm: str | None = prop(
            "The hash; sha256 if not set.", default=None, choices=_HASHES, update=True
        )
        encryption_algorithm: str = prop(
            "The cipher.", default="aes-128", choices=_CIPHERS, update=True
        )
        pfs: str = prop("Diffie-Hellman group.", default="group5", choices=_GROUPS, update=True)
        lifetime: Lifetime | None = prop(
            "How long a key is used.",
            default=None,
            update=True,
            blank={"units": "seconds", "value": 3600},
        )
        ike_version: str = prop("Version of IKE.", default="v1", choices=("v1", "v2"), update=True)
        phase1_negotiation_mode: str = prop("Mode of phase 1.", default="main", choices=("main",))

    ike_version = field_attribute("ike_version", "string", "Its version of IKE.")
    mode = field_attribute("phase1_negotiation_mode", "string", "Its mode of phase 1.")


class IPsecPolicy(_Policy):
    """How the traffic in a tunnel is protected.

    Its default `auth_algorithm` and its updates are like those of an `OS::Neutron::IKEPolicy`.
    """

    collection = IpsecPolicies

    class Properties(_Named):
        auth_algorithm: str | None = prop(
            "The hash; sha256 if not set.", default=None, choices=_HASHES
        )
        encryption_algorithm: str = prop("The cipher.", default="aes-128", choices=_CIPHERS)
        pfs: str = prop("Diffie-Hellman group.", default="group5", choices=_GROUPS)
        lifetime: Lifetime | None = prop("How long a key is used.", default=None)
        encapsulation_mode: str = prop(
            "How packets are wrapped.", default="tunnel", choices=("tunnel", "transport")
        )
        transform_protocol: str = prop(
            "The protocol.", default="esp", choices=("esp", "ah", "ah-esp")
        )

    mode = field_attribute("encapsulation_mode", "string", "How packets are wrapped.")
    transform_protocol = field_attribute("transform_protocol", "string", "Its protocol.")


class DeadPeerDetection(Schema):
    """The value of a connection's `dpd`: how a dead peer is noticed, and what happens then."""

    actions: str = prop("What to do then.", default="hold", choices=_DPD_ACTIONS, field="action")
    interval: int = prop("Seconds between probes.", default=30)
    timeout: int = prop("Seconds of silence after which the peer counts as dead.", default=120)


class IPsecSiteConnection(_Running):
    """A tunnel from a VPN service to another site.

    It is complete when its status is `ACTIVE` or `DOWN`, so the peer may be set up afterwards.
    `psk` is a secret, and `show` leaves it out.
    """

    collection = SiteConnections

    class Properties(_Switched):
        vpnservice_id: str = prop("Its VPN service.", refers=VpnServices)
        ikepolicy_id: str = prop("Its IKE policy.", refers=IkePolicies)
        ipsecpolicy_id: str = prop("Its IPsec policy.", refers=IpsecPolicies)
        peer_address: str = prop("Public address or host name of the peer.")
        peer_id: str = prop("The identity that the peer gives.")
        peer_cidrs: list[str] = prop("The ranges behind the peer.")
        psk: str = prop("The key that both ends share.", secret=True)
        mtu: int = prop("The largest packet, in bytes.", default=1500)
        dpd: DeadPeerDetection | None = prop("How a dead peer is noticed.", default=None)
        initiator: str = prop(
            "Whether this end may open the tunnel, or only answers.",
            default="bi-directional",
            choices=("bi-directional", "response-only"),
        )

    vpnservice_id = field_attribute("vpnservice_id", "string", "The id of its VPN service.")
    ikepolicy_id = field_attribute("ikepolicy_id", "string", "The id of its IKE policy.")
    ipsecpolicy_id = field_attribute("ipsecpolicy_id", "string", "The id of its IPsec policy.")
    peer_address = field_attribute("peer_address", "string", "The peer's public address.")
    peer_id = field_attribute("peer_id", "string", "The peer's identity.")
    peer_cidrs = field_attribute("peer_cidrs", "list", "The ranges behind the peer.")
    mtu = field_attribute("mtu", "string", "The largest packet, in bytes.")
    dpd = field_attribute("dpd", "map", "How a dead peer is noticed.")
    initiator = field_attribute("initiator", "string", "Whether this end may open the tunnel.")
    auth_mode = field_attribute("auth_mode", "string", "How the two ends authenticate.")
    route_mode = field_attribute("route_mode", "string", "How routes to the peer are learnt.")

    def validate(self) -> None:
        check_ranges(self.props.peer_cidrs, "peer_cidrs")

    def record(self) -> dict[str, Any]:
        """Return the record without the key, so that `show` holds no secret."""
        return {key: value for key, value in super().record().items() if key != "psk"}

    def drift(self) -> dict[str, Any]:
        drift = super().drift()
        if self.props.psk and super().record().get("psk") not in (None, self.props.psk):
            obstacle = "it takes a new connection, which `heatlite restart` will make"
            drift["psk"] = Difference("******", obstacle=obstacle)
        return drift

    @attribute("psk", "string", secret=True, volatile=True)
    def psk(self) -> Any:
        """The key that both ends share."""
        return super().record()["psk"]
