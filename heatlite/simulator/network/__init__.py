"""Neutron. Importing a module declares its collections."""

from heatlite.simulator.network import networks, ports, routing, security
from heatlite.simulator.network.collection import API

__all__ = ["API", "networks", "ports", "routing", "security"]
