"""Lets the simulated cloud have more than one region.

Each further region has its own objects, in a file beside the first region's, and shares that
region's Keystone.
"""

import os
import uuid
from typing import Any

from heatlite.simulator.state import CloudState, Document, public


def add_region(cloud: CloudState, name: str, **fields: Any) -> Document:
    """Add a region to the catalog. The field `absent` lists the services that the region lacks."""
    return cloud.add(
        "other_regions", {"absent": [], **fields, "id": uuid.uuid4().hex, "name": name}
    )


def open_region(
    home: CloudState, path: str | os.PathLike[str] | None, region_id: str
) -> CloudState:
    cloud = CloudState(path and f"{os.fspath(path)}.{region_id}", home.timings, home.knobs)
    cloud.failures = home.failures
    return cloud


def mirror_token(cloud: CloudState, token_id: str, token: Document | None) -> None:
    """Have a region honour a token exactly as long as the first region does."""
    copy = cloud.get("tokens", token_id)
    if token and not copy:
        cloud.add("tokens", public(token))
    elif copy and not token:
        cloud.remove(copy)
