"""Fills a new simulated cloud with its first objects, and invents those that a template refers to."""

import functools
import ipaddress
import re
import uuid
from collections.abc import Callable
from typing import Any

from heatlite.simulator import directory
from heatlite.simulator.collection import ROWS
from heatlite.simulator.compute.boot import add_server
from heatlite.simulator.compute.catalog import add_key_pair
from heatlite.simulator.image import add_image
from heatlite.simulator.mistral import add_workflow
from heatlite.simulator.regions import add_region
from heatlite.simulator.volume.copies import copy_of
from heatlite.simulator.volume.types import DEFAULT_TYPE
from heatlite.simulator.volume.volumes import add_volume
from heatlite.simulator.world import Document, World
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


def open_project(world: World, project_id: str | None, region: int = 0) -> None:
    """Seed a new simulator file, or load the project of an existing one.

    `region` numbers the region, so that each gets address ranges of its own.
    """
    project = world.get("settings", "project")
    is_new = project is None
    if project is None:
        ids = {"project_id": project_id or uuid.uuid4().hex, "user_id": uuid.uuid4().hex}
        project = world.add("settings", {"id": "project", "ranges": 128 * region, **ids})
    if project_id not in (None, project["project_id"]):
        raise ValueError(f"this simulator's file belongs to project {project['project_id']}")
    world.project_id, world.user_id = project["project_id"], project["user_id"]
    if is_new:
        with world.providing():
            _seed(world, region)


def _seed(world: World, region: int) -> None:
    directory.seed(world)
    if not region:
        directory.open_accounts(world)
    add_image(world, "cirros", owner=_OPERATOR)
    for name, (flavor_id, vcpus, ram, disk) in _FLAVORS.items():
        ROWS["flavors"].create(world, name=name, id=flavor_id, vcpus=vcpus, ram=ram, disk=disk)
    _add_host(world, "compute1")
    ROWS["nodes"].create(world, name="node-1")
    ROWS["volume_types"].create(world, name=DEFAULT_TYPE, description="Default Volume Type")
    ROWS["security_groups"].create(world, name="default", description="Default security group")
    external = {"router:external": True, "project_id": _OPERATOR, "is_default": True}
    public = _add_network(world, "public", f"172.{24 + region}.0.0/20", **external)
    private = _add_network(world, "private", "10.0.0.0/18", _automatic=True)
    gateway = {"network_id": public["id"], "enable_snat": True}
    router = ROWS["routers"].create(world, name="router1", external_gateway_info=gateway)
    interface = {"device_id": router["id"], "device_owner": "network:router_interface"}
    address = {"ip_address": "10.0.0.1"}
    ROWS["ports"].create(world, network_id=private["id"], fixed_ips=[address], **interface)


def _add_network(world: World, name: str, cidr: str | None = None, **fields: Any) -> Document:
    network = ROWS["networks"].create(world, **{"name": name, "_automatic": False, **fields})
    owner = {"network_id": network["id"], "project_id": network["project_id"]}
    _add_subnet(world, f"{name}-subnet", cidr=cidr, **owner)
    return network


def _add_subnet(world: World, name: str, **fields: Any) -> Document:
    if "network_id" not in fields:
        # A template that names a network too does not say which, so this subnet suits them all.
        network = ROWS["networks"].create(world, name=f"{name}-network", _automatic=False)
        fields |= {"network_id": network["id"], "_on_any_network": True}
    if not fields.get("cidr"):
        fields |= {"cidr": _free_range(world), "_invented": True}
    return ROWS["subnets"].create(world, **{"name": name, "ip_version": 4, **fields})


def _free_range(world: World) -> str:
    project = world["settings", "project"]
    project["ranges"] += 1
    return f"{_FIRST_INVENTED_RANGE + 4096 * project['ranges']}/20"


def _add_floating_ip(world: World, name: str, **fields: Any) -> Document:
    # It has no name, so whatever the template calls it must be its id.
    network = _add_network(world, f"{name}-network", _invented=True)
    usual = {"id": name, "floating_network_id": network["id"]}
    return ROWS["floatingips"].create(world, **usual | fields)


def _add_volume(world: World, name: str, **fields: Any) -> Document:
    # Templates give a volume by its id, so whatever they call it must be that.
    ready = {"id": name, "status": "available", "bootable": "true"}
    return add_volume(world, {"name": name, "size": 1}, **ready | fields)


def _add_snapshot(world: World, name: str, **fields: Any) -> Document:
    volume = _add_volume(world, f"{name}-volume", id=str(uuid.uuid4()))
    ready = {"status": "available"}
    return world.add("snapshots", copy_of(volume, {"name": name}) | ready | fields)


def _add_host(world: World, name: str, **fields: Any) -> Document:
    return world.add("hosts", {"name": name, **fields})


def _add_balancer(world: World, name: str, **fields: Any) -> Document:
    fields.setdefault("vip_subnet_id", world.where("subnets", "name", "private-subnet")[0]["id"])
    return ROWS["loadbalancers"].create(world, name=name, **fields)


def _row(kind: str, on: str = "", **usual: Any) -> tuple[str, Callable[..., Document]]:
    """Return an entry of `MAKERS` that creates an object of that kind with the fields `usual`.

    `on` is the noun of a parent that is created for each object, unless one is given.
    """

    def make(world: World, name: str, **fields: Any) -> Document:
        if on and (parent := f"{MAKERS[on][0][:-1]}_id") not in fields:
            fields[parent] = MAKERS[on][1](world, f"{name}-{on.split()[-1]}")["id"]
        return ROWS[kind].create(world, name=name, **usual | fields)

    return kind, make


#: By noun, the kind and a `maker(world, name, **fields)`.
MAKERS: dict[str, tuple[str, Callable[..., Document]]] = {
    "image": ("images", add_image),
    "flavor": _row("flavors"),
    "key pair": ("keypairs", add_key_pair),
    "server": ("servers", add_server),
    "server group": _row("server_groups", policy="anti-affinity"),
    "cloud region": ("other_regions", add_region),
    "compute host": ("hosts", _add_host),
    "volume type": _row("volume_types"),
    "volume": ("volumes", _add_volume),
    "volume snapshot": ("snapshots", _add_snapshot),
    "port": _row("ports", "network"),
    "floating IP": ("floatingips", _add_floating_ip),
    "network": ("networks", _add_network),
    "subnet": ("subnets", _add_subnet),
    "security group": _row("security_groups"),
    "subnet pool": _row("subnetpools", prefixes=["100.64.0.0/10", "fd00::/40"]),
    "segment": _row("segments"),
    "router": _row("routers"),
    "QoS policy": _row("policies"),
    "bare metal node": _row("nodes"),
    "bare metal port group": _row("portgroups"),
    "firewall rule": _row("firewall_rules"),
    "firewall policy": _row("firewall_policies"),
    "port pair group": _row("port_pair_groups"),
    "tap service": _row("tap_services", "port"),
    "address scope": _row("address_scopes", ip_version=4),
    "metering label": _row("metering_labels"),
    "IKE policy": _row("ikepolicies"),
    "IPsec policy": _row("ipsecpolicies"),
    "VPN service": _row("vpnservices", status="ACTIVE"),
    "load balancer": ("loadbalancers", _add_balancer),
    "listener": _row("listeners", "load balancer", protocol="HTTP", protocol_port=80),
    "pool": _row("pools", "load balancer", protocol="HTTP", lb_algorithm="ROUND_ROBIN"),
    "L7 policy": _row("l7policies", "listener", action="REJECT"),
    "balancer flavor": _row("balancer_flavors"),
    "balancer zone": _row("balancer_zones"),
    "DNS zone": _row("dns_zones", email="dns@example.org"),
    "secret": _row("secrets"),
    "secret container": _row("secret_containers", type="generic"),
    "security service": _row("security_services", type="ldap"),
    "share network": _row("share_networks"),
    "share snapshot": _row("share_snapshots"),
    "share type": _row("share_types", extra_specs={"driver_handles_share_servers": "False"}),
    "flavor profile": _row("flavorprofiles"),
    "zone profile": _row("availability_zone_profiles"),
    "QoS specification": _row("qos_specs"),
    "cluster template": _row("clustertemplates", coe="kubernetes"),
    "database flavor": _row("flavors"),
    "database instance": _row(
        "database_instances", status="ACTIVE", flavorRef="1", volume={"size": 1}
    ),
    "lease": _row("leases", start_date="2000-01-01 00:00", end_date="2099-01-01 00:00"),
    "queue": ("queues", add_queue),
    "workflow": ("workflows", add_workflow),
    **{
        noun: (f"{noun}s", functools.partial(directory.add, f"{noun}s"))
        for noun in ("domain", "project", "user", "group", "role", "region", "service")
    },
}


def invent(world: World, noun: str, name: str) -> bool:
    """Create an object of that noun and name unless one exists. Returns False for an unknown noun."""
    if noun not in MAKERS or not name:
        return False
    kind, make = MAKERS[noun]
    if not world.named(kind, name):
        is_id = re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", name)
        with world.providing():
            make(world, name, **({"id": name} if is_id else {}))["_invented"] = True
    return True
