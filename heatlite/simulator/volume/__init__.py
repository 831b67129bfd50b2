"""Simulated Cinder. Importing each module declares its routes."""

from heatlite.simulator.volume import actions, catalog, copies, qos, types, volumes
from heatlite.simulator.volume.base import API

__all__ = ["API", "actions", "catalog", "copies", "qos", "types", "volumes"]
