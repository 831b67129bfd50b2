"""Who is calling, and what they may do: oslo.policy, with Heat's names and default roles."""

import functools
from dataclasses import dataclass
from typing import Any

from keystoneauth1 import access
from oslo_config import cfg
from oslo_policy import opts, policy

from heatlite.api.errors import forbidden
from heatlite.plugin.registry import Registry
from heatlite.plugin.resource import Resource

_OWN = "project_id:%(project_id)s"
_READER = f"role:reader and {_OWN}"
#: Each default check, and the names of the rules that have it, separated by spaces.
_DEFAULTS = {
    "(role:admin and is_admin_project:True)": "context_is_admin",
    "role:admin": "project_admin",
    "not role:heat_stack_user": "deny_stack_user",
    "!": "deny_everybody",
    "": "allow_everybody",
    "rule:deny_everybody": "stacks:global_index software_configs:global_index",
    "rule:stacks:update_patch": "stacks:update_no_change",
    # A signal's data is shown again with secrets masked, which would confirm a reader's guess.
    "role:member or not role:reader": "resource:signal_with_data",
    f"role:admin and {_OWN}": "service:index",
    f"({_READER}) or (role:heat_stack_user and {_OWN})": """
        stacks:lookup resource:metadata resource:signal software_deployments:metadata
        cloudformation:DescribeStackResource""",
    _READER: """
        actions:check build_info:build_info events:index events:show resource:index resource:show
        software_configs:index software_configs:show software_deployments:index
        software_deployments:show stacks:detail stacks:index stacks:list_resource_types
        stacks:list_template_versions stacks:list_template_functions stacks:preview
        stacks:resource_schema stacks:show stacks:template stacks:environment stacks:files
        stacks:show_snapshot stacks:list_snapshots stacks:list_outputs stacks:show_output""",
    f"role:member and {_OWN}": """
        actions:suspend actions:resume actions:cancel_update actions:cancel_without_rollback
        resource:mark_unhealthy software_configs:create software_configs:delete
        software_deployments:create software_deployments:update software_deployments:delete
        stacks:abandon stacks:create stacks:delete stacks:export stacks:generate_template
        stacks:update stacks:update_patch stacks:preview_update stacks:preview_update_patch
        stacks:validate_template stacks:snapshot stacks:delete_snapshot stacks:restore_snapshot""",
}
#: By service, the resource types that only administrators may use, separated by spaces.
_ADMIN_TYPES = {
    "Blazar": "Host",
    "Cinder": "EncryptedVolumeType QoSAssociation QoSSpecs Quota VolumeType",
    "Keystone": "*",
    "Manila": "ShareType",
    "Neutron": """ProviderNet QoSBandwidthLimitRule QoSDscpMarkingRule QoSMinimumBandwidthRule
        QoSMinimumPacketRateRule QoSPolicy Quota Segment""",
    "Nova": "Flavor HostAggregate Quota",
    "Octavia": "AvailabilityZone AvailabilityZoneProfile Flavor FlavorProfile Quota",
}
#: Each route for `--remote` has a rule `heatlite:ROUTE`. This maps each default check to the routes
#: that have it, separated by spaces.
_REMOTE = {
    "rule:stacks:index": "summaries describe",
    "rule:stacks:show": "show drift is_held_by_heat follow interrupt",
    "rule:resource:index": "resources",
    "rule:resource:show": "resource",
    "rule:events:index": "events timeline history",
    "rule:stacks:template": "definition",
    "rule:events:index and rule:stacks:template": "revision",
    "rule:stacks:list_snapshots": "snapshots",
    "rule:stacks:preview": "plan",
    "rule:stacks:preview_update": "save_plan",
    # The route goes on to enforce the one that applies.
    "rule:stacks:create or rule:stacks:update": "apply apply_saved",
    "rule:stacks:create": "adopt import_from_heat discover",
    "rule:stacks:update": "restart protect unprotect",
    "rule:stacks:delete": "delete",
    "rule:stacks:abandon": "abandon retire_in_heat",
    "rule:stacks:snapshot": "snapshot",
    "rule:stacks:restore_snapshot": "restore",
    "rule:stacks:delete_snapshot": "delete_snapshot",
    "rule:actions:suspend": "suspend",
    "rule:actions:resume": "resume",
    "rule:actions:check": "check",
    "rule:actions:cancel_update and rule:actions:cancel_without_rollback": "cancel",
    "rule:resource:mark_unhealthy": "mark_unhealthy",
    # A guest signals through Heat's route, which checks that the resource is its own.
    "rule:resource:signal and not role:heat_stack_user": "signal clear_hook",
}


def list_rules() -> list[policy.RuleDefault]:
    """Return the default rules, for the enforcer and for oslo.policy's tools."""
    rules = {name: check for check, names in _DEFAULTS.items() for name in names.split()}
    for service, types in _ADMIN_TYPES.items():
        rules |= {f"resource_types:OS::{service}::{n}": "rule:project_admin" for n in types.split()}
    for check, routes in _REMOTE.items():
        rules |= {f"heatlite:{route}": check for route in routes.split()}
    return [policy.RuleDefault(name, rules[name]) for name in sorted(rules)]


@dataclass(frozen=True)
class Caller:
    """The holder of a valid token. `details` is Keystone's description of the token."""

    token: str
    details: dict[str, Any]

    @functools.cached_property
    def access(self) -> Any:
        return access.create(body=self.details, auth_token=self.token)

    @property
    def project_id(self) -> str:
        return self.access.project_id or ""

    @functools.cached_property
    def credentials(self) -> dict[str, Any]:
        names = "user_id user_domain_id project_id project_domain_id domain_id is_admin_project"
        return {
            "roles": self.access.role_names,
            **{n: getattr(self.access, n) for n in names.split()},
        }


class Policy:
    """Checks callers against the default rules and the operator's policy file."""

    def __init__(self, options: cfg.ConfigOpts) -> None:
        opts.set_defaults(options, policy_file="policy.yaml")
        self._enforcer = policy.Enforcer(options)
        self._enforcer.register_defaults(list_rules())
        self._enforcer.load_rules()

    def allows(self, caller: Caller, rule: str) -> bool:
        target = {"project_id": caller.project_id}
        return bool(self._enforcer.enforce(rule, target, dict(caller.credentials)))

    def enforce(self, caller: Caller, rule: str) -> None:
        if not self.allows(caller, rule):
            raise forbidden(rule)

    def allows_type(self, caller: Caller, name: str) -> bool:
        """Whether the caller may use a resource type. A type that no rule names is open to all."""
        rules = f"resource_types:{name}", f"resource_types:{name.rpartition('::')[0]}::*"
        rule = next((rule for rule in rules if rule in self._enforcer.rules), None)
        return rule is None or self.allows(caller, rule)


class CallersRegistry(Registry):
    """A registry of resource types that refuses those that the policy denies to one caller."""

    def __init__(self, registry: Registry, rules: Policy, caller: Caller) -> None:
        vars(self).update(vars(registry))
        self._allows = functools.cache(functools.partial(rules.allows_type, caller))

    def plugin(self, name: str) -> type[Resource]:
        if not self._allows(name):
            raise forbidden(f"resource_types:{name}")
        return super().plugin(name)
