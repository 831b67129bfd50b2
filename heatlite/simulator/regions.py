"""The simulator's further regions.

Each has its own objects, in a file beside the first region's, and shares that region's Keystone.
"""

import os
import uuid
from typing import Any

from heatlite.simulator.world import Document, World, public


def add_region(world: World, name: str, **fields: Any) -> Document:
    """Add a region to the catalog. The field `absent` lists the services that the region lacks."""
    return world.add(
        "other_regions", {"absent": [], **fields, "id": uuid.uuid4().hex, "name": name}
    )


def open_region(home: World, path: str | os.PathLike[str] | None, region_id: str) -> World:
    world = World(path and f"{os.fspath(path)}.{region_id}", home.timings, home.knobs)
    world.failures = home.failures
    return world


def mirror_token(world: World, token_id: str, token: Document | None) -> None:
    """Have a region honour a token exactly as long as the first region does."""
    copy = world.get("tokens", token_id)
    if token and not copy:
        world.add("tokens", public(token))
    elif copy and not token:
        world.remove(copy)
