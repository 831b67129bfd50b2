"""Where a server no longer matches its properties."""

from typing import Any

from heatlite.plugin import NotFound, Resource
from heatlite.resources.nova.interfaces import Interfaces
from heatlite.resources.nova.machine import Machine, Reading, has_flavor, image_of, without_markers
from heatlite.resources.nova.pins import Pin
from heatlite.resources.nova.spec import Aspect, ServerSpec
from heatlite.resources.nova.volumes import Volumes


def drift(resource: Resource) -> dict[str, Any]:
    """Raises `NotFound` only if the server itself is gone."""
    spec: ServerSpec = resource.props
    server = without_markers(Machine(resource.cloud, resource.physical_id).show())
    actual: dict[Aspect, Any] = {}
    if spec.name and server["name"] != spec.name:
        actual[Aspect.NAME] = server["name"]
    if server["metadata"] != spec.server_metadata():
        actual[Aspect.METADATA] = server["metadata"]
    if set(server.get("tags", ())) != set(spec.tags or ()):
        actual[Aspect.TAGS] = sorted(server.get("tags", ()))
    flavor = _resolved(resource, "flavor")
    if not (flavor and has_flavor(server, flavor)):
        actual[Aspect.FLAVOR] = server["flavor"].get("original_name") or server["flavor"]["id"]
    if image_of(server) and image_of(server) != _resolved(resource, "image").get("id"):
        actual[Aspect.IMAGE] = image_of(server)
    if missing := Volumes(resource).missing_from(server):
        actual[Aspect.VOLUMES] = [name for name in spec.later_volumes() if name not in missing]

    interfaces = Interfaces(resource)
    ports = interfaces.attached()
    if interfaces.differ(ports):
        actual[Aspect.INTERFACES] = [_summary(port) for port in ports]
    if (groups := interfaces.other_groups(ports)) is not None:
        actual[Aspect.SECURITY_GROUPS] = groups
    return {name: value for aspect, value in actual.items() if (name := spec.spelling(aspect))}


def _resolved(resource: Resource, noun: str) -> dict[str, Any]:
    name = getattr(resource.props, noun)
    try:
        return Pin(resource, noun).resolve(name) if name else {}
    except NotFound:
        return {}


def _summary(port: Reading) -> dict[str, Any]:
    addresses = [ip["ip_address"] for ip in port["fixed_ips"]]
    return {"port": port["id"], "network": port["network_id"], "addresses": addresses}
