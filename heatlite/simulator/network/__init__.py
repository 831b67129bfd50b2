"""Simulated Neutron. Importing each module declares its collections and their routes."""

from heatlite.simulator.network import (
    addressing,
    agents,
    firewalls,
    floating,
    forwarding,
    gateways,
    metering,
    networks,
    ports,
    qos,
    routing,
    security,
    service_chains,
    sharing,
    taps,
    trunks,
    vpn,
)
from heatlite.simulator.network.base import API

__all__ = [
    "API",
    "addressing",
    "agents",
    "firewalls",
    "floating",
    "forwarding",
    "gateways",
    "metering",
    "networks",
    "ports",
    "qos",
    "routing",
    "security",
    "service_chains",
    "sharing",
    "taps",
    "trunks",
    "vpn",
]
