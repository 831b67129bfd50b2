"""Simulated Nova. Importing each module declares its routes; `actions` imports those not named here."""

from heatlite.simulator.compute import actions, catalog, flavors
from heatlite.simulator.compute.base import API

__all__ = ["API", "actions", "catalog", "flavors"]
