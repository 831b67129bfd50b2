"""Finds a server's drift: where it was changed outside heatlite and no longer matches its properties.

It compares the name, flavor, image, metadata, tags, volumes, networks, security groups and power
state, for both OS::Nova::Server and AWS::EC2::Instance.
"""

import contextlib
from typing import Any

from heatlite.plugin import Difference, NotFound, ObjectResource, entries_drift
from heatlite.resources.nova.interfaces import Interfaces
from heatlite.resources.nova.machine import STARTED_BY, has_flavor, image_of
from heatlite.resources.nova.pins import resolved
from heatlite.resources.nova.security_groups import groups_drift
from heatlite.resources.nova.spec import ServerSpec
from heatlite.resources.nova.volumes import ServerVolumes


def server_drift(resource: ObjectResource) -> dict[str, Any]:
    """The drift of the properties and of the power state. It reads only the server and its ports."""
    spec: ServerSpec = resource.props
    server, interfaces = resource.record(), Interfaces(resource)
    metadata, pairs = server["metadata"], interfaces.paired(spec.nics())
    found = {
        "metadata": entries_drift(
            spec.server_metadata(), metadata, shown=spec.metadata_as_property(metadata)
        ),
        "tags": entries_drift(spec.tags or [], server.get("tags")),
        "volumes": ServerVolumes(resource).drift(server),
        "networks": interfaces.drift(pairs),
        "security_groups": groups_drift(resource, pairs),
    }
    if spec.name and server["name"] != spec.name:
        found["name"] = Difference(server["name"])
    if not ((flavor := _built_from(resource, "flavor")) and has_flavor(server, flavor)):
        shown = server["flavor"]
        found["flavor"] = Difference(shown.get("original_name") or shown["id"])
    if (image_id := image_of(server)) and image_id != _built_from(resource, "image").get("id"):
        found["image"] = Difference(image_id)
    drift = {name: one for field, one in found.items() if one and (name := spec.spelling(field))}
    status = server["status"]
    if status in STARTED_BY and not (status == "SUSPENDED" and resource.host.suspended):
        drift["status"] = Difference(status, "ACTIVE")
    return drift


def _built_from(resource: ObjectResource, noun: str) -> dict[str, Any]:
    with contextlib.suppress(NotFound):
        if name := getattr(resource.props, noun):
            return resolved(resource, noun, name)
    return {}
