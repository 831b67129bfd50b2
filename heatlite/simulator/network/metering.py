"""Simulated Neutron's metering labels and their rules. Neither can be updated.

Each `Plain(...)` call below declares one kind of object, with its fields and REST routes.
"""

import ipaddress

from heatlite.simulator.api import Refusal
from heatlite.simulator.collection import REQUIRED
from heatlite.simulator.network.plain import Plain
from heatlite.simulator.state import CloudState, Document

_ROUTES = "index post show destroy"


def _validate_rule(cloud: CloudState, rule: Document, before: Document) -> None:
    """Refuse a rule that overlaps another of its label.

    See `check_for_rule_overlaps` in neutron/services/metering/metering_plugin.py.
    """
    own = ipaddress.ip_interface(rule["remote_ip_prefix"])
    rule["remote_ip_prefix"] = str(own)
    for other in cloud.where("metering_label_rules", "_parent", rule["_parent"]):
        is_alike = other is not rule and all(other[k] == rule[k] for k in ("direction", "excluded"))
        if is_alike and ipaddress.ip_network(other["remote_ip_prefix"], False).overlaps(
            own.network
        ):
            message = f"Metering label rule with remote_ip_prefix '{own}' overlaps another."
            raise Refusal(409, message, "MeteringLabelRuleOverlaps")


Plain(
    "metering_labels",
    "Metering label",
    path="/metering/metering-labels",
    routes=_ROUTES,
    create_only={("name", "description"): "", "shared": False},
)
Plain(
    "metering_label_rules",
    "Metering label rule",
    path="/metering/metering-label-rules",
    routes=_ROUTES,
    create_only={
        ("metering_label_id", "direction", "remote_ip_prefix"): REQUIRED,
        "excluded": False,
    },
    hidden_fields="project_id tenant_id",
    parents={"metering_label_id": "metering_labels"},
    validate=_validate_rule,
)
