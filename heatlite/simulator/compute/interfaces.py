"""Attaches ports to servers in simulated Nova, and detaches them.

A detached port is deleted if Nova created it, and only unbound otherwise.
"""

from heatlite.simulator.api import Refusal, Request, checked, since, strict
from heatlite.simulator.compute.base import API, ZONE, require
from heatlite.simulator.network.ports import PORTS, ports_of
from heatlite.simulator.state import CloudState, Document, step

_PATH = "/servers/{servers}/os-interface"


def automatic_network(cloud: CloudState, ambiguous: int = 409) -> list[Document]:
    """Return the network for a server that names none, or refuse if several would do.

    Networks that the simulator invented for a template do not count.
    """
    usable = [
        {"uuid": network["id"]}
        for network in cloud.scan("networks")
        if network.get("_automatic", True)
        and (network["shared"] or network["project_id"] == cloud.project_id)
    ]
    if len(usable) > 1:
        message = "Multiple possible networks found, use a Network ID to be more specific."
        raise Refusal(ambiguous, message)
    return usable


def plug(
    cloud: CloudState, server: Document, requested: Document, group_ids: list[str] | None
) -> Document:
    """Attach an existing or a new port to a server, and return the port.

    `requested` has the form of an entry of a boot request's `networks`.
    """
    missing = 400 if server["status"] == "BUILD" else 404
    server["_plugged"] = server.get("_plugged", 0) + 1
    binding = {
        "device_id": server["id"],
        "device_owner": f"compute:{ZONE}",
        "_plugged": server["_plugged"],
        "_tag": requested.get("tag"),
    }
    if requested.get("port"):
        port = cloud.get("ports", requested["port"])
        if port is None:
            raise Refusal(missing, f"Port id {requested['port']} could not be found.")
        if port["device_id"]:
            raise Refusal(409, f"Port {port['id']} is still in use.")
        # Checked at boot only: `_ports_needed_per_instance` in nova/network/neutron.py.
        is_meant_bare = port.get("ip_allocation") == "none"
        if server["status"] == "BUILD" and not (port["fixed_ips"] or is_meant_bare):
            raise Refusal(400, f"Port {port['id']} requires a FixedIP in order to be used.")
        PORTS.update(cloud, port, **binding)
        return port
    network = PORTS.api.need(cloud, "networks", requested["uuid"], missing)
    if not network["subnets"]:
        message = f"Network {network['id']} requires a subnet in order to boot instances on."
        raise Refusal(400, message)
    address = requested.get("fixed_ip")
    for subnet_id in network["subnets"]:
        if taken := cloud.get("addresses", f"{subnet_id} {address}"):
            if server["status"] != "BUILD":
                raise Refusal(409, f"Fixed IP {address} is already in use.")
            user = (cloud.get("ports", taken["holder"]) or {}).get("device_id")
            message = f"Fixed IP address {address} is already in use on instance {user}."
            raise Refusal(400, message)
    return PORTS.create(
        cloud,
        network_id=network["id"],
        fixed_ips=[{"ip_address": address}] if address else None,
        security_groups=group_ids,
        _made_by_nova=True,
        **binding,
    )


@step
def unplug(cloud: CloudState, port: Document, server_id: str) -> None:
    """Detach a port from a server, and delete the port if Nova created it."""
    if port["device_id"] != server_id:
        return
    if port.get("_made_by_nova"):
        PORTS.delete(cloud, port)
    else:
        PORTS.update(cloud, port, device_id="", device_owner="")


def _view(request: Request, port: Document) -> Document:
    return {
        "net_id": port["network_id"],
        "port_id": port["id"],
        "mac_addr": port["mac_address"],
        "port_state": port["status"],
        "fixed_ips": port["fixed_ips"],
        **({"tag": port.get("_tag")} if request.minor >= 70 else {}),
    }


@API.route("GET", _PATH)
def _list(cloud: CloudState, request: Request, server: Document) -> Document:
    return {"interfaceAttachments": [_view(request, port) for port in ports_of(cloud, server)]}


@API.route("GET", _PATH + "/{port_id}")
def _show(cloud: CloudState, request: Request, server: Document, port_id: str) -> Document:
    port = cloud.get("ports", port_id)
    if port is None or port["device_id"] != server["id"]:
        raise Refusal(404, f"Port id {port_id} could not be found.")
    return {"interfaceAttachment": _view(request, port)}


@API.route("POST", _PATH)
def _attach(cloud: CloudState, request: Request, server: Document) -> Document:
    optional = "port_id net_id fixed_ips"
    given = checked(request, "interfaceAttachment", "", optional, {"tag": since(49)})
    addresses = [strict("fixed_ips", one, "ip_address") for one in given.get("fixed_ips") or ()]
    if given.get("port_id") and given.get("net_id"):
        raise Refusal(400, "Must not input both network_id and port_id")
    if addresses and not given.get("net_id"):
        raise Refusal(400, "Must input network_id when request IP address")
    require(server, "attach_interface", "active paused stopped")
    requested = {
        "port": given.get("port_id"),
        "uuid": given.get("net_id"),
        "fixed_ip": addresses[0]["ip_address"] if addresses else None,
        "tag": given.get("tag"),
    }
    if not requested["port"] and not requested["uuid"]:
        requested |= automatic_network(cloud, 400)[0]
    # The groups named at boot do not carry over: a new port gets the default one.
    return {"interfaceAttachment": _view(request, plug(cloud, server, requested, None))}


@API.route("DELETE", _PATH + "/{port_id}", 202)
def _detach(cloud: CloudState, request: Request, server: Document, port_id: str) -> None:
    require(server, "detach_interface", "active paused stopped")
    # Nova accepts any port, and finds out only later whether the server has it.
    if port := cloud.get("ports", port_id):
        cloud.later(cloud.timings.detach, unplug, port, server_id=server["id"])
