"""The resource type OS::Neutron::RBACPolicy, and the base of the types whose objects it can share."""

import contextlib
from collections.abc import Iterable
from typing import Any

from heatlite.plugin import (
    ByFields,
    CloudError,
    Impact,
    InvalidValue,
    NotFound,
    RestCollection,
    Schema,
    find_id,
    is_known,
    known_ids,
    prop,
)
from heatlite.plugin.collections import Networks, QosPolicies, SecurityGroups, SubnetPools
from heatlite.resources.neutron.base import NeutronResource
from heatlite.resources.neutron.unique import UniqueResource


class AddressScopes(RestCollection):
    """Neutron's address scopes, one of the kinds of object that an RBAC policy can share."""

    service, path, key = "network", "/v2.0/address-scopes", "address_scope"
    noun, constraint = "address scope", "neutron.address_scope"
    marker = ByFields("name")


class RbacPolicies(RestCollection):
    service, path, key, noun = "network", "/v2.0/rbac-policies", "rbac_policy", "RBAC policy"
    filters = ("id", "object_id")
    unique = ("object_id", "action", "target_tenant")
    marker = ByFields(*unique)


_KINDS: dict[str, type[RestCollection]] = {
    "network": Networks,
    "qos_policy": QosPolicies,
    "security_group": SecurityGroups,
    "address_scope": AddressScopes,
    "subnetpool": SubnetPools,
}
#: By action, the property of the object that Neutron then shows as true.
_SHOWN_AS = {"access_as_shared": "shared", "access_as_external": "router_external"}


class RBACPolicy(UniqueResource):
    """Lets another project use a network or another of Neutron's objects.

    If that makes Neutron show an object under the same root stack as shared or external, it is not
    drift.
    """

    extension = "rbac-policies"
    collection = RbacPolicies

    class Properties(Schema):
        object_type: str = prop("The kind of object.", choices=tuple(_KINDS))
        object_id: str = prop("Name or id of the object.")
        action: str = prop("What the project may use it as.", choices=tuple(_SHOWN_AS))
        target_tenant: str = prop("Id of the project, or * for all.", update=True)
        tenant_id: str | None = prop("Project that owns it; for administrators.", default=None)

    def validate(self) -> None:
        if self.props.action == "access_as_external" and self.props.object_type != "network":
            raise InvalidValue("only a network can have access_as_external", "action")

    # What `object_id` names depends on `object_type`, so the next four stand in for `refers`.

    def field_value(self, name: str, value: Any) -> Any:
        if name == "object_id":
            return find_id(self, _KINDS[self.props.object_type], value)
        return super().field_value(name, value)

    def foresee(self) -> Iterable[str]:
        """Warn in a plan if `object_id` names nothing that exists."""
        if is_known(named := self.props.object_id) and not self.host.find(named):
            try:
                self.field_value("object_id", named)
            except NotFound as error:
                # Another resource may be about to make it under that name.
                return [str(error)]
        return []

    def lifetime_dependencies(self) -> list[str]:
        return known_ids(self, self.props.object_id)

    def normalised_props(self, after: Any) -> Schema:
        old, new = self.props.object_id, after.object_id
        if old and is_known(new) and new != old:
            with contextlib.suppress(CloudError):
                if self.field_value("object_id", new) == self.field_value("object_id", old):
                    return self.Properties(self.props.as_dict() | {"object_id": new})
        return self.props

    def claims(self) -> Iterable[str]:
        """Tell the engine that Neutron allows only one policy for this action, object and project."""
        props = self.props
        return [f"{props.action} to {props.object_type} {props.object_id} by {props.target_tenant}"]

    def update_impact(self, after: Any, changed: set[str]) -> Impact:
        return Impact.NONE if not changed or after.target_tenant == "*" else Impact.INTERRUPTS


class Shareable(NeutronResource):
    """An object that an `RBACPolicy` can share.

    The effect of the stack's own policy is not drift.
    """

    def drift(self) -> dict[str, Any]:
        drift = super().drift()
        if not drift.keys().isdisjoint(_SHOWN_AS.values()):
            for policy in self.peers(RBACPolicy):
                name = _SHOWN_AS.get(policy.props.action, "")
                # Neutron says whether an object is shared with the project that asks.
                is_seen = policy.props.target_tenant in ("*", self.cloud.project_id)
                is_cause = self.physical_id in policy.lifetime_dependencies() and (
                    is_seen or name != "shared"
                )
                if is_cause and drift.get(name) is True:
                    del drift[name]
        return drift
