"""Fills a new simulated cloud with its first objects, such as flavors, an image and networks.

It can also "invent" an object: create a stand-in for an image, a key pair or the like that a
template names and the cloud lacks. A template that was written for a real cloud then runs
unchanged.
"""

import functools
import ipaddress
import re
import uuid
from collections.abc import Callable
from typing import Any

from heatlite.simulator import directory
from heatlite.simulator.collection import COLLECTIONS
from heatlite.simulator.compute.boot import add_server
from heatlite.simulator.compute.catalog import add_key_pair
from heatlite.simulator.image import add_image
from heatlite.simulator.mistral import add_workflow
from heatlite.simulator.regions import add_region
from heatlite.simulator.state import CloudState, Document
from heatlite.simulator.volume.copies import copy_of
from heatlite.simulator.volume.types import DEFAULT_TYPE
from heatlite.simulator.volume.volumes import add_volume
from heatlite.simulator.zaqar import add_queue

_FLAVORS = {
    "m1.tiny": ("1", 1, 512, 1),
    "m1.small": ("2", 1, 2048, 20),
    "m1.medium": ("3", 2, 4096, 40),
    "m1.large": ("4", 4, 8192, 80),
    "m1.nano": ("42", 1, 128, 1),
    "m1.micro": ("84", 1, 256, 1),
}
_OPERATOR = "0" * 31 + "1"
_FIRST_INVENTED_RANGE = ipaddress.ip_address("10.128.0.0")


def open_project(cloud: CloudState, project_id: str | None, region: int = 0) -> None:
    """Seed a new simulator file, or load the project of an existing one.

    `region` numbers the region, so that each gets address ranges of its own.
    """
    project = cloud.get("settings", "project")
    is_new = project is None
    if project is None:
        ids = {"project_id": project_id or uuid.uuid4().hex, "user_id": uuid.uuid4().hex}
        project = cloud.add("settings", {"id": "project", "ranges": 128 * region, **ids})
    if project_id not in (None, project["project_id"]):
        raise ValueError(f"this simulator's file belongs to project {project['project_id']}")
    cloud.project_id, cloud.user_id = project["project_id"], project["user_id"]
    if is_new:
        with cloud.providing():
            _seed(cloud, region)


def _seed(cloud: CloudState, region: int) -> None:
    directory.seed(cloud)
    if not region:
        directory.open_accounts(cloud)
    add_image(cloud, "cirros", owner=_OPERATOR)
    for name, (flavor_id, vcpus, ram, disk) in _FLAVORS.items():
        COLLECTIONS["flavors"].create(
            cloud, name=name, id=flavor_id, vcpus=vcpus, ram=ram, disk=disk
        )
    _add_host(cloud, "compute1")
    COLLECTIONS["nodes"].create(cloud, name="node-1")
    COLLECTIONS["volume_types"].create(cloud, name=DEFAULT_TYPE, description="Default Volume Type")
    COLLECTIONS["security_groups"].create(
        cloud, name="default", description="Default security group"
    )
    external = {"router:external": True, "project_id": _OPERATOR, "is_default": True}
    public = _add_network(cloud, "public", f"172.{24 + region}.0.0/20", **external)
    private = _add_network(cloud, "private", "10.0.0.0/18", _automatic=True)
    gateway = {"network_id": public["id"], "enable_snat": True}
    router = COLLECTIONS["routers"].create(cloud, name="router1", external_gateway_info=gateway)
    interface = {"device_id": router["id"], "device_owner": "network:router_interface"}
    address = {"ip_address": "10.0.0.1"}
    COLLECTIONS["ports"].create(cloud, network_id=private["id"], fixed_ips=[address], **interface)


def _add_network(cloud: CloudState, name: str, cidr: str | None = None, **fields: Any) -> Document:
    network = COLLECTIONS["networks"].create(cloud, **{"name": name, "_automatic": False, **fields})
    owner = {"network_id": network["id"], "project_id": network["project_id"]}
    _add_subnet(cloud, f"{name}-subnet", cidr=cidr, **owner)
    return network


def _add_subnet(cloud: CloudState, name: str, **fields: Any) -> Document:
    if "network_id" not in fields:
        # A template that names a network too does not say which, so this subnet suits them all.
        network = COLLECTIONS["networks"].create(cloud, name=f"{name}-network", _automatic=False)
        fields |= {"network_id": network["id"], "_on_any_network": True}
    if not fields.get("cidr"):
        fields |= {"cidr": _free_range(cloud), "_invented": True}
    return COLLECTIONS["subnets"].create(cloud, **{"name": name, "ip_version": 4, **fields})


def _free_range(cloud: CloudState) -> str:
    project = cloud["settings", "project"]
    project["ranges"] += 1
    return f"{_FIRST_INVENTED_RANGE + 4096 * project['ranges']}/20"


def _add_floating_ip(cloud: CloudState, name: str, **fields: Any) -> Document:
    # It has no name, so whatever the template calls it must be its id.
    network = _add_network(cloud, f"{name}-network", _invented=True)
    usual = {"id": name, "floating_network_id": network["id"]}
    return COLLECTIONS["floatingips"].create(cloud, **usual | fields)


def _add_volume(cloud: CloudState, name: str, **fields: Any) -> Document:
    # Templates give a volume by its id, so whatever they call it must be that.
    ready = {"id": name, "status": "available", "bootable": "true"}
    return add_volume(cloud, {"name": name, "size": 1}, **ready | fields)


def _add_snapshot(cloud: CloudState, name: str, **fields: Any) -> Document:
    volume = _add_volume(cloud, f"{name}-volume", id=str(uuid.uuid4()))
    ready = {"status": "available"}
    return cloud.add("snapshots", copy_of(volume, {"name": name}) | ready | fields)


def _add_host(cloud: CloudState, name: str, **fields: Any) -> Document:
    return cloud.add("hosts", {"name": name, **fields})


def _add_balancer(cloud: CloudState, name: str, **fields: Any) -> Document:
    fields.setdefault("vip_subnet_id", cloud.where("subnets", "name", "private-subnet")[0]["id"])
    return COLLECTIONS["loadbalancers"].create(cloud, name=name, **fields)


def _maker(kind: str, on: str = "", **usual: Any) -> tuple[str, Callable[..., Document]]:
    """Return an entry of `MAKERS` that creates an object of that kind with the fields `usual`.

    `on` is the noun of a parent that is created for each object, unless one is given.
    """

    def make(cloud: CloudState, name: str, **fields: Any) -> Document:
        if on and (parent := f"{MAKERS[on][0][:-1]}_id") not in fields:
            fields[parent] = MAKERS[on][1](cloud, f"{name}-{on.split()[-1]}")["id"]
        return COLLECTIONS[kind].create(cloud, name=name, **usual | fields)

    return kind, make


#: By noun, the kind and a `maker(cloud, name, **fields)`.
MAKERS: dict[str, tuple[str, Callable[..., Document]]] = {
    "image": ("images", add_image),
    "flavor": _maker("flavors"),
    "key pair": ("keypairs", add_key_pair),
    "server": ("servers", add_server),
    "server group": _maker("server_groups", policy="anti-affinity"),
    "cloud region": ("other_regions", add_region),
    "compute host": ("hosts", _add_host),
    "volume type": _maker("volume_types"),
    "volume": ("volumes", _add_volume),
    "volume snapshot": ("snapshots", _add_snapshot),
    "port": _maker("ports", "network"),
    "floating IP": ("floatingips", _add_floating_ip),
    "network": ("networks", _add_network),
    "subnet": ("subnets", _add_subnet),
    "security group": _maker("security_groups"),
    "subnet pool": _maker("subnetpools", prefixes=["100.64.0.0/10", "fd00::/40"]),
    "segment": _maker("segments"),
    "router": _maker("routers"),
    "QoS policy": _maker("policies"),
    "bare metal node": _maker("nodes"),
    "bare metal port group": _maker("portgroups"),
    "firewall rule": _maker("firewall_rules"),
    "firewall policy": _maker("firewall_policies"),
    "port pair group": _maker("port_pair_groups"),
    "tap service": _maker("tap_services", "port"),
    "address scope": _maker("address_scopes", ip_version=4),
    "metering label": _maker("metering_labels"),
    "IKE policy": _maker("ikepolicies"),
    "IPsec policy": _maker("ipsecpolicies"),
    "VPN service": _maker("vpnservices", status="ACTIVE"),
    "load balancer": ("loadbalancers", _add_balancer),
    "listener": _maker("listeners", "load balancer", protocol="HTTP", protocol_port=80),
    "pool": _maker("pools", "load balancer", protocol="HTTP", lb_algorithm="ROUND_ROBIN"),
    "L7 policy": _maker("l7policies", "listener", action="REJECT"),
    "balancer flavor": _maker("balancer_flavors"),
    "balancer zone": _maker("balancer_zones"),
    "DNS zone": _maker("dns_zones", email="dns@example.org"),
    "secret": _maker("secrets"),
    "secret container": _maker("secret_containers", type="generic"),
    "security service": _maker("security_services", type="ldap"),
    "share network": _maker("share_networks"),
    "share snapshot": _maker("share_snapshots"),
    "share type": _maker("share_types", extra_specs={"driver_handles_share_servers": "False"}),
    "flavor profile": _maker("flavorprofiles"),
    "zone profile": _maker("availability_zone_profiles"),
    "QoS specification": _maker("qos_specs"),
    "cluster template": _maker("clustertemplates", coe="kubernetes"),
    "database flavor": _maker("flavors"),
    "database instance": _maker(
        "database_instances", status="ACTIVE", flavorRef="1", volume={"size": 1}
    ),
    "lease": _maker("leases", start_date="2000-01-01 00:00", end_date="2099-01-01 00:00"),
    "queue": ("queues", add_queue),
    "workflow": ("workflows", add_workflow),
    **{
        noun: (f"{noun}s", functools.partial(directory.add, f"{noun}s"))
        for noun in ("domain", "project", "user", "group", "role", "region", "service")
    },
}


def invent(cloud: CloudState, noun: str, name: str) -> bool:
    """Create an object of that noun and name unless one exists. Returns False for an unknown noun."""
    if noun not in MAKERS or not name:
        return False
    kind, make = MAKERS[noun]
    if not cloud.named(kind, name):
        is_id = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", name)
        with cloud.providing():
            make(cloud, name, **({"id": name} if is_id else {}))["_invented"] = True
    return True
