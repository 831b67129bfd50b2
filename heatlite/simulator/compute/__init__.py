"""Nova. Importing a module declares its routes."""

from heatlite.simulator.compute import (
    actions,
    boot,
    catalog,
    groups,
    interfaces,
    labels,
    servers,
    volumes,
)
from heatlite.simulator.compute.base import API

__all__ = [
    "API",
    "actions",
    "boot",
    "catalog",
    "groups",
    "interfaces",
    "labels",
    "servers",
    "volumes",
]
