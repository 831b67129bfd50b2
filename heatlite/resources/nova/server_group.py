"""The resource type OS::Nova::ServerGroup, which keeps servers on the same or on different hosts."""

from collections.abc import Iterable, Mapping
from typing import Any

from heatlite.plugin import (
    ByFields,
    Found,
    InvalidValue,
    Inventory,
    Marker,
    ObjectResource,
    Resource,
    Schema,
    find_id,
    is_known,
    prop,
)
from heatlite.plugin.collections import NovaCollection
from heatlite.scheduler import Task

_POLICIES = ("anti-affinity", "affinity", "soft-anti-affinity", "soft-affinity")
_SOFT_POLICIES, _RULES = (2, 15), (2, 64)


class _StillEmpty(ByFields):
    """Recognises a group after a lost reply only if it is empty: no server can know its id yet."""

    def bears(self, record: Mapping[str, Any], marker: Marker) -> bool:
        return not record["members"]


class ServerGroups(NovaCollection):
    noun, path, key = "server group", "/os-server-groups", "server_group"
    marker = _StillEmpty("name", "policy", "policies", "rules")

    def listed(self, **query: Any) -> Iterable[dict[str, Any]]:
        """List the groups by offset, since Nova gives no link to the next page."""
        found: list[dict[str, Any]] = []
        while page := self.request("GET", params={"offset": len(found)})["server_groups"]:
            found += page
        return found


def with_group_id(server: Resource, hints: dict[str, Any]) -> dict[str, Any]:
    """Return the scheduler hints with the group's id in place of its name, as Nova needs."""
    if (group := hints.get("group")) and isinstance(group, str):
        return {**hints, "group": find_id(server, ServerGroups, group)}
    return hints


class Rules(Schema):
    """The value of a server group's `rules`."""

    max_server_per_host: float | None = prop("How many members may share a host.", default=None)


class ServerGroup(ObjectResource):
    """Keeps servers on the same host or on different hosts.

    A server joins it with the scheduler hint `group`, by reference or by name.
    """

    collection = ServerGroups
    discoverable = True

    class Properties(Schema):
        name: str | None = prop("Name shown in the cloud.", default=None)
        policies: list[str] = prop(
            "One policy for placing the members.", default=["anti-affinity"], choices=_POLICIES
        )
        rules: Rules | None = prop("Details of the policy anti-affinity.", default=None)

    def validate(self) -> None:
        policies, rules = self.props.policies, self.props.as_dict().get("rules")
        if is_known(policies) and len(policies) != 1:
            raise InvalidValue("a server group takes exactly one policy", "policies")
        if is_known([policies, rules]) and rules and policies != ["anti-affinity"]:
            raise InvalidValue("only the policy anti-affinity takes rules", "rules")

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return bool(changed)

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        group = self.record()
        # The policy is what the group is for, so it is written even if it is the default.
        found.properties = {
            "name": found.name,
            "policies": group.get("policies") or [group["policy"]],
        }
        if group.get("rules"):
            found.properties["rules"] = group["rules"]

    def handle_create(self) -> Task:
        nova, (policy,) = self.cloud.compute, self.props.policies
        if rules := self.props.as_dict().get("rules") or {}:
            nova.require(_RULES, "a server group's rules")
        if policy.startswith("soft-"):
            nova.require(_SOFT_POLICIES, f"the policy {policy}")
        is_old = nova.version < _RULES
        fields = {"policies": [policy]} if is_old else {"policy": policy, "rules": rules}
        return self.create_object({"name": self.props.name or self.physical_name, **fields})
