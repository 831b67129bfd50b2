"""Remembers ("pins") the image and flavor that a server was built from, so that their names are
looked up only once.

They are stored in the resource's data, under "image" and "flavor". They hold even after the image
or flavor is deleted and another takes its name: a server outlives both, and following the name
would rebuild or resize the server.
"""

from typing import Any

from heatlite.plugin import Resource
from heatlite.plugin.collections import Flavors, Images


def resolved(server: Resource, noun: str, name: str) -> dict[str, Any]:
    """Return the pinned image or flavor with that name or id, or look it up. Raises `NotFound`."""
    if name in server.recall(noun, {}).get("aliases", ()):
        return dict(server.recall(noun))
    return server.cloud.collection(Images if noun == "image" else Flavors).find(name)


def pin(server: Resource, noun: str, found: dict[str, Any]) -> str:
    """Record the image or flavor that the server is built from, and return its id.

    The resource's next save stores it.
    """
    kept = {key: found[key] for key in ("id", "name", "vcpus", "ram", "disk") if key in found}
    aliases = found.get("aliases") or [one for one in (found["id"], found.get("name")) if one]
    server.host.data[noun] = {**kept, "aliases": aliases}
    return str(found["id"])
