"""Simulated Octavia. Importing each module declares its collections and their routes."""

from heatlite.simulator.balancer import balancers, offers, pools, switching
from heatlite.simulator.balancer.base import API

__all__ = ["API", "balancers", "offers", "pools", "switching"]
