"""The resource types OS::Neutron::SecurityGroup and AWS::EC2::SecurityGroup.

An update changes only the rules that the template lists. Other rules are drift.
"""

import contextlib
import json
from collections.abc import Iterable
from typing import Any, ClassVar

from heatlite.plugin import (
    Difference,
    Found,
    InvalidValue,
    Inventory,
    NotFound,
    Schema,
    find_id,
    is_known,
    patiently,
    prop,
)
from heatlite.plugin.collections import Ports, SecurityGroupRules, SecurityGroups
from heatlite.resources.neutron import rule_discovery
from heatlite.resources.neutron.base import NeutronResource, port_names
from heatlite.resources.neutron.rules import Rule, RuleSchema, identity, rule_claim
from heatlite.resources.neutron.security_group_rule import SecurityGroupRule
from heatlite.scheduler import Task

_ALLOW_ALL = [{"direction": "egress", "ethertype": version} for version in ("IPv4", "IPv6")]


class _BaseGroup(NeutronResource):
    """The base of both security group types.

    It stores "defaults", the rules that Neutron gave the new group, and "managed", the identities
    of the rules that it may delete. "inherited" are the managed rules that others had added before
    the last update listed them, which a rollback leaves.
    """

    collection = SecurityGroups
    #: The property that lists the rules of each direction.
    rule_lists: ClassVar[dict[str, str]]

    def listed(self, props: Any) -> list[Rule]:
        """Return the rules that those properties list, in Neutron's form."""
        raise NotImplementedError

    def record(self) -> dict[str, Any]:
        record, strip = super().record(), self.objects.marker.strip
        return record | {"security_group_rules": [*map(strip, record["security_group_rules"])]}

    def handle_create(self) -> Task:
        yield from super().handle_create()
        yield from patiently(self._set_rules, looks_first=True)

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from super().handle_update(before, changed)
        if not changed.isdisjoint(self.rule_lists.values()):
            if not self.host.going_back:
                self._note_inherited(before)
            yield from patiently(self._set_rules, looks_first=True)

    def handle_adopt(self) -> None:
        is_closed = self._present().keys().isdisjoint(map(identity, _ALLOW_ALL))
        lists_egress = any(rule["direction"] == "egress" for rule in self.listed(self.props))
        if is_closed and not lists_egress and self.recall("defaults") is None:
            # Its owner removed the default egress rules. No update may bring them back.
            self.remember("defaults", [])
        self._note_managed(self._wanted())

    def claims(self) -> Iterable[str]:
        """Claim each rule, so that one can move here from an `OS::Neutron::SecurityGroupRule`."""
        rules = self.listed(self.props) if self.physical_id else []
        return [rule_claim(self.physical_id, rule) for rule in rules]

    def drift(self) -> dict[str, Any]:
        drift, present, managed = super().drift(), self._present(), self.recall("managed", [])
        own, added = [rule for key, rule in present.items() if key in managed], self._added()
        missing = [key.partition(" ")[0] for key in managed if key not in present]
        for direction in (*missing, *(rule["direction"] for rule in added)):
            name = self.rule_lists[direction]
            actual, expected, additions = (
                self._shown(name, rules) for rules in (own + added, self._with_defaults(), added)
            )
            drift[name] = Difference(actual, expected, tuple(map(json.dumps, additions)))
        return drift

    def blockers(self) -> list[str]:
        return port_names(self.cloud.collection(Ports).matching(security_groups=self.physical_id))

    def _shown(self, name: str, rules: list[Rule]) -> Any:
        """Return the rules that belong in the property `name`, as a template writes them."""
        own = (rule for rule in rules if self.rule_lists[rule["direction"]] == name)
        return self.property_value(name, [{k: v for k, v in x.items() if v != ""} for x in own])

    def _present(self) -> dict[str, Rule]:
        return {identity(rule): rule for rule in self.record()["security_group_rules"]}

    def _added(self) -> list[Rule]:
        """The rules that neither the group nor a `SecurityGroupRule` has made."""
        managed = self.recall("managed", [])
        rules = self.objects.show(self.physical_id)["security_group_rules"]
        others = (rule for rule in rules if identity(rule) not in managed)
        return [rule for rule in others if not self._has_own_resource(rule)]

    def _has_own_resource(self, rule: Rule) -> bool:
        return bool(
            self.objects.marker.read(rule)
            or self.host.find(rule["id"])
            or self.host.resources_elsewhere(SecurityGroupRule, rule["id"])
        )

    def _with_defaults(self, props: Any = None) -> list[Rule]:
        """Return the listed rules, and Neutron's default egress rules unless any egress is listed."""
        rules = self.listed(props or self.props)
        replaced = {rule["direction"] for rule in rules} & {"egress"}
        return [
            x for x in self.recall("defaults", _ALLOW_ALL) if x["direction"] not in replaced
        ] + rules

    def _wanted(self, props: Any = None) -> dict[str, Rule]:
        """Return the rules that the group should have, by identity, with ids for remote groups."""
        rules = self._with_defaults(props)
        for rule in rules:
            if rule.get("remote_group_id") not in (None, self.physical_id):
                rule["remote_group_id"] = find_id(self, SecurityGroups, rule["remote_group_id"])
        return {identity(rule): rule for rule in rules}

    def _set_rules(self) -> None:
        """Add the new rules and then remove the old, so that what both allow is never cut off."""
        rules, present = self.cloud.collection(SecurityGroupRules), self._present()
        if self.recall("managed") is None:
            keys = (*RuleSchema.declared(), "remote_group_id", "remote_address_group_id")
            copies = [{k: x[k] for k in keys if x.get(k) is not None} for x in present.values()]
            self.remember("defaults", copies)
        wanted = self._wanted()
        repaired = (x for x in self._added() if self.rule_lists[x["direction"]] in self.repairing)
        unwanted = {*self.recall("managed", present), *map(identity, repaired)} - wanted.keys()
        if self.host.going_back:
            unwanted -= set(self.recall("inherited", ()))
        self._note_managed({*self.recall("managed", present), *wanted})
        for key in wanted.keys() & present.keys():
            # A description cannot be changed.
            if (wanted[key].get("description") or "") != (present[key]["description"] or ""):
                rules.delete(present.pop(key)["id"])
        own = {"security_group_id": self.physical_id}
        if missing := [rule | own for key, rule in wanted.items() if key not in present]:
            rules.create_all(missing)
        for key in unwanted & present.keys():
            rules.delete(present[key]["id"])
        self._note_managed(wanted)

    def _note_inherited(self, before: Any) -> None:
        """Store the rules that others had added and that this update now lists."""
        inherited = self._wanted().keys() & map(identity, self._added())
        if earlier := set(self.recall("inherited", ())):
            # They stay inherited if the update that listed them did not complete.
            with contextlib.suppress(NotFound):
                inherited |= earlier - self._wanted(before).keys()
        if inherited != earlier:
            self.remember("inherited", sorted(inherited))

    def _note_managed(self, keys: Iterable[str]) -> None:
        if self.recall("managed") != sorted(keys):
            self.remember("managed", sorted(keys))


class GroupRule(RuleSchema):
    """An entry of the `rules` of an OS::Neutron::SecurityGroup."""

    remote_group_id: str | None = prop(
        "Group at the other end.", default=None, refers=SecurityGroups, lifetime_dependency=False
    )
    remote_mode: str = prop(
        "Which of the two counts. With remote_group_id and no group, it is this group.",
        default="remote_ip_prefix",
        choices=("remote_ip_prefix", "remote_group_id"),
    )

    def rule_of(self, group_id: str) -> Rule:
        rule = self.rule()
        # To ignore a group that is the only remote named would open the rule to everyone.
        only_group = self.remote_group_id and not self.remote_ip_prefix
        if self.remote_mode == "remote_group_id" or only_group:
            rule.pop("remote_ip_prefix", None)
            rule["remote_group_id"] = self.remote_group_id or group_id
        return rule


class SecurityGroup(_BaseGroup):
    """Rules for the traffic that ports let through.

    All outgoing traffic is allowed until the group lists an egress rule. A group that was taken
    over without Neutron's default egress rules stays closed. A rule with a `remote_group_id` and no
    `remote_ip_prefix` is for that group, whatever its `remote_mode`.

    An update touches only the rules that differ, and adds before it removes. A rule that someone
    else added is drift. One that an `OS::Neutron::SecurityGroupRule` made is not, unless it has a
    `description` and is in another store.
    """

    discoverable = True
    rule_lists: ClassVar = {"ingress": "rules", "egress": "rules"}

    class Properties(Schema):
        name: str | None = prop("Name shown in the cloud.", default=None, update=True)
        description: str | None = prop("What it is for.", default=None, update=True, blank="")
        rules: list[GroupRule] = prop("What to let through.", default=[], update=True, field=None)
        stateful: bool | None = prop(
            "Whether replies need no rule.", default=None, update=True, blank=True
        )

    def validate(self) -> None:
        if self.props.name == "default":
            raise InvalidValue("the name 'default' is taken by the project's own group", "name")
        for index, rule in enumerate(self.props.rules):
            rule.validate("rules", index)

    def listed(self, props: Any) -> list[Rule]:
        return [rule.rule_of(self.physical_id) for rule in props.rules]

    def describe_for_discovery(self, found: Found, inventory: Inventory) -> None:
        """Write the group with its rules, except Neutron's defaults and those with their own resource."""
        if found.name == rule_discovery.DEFAULT_GROUP:
            found.left_out, found.well_known_name = "the cloud made it", found.name
            return
        super().describe_for_discovery(found, inventory)
        present, separate = (
            self.record()["security_group_rules"],
            rule_discovery.separate_rules(inventory),
        )
        if not all(map(rule_discovery.is_expressible, present)):
            found.notes.append(
                "Its rules for address groups cannot be written, and count as drift."
            )
        rules = [x for x in present if rule_discovery.is_expressible(x) and x["id"] not in separate]
        egress = [rule for rule in rules if rule["direction"] == "egress"]
        if not egress:
            found.notes.append(
                "It lacks the rules that let everything out. A copy would have them."
            )
        elif len(egress) == len(_ALLOW_ALL) and all(map(rule_discovery.allows_all_out, egress)):
            rules = [rule for rule in rules if rule not in egress]
        if rules:
            rules.sort(
                key=lambda x: (x["direction"] == "egress", x["port_range_min"] or 0, identity(x))
            )
            found.properties["rules"] = [self._rule_as_entry(rule) for rule in rules]

    def _rule_as_entry(self, rule: Rule) -> Rule:
        values = rule_discovery.as_properties(rule, "remote_group_id")
        if rule["remote_group_id"] == self.physical_id:
            del values["remote_group_id"]
        return values | {"remote_mode": "remote_group_id"} if rule["remote_group_id"] else values


def _source_group(description: str, name: str, field: str | None) -> Any:
    options: dict[str, Any] = {
        "refers": SecurityGroups,
        "constraint": False,
        "lifetime_dependency": False,
    }
    return prop(description, name=name, default=None, field=field, **options)


class Ec2Rule(Schema):
    """An entry of `SecurityGroupIngress` or `SecurityGroupEgress`."""

    IpProtocol: str | None = prop("IP protocol; -1 for any.", default=None, field="protocol")
    FromPort: str | None = prop(
        "First port or ICMP type, or -1.", default=None, field="port_range_min"
    )
    ToPort: str | None = prop(
        "Last port or ICMP code, or -1.", default=None, field="port_range_max"
    )
    CidrIp: str | None = prop("Addresses at the other end.", default=None, field="remote_ip_prefix")
    group_id: str | None = _source_group(
        "Id of the group at the other end.", "SourceSecurityGroupId", "remote_group_id"
    )
    group_name: str | None = _source_group("Or its name.", "SourceSecurityGroupName", None)
    owner: str | None = prop(
        "Project of that group.",
        name="SourceSecurityGroupOwnerId",
        unsupported="give the group's id instead",
    )

    def rule(self, direction: str) -> Rule:
        rule = {
            "direction": direction,
            "ethertype": "IPv6" if ":" in (self.CidrIp or "") else "IPv4",
            "protocol": self.IpProtocol and self.IpProtocol.lower(),
            "port_range_min": self.FromPort and int(self.FromPort),
            "port_range_max": self.ToPort and int(self.ToPort),
            "remote_ip_prefix": self.CidrIp,
            "remote_group_id": self.group_id or self.group_name,
        }
        return {key: value for key, value in rule.items() if value not in (None, "", -1, "-1")}

    def validate(self, *path: str | int) -> None:
        for name, port in (("FromPort", self.FromPort), ("ToPort", self.ToPort)):
            if is_known(port) and port and not port.removeprefix("-").isdecimal():
                raise InvalidValue(f"{name} must be a whole number, not {port!r}", *path, name)


class Ec2SecurityGroup(_BaseGroup):
    """A security group, described as in CloudFormation.

    All outgoing traffic is allowed until it lists an egress rule. It is updated like an
    `OS::Neutron::SecurityGroup`.
    """

    rule_lists: ClassVar = {"ingress": "SecurityGroupIngress", "egress": "SecurityGroupEgress"}
    renamed: ClassVar = dict.fromkeys([*rule_lists.values(), "VpcId"])

    class Properties(Schema):
        description: str = prop("What it is for.", name="GroupDescription", field="description")
        ingress: list[Ec2Rule] | None = prop(
            "What to let in.", name="SecurityGroupIngress", default=None, update=True
        )
        egress: list[Ec2Rule] | None = prop(
            "What to let out.", name="SecurityGroupEgress", default=None, update=True
        )
        vpc: str | None = prop(
            "Its network.",
            name="VpcId",
            default=None,
            deprecated="it has no effect, since a group serves on every network",
        )

    def validate(self) -> None:
        for direction, name in self.rule_lists.items():
            for index, rule in enumerate(getattr(self.props, direction) or ()):
                rule.validate(name, index)

    def fields(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        return super().fields(names) | ({"name": self.physical_name} if names is None else {})

    def listed(self, props: Any) -> list[Rule]:
        lists = {"ingress": props.ingress, "egress": props.egress}
        return [rule.rule(way) for way, rules in lists.items() for rule in rules or ()]
