"""The base classes of Neutron's resource types.

They handle tags and `value_specs`, and name in an error what blocks a delete.
"""

import contextlib
import functools
import ipaddress
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from heatlite.plugin import (
    Conflict,
    Difference,
    Found,
    Impact,
    Inventory,
    Resource,
    RestResource,
    Schema,
    agrees,
    entries_drift,
    merged_entries,
    prop,
)
from heatlite.plugin.collections import Routers
from heatlite.scheduler import Task

#: Neutron deletes these ports itself, with their subnet or network.
_SERVICE_PORTS = ("network:dhcp", "network:distributed", "network:floatingip_agent_gateway")
#: Neutron's defaults for fields that an update can set, from neutron_lib/api/definitions/.
_DEFAULTS: dict[str, Any] = {
    **dict.fromkeys(("description", "dns_name", "dns_domain", "binding:host_id"), ""),
    **dict.fromkeys(("router:external", "is_default", "dns_publish_fixed_ip"), False),
    "data_plane_status": None,
    **dict.fromkeys(("qos_policy_id", "numa_affinity_policy", "hints", "binding:profile")),
    **{key: [] for key in ("routes", "service_types", "extra_dhcp_opts")},
    "propagate_uplink_status": True,
    # 0 asks for the largest MTU that fits: `_get_network_mtu` in neutron/plugins/ml2/plugin.py.
    "mtu": 0,
}
#: The lists that others may add to.
_SHARED = ("allowed_address_pairs", "security_groups", "routes", "host_routes", "extra_dhcp_opts")
_MAC = re.compile(r"([0-9a-f]{2}:){5}[0-9a-f]{2}", re.IGNORECASE)


class Tagged(Schema):
    """The properties of a Neutron object that has a name and tags."""

    name: str | None = prop("Name shown in the cloud.", default=None, update=True)
    tags: list[str] | None = prop("Tags to put on it.", default=None, update=True, shared=True)


class Owned(Tagged):
    """The properties of a tagged object that an administrator can create for another project."""

    tenant_id: str | None = prop("Project that owns it; for administrators.", default=None)


class NeutronResource(RestResource):
    """The base of Neutron's types.

    Entries of `value_specs` are sent too, and override properties.
    """

    loss = Impact.INTERRUPTS

    @property
    def value_specs(self) -> dict[str, Any]:
        return getattr(self.props, "value_specs", None) or {}

    def field_value(self, name: str, value: Any) -> Any:
        value = super().field_value(name, value)
        # Neutron refuses duplicates.
        is_set = name in ("tags", "security_groups") and value
        return list(dict.fromkeys(value)) if is_set else value

    def blank(self, name: str) -> Any:
        return _DEFAULTS.get(self.declared()[name].field or "", super().blank(name))

    def agrees(self, name: str, sent: Any, actual: Any) -> bool:
        return field_agrees(name, sent, actual)

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """Return all fields for a create.

        For an update, those of `names`, without `value_specs`.
        """
        skipped = ("value_specs", *self.value_specs)
        fields = {key: value for key, value in super().fields(names).items() if key not in skipped}
        return fields | self.value_specs if names is None else fields

    def changed_fields(self, before: Any, changed: set[str]) -> dict[str, Any]:
        """Return the fields of an update.

        Only the entries of `value_specs` that differ are sent, since Neutron takes some only in a
        create. A removed entry goes back to its property, or else to Neutron's default.
        """
        fields = super().changed_fields(before, changed)
        if any(name.startswith("value_specs") for name in changed):
            old, specs, drifted = before.value_specs, self.value_specs, self._drifted_specs()
            dropped = old.keys() - specs.keys()
            fields |= {key: _DEFAULTS[key] for key in dropped & _DEFAULTS.keys()}
            fields |= self.fields(name for key, name in self._updatable().items() if key in dropped)
            fields |= {k: v for k, v in specs.items() if k in drifted or old.get(k) != v}
            for key in (old.keys() | specs.keys()) & fields.keys() & set(_SHARED):
                own = old.get(key)
                if key not in old and (name := self._updatable().get(key)):
                    # The key takes over from the property, whose entries are the resource's too.
                    own = self.earlier_entries(name, before.as_dict().get(name))
                lists = self.record().get(key), own, fields[key] or []
                same = functools.partial(field_agrees, key)
                fields[key] = merged_entries(self, "value_specs", *lists, same)
        return fields

    def needs_replacement(self, after: Any, changed: set[str]) -> bool:
        """Whether the zones change, or an entry of `value_specs` with no known default is removed.

        Through the API such an entry stays as it is, as in Heat, and so it does in a rollback.
        """
        without_default = self.value_specs.keys() - _DEFAULTS.keys() - self._updatable().keys()
        is_exact = "value_specs" in changed and not (self.host.through_api or self.host.going_back)
        is_dropped = is_exact and any(key not in after.value_specs for key in without_default)
        return is_dropped or "availability_zone_hints" in changed

    def handle_create(self) -> Task:
        fields = self.fields()
        tags = fields.pop("tags", None)
        yield from self.create_object(fields)
        yield from self.put({"tags": tags} if tags else {})

    def handle_delete(self) -> Task:
        return naming_blockers(super().handle_delete(), self.blockers)

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return "value_specs" in changed or super().update_alters(attribute, changed)

    def blockers(self) -> list[str]:
        """Describe each object that keeps this one from being deleted."""
        return []

    def drift(self) -> dict[str, Any]:
        specs, drifted = self.value_specs, self._drifted_specs()
        overridden = [name for key, name in self._updatable().items() if key in specs]
        drift = {name: one for name, one in super().drift().items() if name not in overridden}
        if drifted and self.declared()["value_specs"].update:
            found = Difference(specs | drifted, additions=added_entries(specs, drifted))
            return drift | {"value_specs": found}
        # Report each key separately: a repair of `value_specs` itself would replace the object.
        return drift | {f"value_specs.{k}": Difference(v, specs[k]) for k, v in drifted.items()}

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Also put the description into `value_specs`, and note the tags, if no property takes them."""
        super().describe_for_discovery(found, inventory)
        if "description" not in self.declared():
            self.describe_as_value_specs(found, "description")
        if "tags" not in self.declared():
            found.note_unsupported(self.record(), tags=[])

    def describe_as_value_specs(self, found: Found, *fields: str) -> None:
        """For `discover`: put those fields into `value_specs`, unless they are empty."""
        record = self.record()
        if specs := {field: record[field] for field in fields if record.get(field)}:
            found.properties["value_specs"] = found.properties.get("value_specs", {}) | specs

    def _updatable(self) -> dict[str, str]:
        """The properties that an update can change, by their fields."""
        return {x.field: name for name, x in self.declared().items() if x.update and x.field}

    def _drifted_specs(self) -> dict[str, Any]:
        return drifted_fields(self.value_specs, self.record())


class OnRouter(Resource):
    """The base of types that stand for something on a router. Their ids begin with the router's."""

    service = "network"
    extension = "router"
    resumable = True
    loss = Impact.INTERRUPTS

    @property
    def routers(self) -> Routers:
        return self.cloud.collection(Routers)

    @property
    def router_id(self) -> str:
        return self.physical_id.partition(":")[0]


def naming_blockers(task: Task, blockers: Callable[[], list[str]]) -> Task:
    """Run the task, and add to a conflict what uses the object, which Neutron seldom says."""
    try:
        yield from task
    except Conflict as conflict:
        if not (found := blockers()):
            raise
        message = f"{in_use_by(found)}: {conflict}"
        raise Conflict(message, conflict.status, conflict.request_id) from conflict


def in_use_by(blockers: list[str]) -> str:
    more = f" and {len(blockers) - 5} more" if blockers[5:] else ""
    return f"in use by {', '.join(blockers[:5])}{more}"


def port_names(ports: Iterable[Mapping[str, Any]]) -> list[str]:
    """Describe each port for an error message, except those that Neutron deletes itself."""

    def described(port: Mapping[str, Any]) -> str:
        name = port["name"] and f" named {port['name']!r}"
        user = port["device_id"] and f" of {port['device_owner'] or 'device'} {port['device_id']}"
        return f"port {port['id']}{name or ''}{user or ''}"

    return [described(port) for port in ports if port["device_owner"] not in _SERVICE_PORTS]


def floating_ip_names(floating_ips: Iterable[Mapping[str, Any]]) -> list[str]:
    return [f"floating IP {one['floating_ip_address']} ({one['id']})" for one in floating_ips]


def requested_addresses(entries: list[dict[str, str]] | None) -> list[dict[str, str]]:
    """Return the fixed IPs to ask Neutron for, without the parts that a template left empty."""
    return [
        wanted_ip for one in entries or () if (wanted_ip := {k: v for k, v in one.items() if v})
    ]


def field_agrees(key: str, sent: Any, actual: Any) -> bool:
    """Whether Neutron still has a field as it was sent."""
    if key == "fixed_ips" and isinstance(sent, list):
        # Neutron adds SLAAC addresses.
        return all(any(field_agrees("", wanted_ip, ip) for ip in actual) for wanted_ip in sent)
    if key in ("dns_name", "dns_domain") and sent:
        # A cloud that has no DNS domain of its own drops a port's name.
        return str(sent).lower() == actual or (key == "dns_name" and not actual)
    return agrees(canonical(sent), canonical(actual))


def drifted_fields(sent: Mapping[str, Any], record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the record's fields that are no longer as they were sent."""
    shown = {key: record[key] for key in sent if key in record}
    return {key: value for key, value in shown.items() if not field_agrees(key, sent[key], value)}


def added_entries(sent: Mapping[str, Any], drifted: Mapping[str, Any]) -> tuple[str, ...]:
    """Describe each entry that others have added to the lists among the `drifted` fields."""
    found = {
        key: entries_drift(sent[key] or [], drifted[key], functools.partial(field_agrees, key))
        for key in _SHARED
        if key in drifted
    }
    return tuple(f"{x} in {key}" for key, one in found.items() if one for x in one.additions)


def canonical(value: Any) -> Any:
    """Return the value with each MAC address, IP address and range spelt as Neutron stores it."""
    if isinstance(value, dict):
        return {key: canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [canonical(item) for item in value]
    if isinstance(value, str):
        if _MAC.fullmatch(value):
            return value.lower()
        with contextlib.suppress(ValueError):
            is_range = "/" in value
            return str(
                ipaddress.ip_network(value, False) if is_range else ipaddress.ip_address(value)
            )
    return value
