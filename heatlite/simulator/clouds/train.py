"""Makes the simulator behave as OpenStack Train (October 2019), with its versions and fields."""

from typing import TYPE_CHECKING

from heatlite.simulator.api import Answer, Reply, Request
from heatlite.simulator.clouds.omissions import Omissions
from heatlite.simulator.state import CloudState

if TYPE_CHECKING:
    from heatlite.simulator.simulator import Simulator

#: "Maximum in Train", in the rest_api_version_history.rst of Nova and of Cinder.
_MICROVERSIONS = {"compute": "2.79", "block-storage": "3.59"}
#: From keystone/api/discovery.py, glance/api/versions.py and octavia/api/root_controller.py.
_VERSIONS = {"identity": "v3.13", "image": "v2.9", "load-balancer": "v2.13"}
#: What neutron_lib/api/definitions has now, and lacks in Train's neutron-lib 1.29.
_NEUTRON = Omissions(
    "network",
    "/(address-groups|default-security-group-rules|local_ips|ndp_proxies)",
    {
        "network": "qinq",
        "subnet": "router:external",
        "port": "device_profile hardware_offload_type hints numa_affinity_policy "
        "qos_network_policy_id trusted",
        "router": "enable_default_route_bfd enable_default_route_ecmp external_gateways",
        "floatingip": "qos_network_policy_id",
        "security_group": "shared stateful",
        "security_group_rule": "belongs_to_default_sg normalized_cidr remote_address_group_id",
    },
    "address-group qos-pps-minimum security-groups-default-rules security-groups-normalized-cidr "
    "security-groups-remote-address-group stateful-security-group tag-creation",
)
#: What came with 2.14 and later, by the comments in octavia/api/root_controller.py.
_TLS = "alpn_protocols tls_ciphers tls_versions"
_OCTAVIA = Omissions(
    "load-balancer",
    "/lbaas/availabilityzone",
    {
        "loadbalancer": "additional_vips availability_zone vip_sg_ids vip_vnic_type",
        "listener": f"{_TLS} hsts_include_subdomains hsts_max_age hsts_preload",
        "pool": _TLS,
    },
)
#: Glance's API reference has an image's tasks "since Image API v2.12".
_GLANCE = Omissions("image", "/images/[^/]+/tasks")


def set_up(simulator: "Simulator") -> None:
    simulator.knobs.microversions.update(_MICROVERSIONS)
    simulator.knobs.layers += [_NEUTRON, _OCTAVIA, _GLANCE, _announce]


def _announce(cloud: CloudState, request: Request, answer: Answer) -> Reply:
    """Give Train's versions, and Cinder's URL with the project, which it needed until 3.67."""
    reply = answer(cloud, request)
    if not request.path and request.service in _VERSIONS:
        listed = reply.body.get("versions") or [reply.body["version"]]
        for version in listed["values"] if isinstance(listed, dict) else listed:
            version["id"] = _VERSIONS[request.service]
    elif request.path == "/auth/tokens" and "project" in (reply.body or {}).get("token", ()):
        token = reply.body["token"]
        for entry in token.get("catalog", ()):
            if entry["name"] == "cinder":
                entry["type"] = "volumev3"
                for endpoint in entry["endpoints"]:
                    endpoint["url"] += f"/{token['project']['id']}"
    return reply
