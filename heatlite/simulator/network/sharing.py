"""Simulated Neutron's RBAC policies. Only a policy for all projects ("*") has an effect.

The `Plain(...)` call below declares the object's fields and REST routes.
"""

from heatlite.simulator.collection import REQUIRED, Unique
from heatlite.simulator.network.base import API
from heatlite.simulator.network.plain import Plain
from heatlite.simulator.state import CloudState, Document

_FLAGS = {"access_as_shared": "shared", "access_as_external": "router:external"}


def _object(cloud: CloudState, policy: Document) -> Document:
    kind = "policies" if policy["object_type"] == "qos_policy" else f"{policy['object_type']}s"
    return API.need(cloud, kind, policy["object_id"])


def _validate(cloud: CloudState, policy: Document, before: Document) -> None:
    shared = _object(cloud, policy)
    if "*" in (policy["target_tenant"], before.get("target_tenant")):
        shared[_FLAGS[policy["action"]]] = policy["target_tenant"] == "*"


def _before_delete(cloud: CloudState, policy: Document) -> None:
    if policy["target_tenant"] == "*":
        _object(cloud, policy)[_FLAGS[policy["action"]]] = False


def _make(cloud: CloudState, request: object, given: Document) -> Document:
    return POLICIES.create(cloud, **given, _parent=given["object_id"])


POLICIES = Plain(
    "rbac_policies",
    "RBAC policy",
    path="/rbac-policies",
    key="rbac_policy",
    fields={"target_tenant": REQUIRED},
    create_only={("object_type", "object_id", "action"): REQUIRED},
    # It goes with its object, whichever kind that is.
    parents={
        f"_{kind}": kind
        for kind in ("networks", "policies", "security_groups", "address_scopes", "subnetpools")
    },
    unique=Unique(
        "object_id action target_tenant",
        "An RBAC policy already exists with those values.",
        "DuplicateRbacPolicy",
    ),
    make=_make,
    validate=_validate,
    before_delete=_before_delete,
)
