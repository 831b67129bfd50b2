"""For `heatlite discover`: decides which security group rules get a resource of their own.

The others are listed in their group's `rules`.
"""

from heatlite.plugin import Inventory
from heatlite.plugin.collections import SecurityGroupRules, SecurityGroups
from heatlite.resources.neutron.rules import Rule, RuleSchema

#: Every project has a group of this name, which Neutron makes.
DEFAULT_GROUP = "default"


def as_properties(rule: Rule, remote_group: str) -> Rule:
    """Return the rule as a template writes it. `remote_group` names the property for that field."""
    plain = SecurityGroupRules.marker.strip(rule)
    values = {
        name: plain[name]
        for name, one in RuleSchema.declared().items()
        if plain.get(name) not in (None, "", one.default)
    }
    return values | {remote_group: rule["remote_group_id"]} if rule["remote_group_id"] else values


def is_expressible(rule: Rule) -> bool:
    """Whether a template can write the rule. One for an address group would be open to everyone."""
    return not rule.get("remote_address_group_id")


def allows_all_out(rule: Rule) -> bool:
    """Whether it is one of the two rules that Neutron gives every group."""
    return rule["direction"] == "egress" and as_properties(rule, "remote").keys() <= {
        "direction",
        "ethertype",
    }


def separate_rules(inventory: Inventory) -> dict[str, Rule]:
    """Return, by id, the rules that get a resource of their own.

    They are those added to the default group, those with a stack's marker, and those that would
    make groups depend on each other in a cycle.
    """
    return inventory.cloud.remembered("separate rules", lambda: _separate_rules(inventory))


def _separate_rules(inventory: Inventory) -> dict[str, Rule]:
    groups = sorted(
        inventory.own(SecurityGroups).values(), key=lambda one: (one["name"], one["id"])
    )
    needs: dict[str, set[str]] = {}
    separate = {}
    for group in groups:
        own_id = group["id"]
        for rule in filter(is_expressible, group["security_group_rules"]):
            remote = rule["remote_group_id"]
            if group["name"] == DEFAULT_GROUP:
                is_separate = not (allows_all_out(rule) or _allows_members_in(rule))
            else:
                is_cycle = remote != own_id and own_id in _reached(needs, remote)
                is_separate = is_cycle or SecurityGroupRules.marker.read(rule) is not None
            if is_separate:
                separate[rule["id"]] = rule
            elif remote:
                needs.setdefault(own_id, set()).add(remote)
    return separate


def _allows_members_in(rule: Rule) -> bool:
    """Whether it is one of the two further rules that Neutron gives a default group."""
    is_own = rule["remote_group_id"] == rule["security_group_id"]
    return is_own and as_properties(rule, "remote").keys() <= {"remote", "ethertype"}


def _reached(needs: dict[str, set[str]], start: str) -> set[str]:
    reached = {start}
    while more := {needed for one in reached for needed in needs.get(one, ())} - reached:
        reached |= more
    return reached
