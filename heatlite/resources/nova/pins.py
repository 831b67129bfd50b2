"""The image and the flavor that a server was built from.

A name is looked up once. From then on the name and the id both mean that same object, whatever is
later published under the name, and even if the object is deleted.
"""

from typing import Any

from heatlite.plugin import Collection, Resource

_KEPT = ("id", "name", "vcpus", "ram", "disk")


class Pin:
    """`noun` is "image" or "flavor", and the key under which it is remembered."""

    def __init__(self, server: Resource, noun: str) -> None:
        self._server = server
        self._noun = noun

    def means(self, name: str | None) -> bool:
        """Makes no cloud call."""
        return name in self._server.recall(self._noun, {}).get("aliases", ())

    def resolve(self, name: str) -> dict[str, Any]:
        if self.means(name):
            return dict(self._server.recall(self._noun))
        return described(self._collection.find(name))

    def set(self, pinned: dict[str, Any]) -> None:
        if self._server.recall(self._noun) != pinned:
            self._server.remember(self._noun, pinned)

    def choose(self, name: str) -> str:
        """For a server about to be made: the commit of its intent stores this too. Gives the id."""
        pinned = self._server.host.data[self._noun] = self.resolve(name)
        return str(pinned["id"])

    @property
    def _collection(self) -> Collection:
        cloud = self._server.cloud
        return cloud.images if self._noun == "image" else cloud.compute.flavors


def described(found: dict[str, Any]) -> dict[str, Any]:
    aliases = [alias for alias in (found["id"], found.get("name")) if alias]
    return {**{key: found[key] for key in _KEPT if key in found}, "aliases": aliases}
