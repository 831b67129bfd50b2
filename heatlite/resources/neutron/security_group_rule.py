"""The resource type OS::Neutron::SecurityGroupRule, one rule of a group that is defined elsewhere."""

from collections.abc import Iterable
from typing import Any

from heatlite.plugin import CloudError, Found, InvalidValue, Inventory, Marker, NotFound, Ref, prop
from heatlite.plugin.collections import SecurityGroupRules, SecurityGroups
from heatlite.resources.neutron.base import NeutronResource
from heatlite.resources.neutron.delete_before_replace import DeleteBeforeReplace
from heatlite.resources.neutron.rule_discovery import as_properties, separate_rules
from heatlite.resources.neutron.rules import ANY, RuleSchema, identity, rule_claim
from heatlite.scheduler import Task


class SecurityGroupRule(NeutronResource, DeleteBeforeReplace):
    """One rule of a security group that is defined elsewhere.

    The create fails if the group has the same rule already. Neutron deletes a group's rules with
    it, so a retained rule keeps its group in the cloud. It also keeps heatlite's marker, since a
    rule cannot be changed.
    """

    collection = SecurityGroupRules
    discoverable = True

    class Properties(RuleSchema):
        security_group: str = prop("The group.", field="security_group_id", refers=SecurityGroups)
        protocol: str | None = prop("Name or number of an IP protocol, or any.", default="tcp")
        remote_group: str | None = prop(
            "Group at the other end.", default=None, field="remote_group_id", refers=SecurityGroups
        )

    def validate(self) -> None:
        self.props.validate()
        if self.props.remote_ip_prefix and self.props.remote_group:
            cause = "remote_group and remote_ip_prefix cannot both be given"
            raise InvalidValue(cause, "remote_group")

    def field_value(self, name: str, value: Any) -> Any:
        return None if (name, value) == ("protocol", ANY) else super().field_value(name, value)

    @classmethod
    def discover(cls, inventory: Inventory) -> Iterable[Found]:
        for rule in separate_rules(inventory).values():
            group = rule["security_group_id"]
            values = {
                "security_group": group,
                "protocol": ANY,
                **as_properties(rule, "remote_group"),
            }
            words = (rule["protocol"], rule["port_range_min"], "rule")
            yield Found(
                Ref(SecurityGroupRules, rule["id"]),
                properties=values,
                goes_with=[Ref(SecurityGroups, group)],
                noun=" ".join(str(word) for word in words if word),
                marker=SecurityGroupRules.marker.read(rule),
                keeps_marker=True,
            )

    def handle_create(self) -> Task:
        """Create the rule, and fail if the group has it already.

        A description cannot be changed, so a rule with the user's has no marker. It is then found
        by its fields, which is safe only if no such rule was there before.
        """
        if not self.recall("vacant"):
            if other := self.find_unmarked():
                raise CloudError(f"the group has such a rule already: {other}")
            self.remember("vacant", True)

        def create(marker: Marker) -> str:
            description = self.props.description or marker.text
            return self.objects.create({**self.fields(), "description": description})["id"]

        yield from self.change(lambda: self.once(create))

    def find_marked(self, marker: Marker, key: str) -> str | None:
        if not self.props.description:
            return super().find_marked(marker, key)
        found = self.find_unmarked(description=self.props.description)
        is_own = found and self.may_have_made(marker, self.objects.show(found).get("created_at"))
        return found if is_own else None

    def marked_objects(self) -> None:
        """Return None: even a retained rule keeps its marker, so a marker does not show a leak."""

    def handle_retain(self) -> Task:
        """Leave the marker, since Neutron cannot change a rule."""
        yield from ()

    handle_mark = handle_retain

    def claims(self) -> Iterable[str]:
        """Tell the engine that the group can have this rule only once."""
        rule = self.props.rule() | {"remote_group_id": self.props.remote_group}
        return [rule_claim(self.props.security_group, rule)]

    def find_unmarked(self, **filters: str) -> str | None:
        """Return the id of the group's rule that Neutron would call a duplicate of this one, or None."""
        try:
            wanted = self.fields()
        except NotFound:
            # One of the two groups is gone, and Neutron deletes a rule with either.
            return None
        rules = self.objects.matching(security_group_id=wanted["security_group_id"], **filters)
        return next((rule["id"] for rule in rules if identity(rule) == identity(wanted)), None)
