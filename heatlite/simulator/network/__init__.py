"""Neutron. Importing a module declares its collections."""

from heatlite.simulator.network import agents, floating, networks, ports, routing, security, trunks
from heatlite.simulator.network.collection import API

__all__ = ["API", "agents", "floating", "networks", "ports", "routing", "security", "trunks"]
