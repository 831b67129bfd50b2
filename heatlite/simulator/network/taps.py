"""Simulated Neutron's tap services and flows, as in neutron_taas/services/taas/taas_plugin.py.

Each `AddOn(...)` call below declares one kind of object, with its fields and REST routes.
"""

from heatlite.simulator.collection import REQUIRED, Work
from heatlite.simulator.network.add_ons import AddOn

_WORK = {
    "create": Work(busy="DOWN", done="ACTIVE", failed="ERROR", timing="action"),
    "delete": Work(busy="PENDING_DELETE", done="", failed="ERROR", timing="action"),
}

AddOn(
    "tap_services",
    "Tap Service",
    path="/taas/tap_services",
    fields={("name", "description"): ""},
    create_only={"port_id": REQUIRED},
    read_only={"status": "ACTIVE"},
    refers={"port_id": "ports"},
    work=_WORK,
)
AddOn(
    "tap_flows",
    "Tap Flow",
    path="/taas/tap_flows",
    fields={("name", "description"): ""},
    create_only={("tap_service_id", "source_port", "direction"): REQUIRED, "vlan_filter": None},
    read_only={"status": "ACTIVE"},
    refers={"source_port": "ports"},
    parents={"tap_service_id": "tap_services"},
    work=_WORK,
)
