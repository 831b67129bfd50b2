"""Turns one resource's definition in a template into checked values: its type, properties and policies.

The planner calls `resolve` with the values that are known so far, and the executor calls it again
just before it builds the resource. `scope` is the stack that the resource is in. Errors are added
to `diagnostics` and not raised, so that users get them all at once.
"""

from typing import Any

from heatlite.engine.evaluate.desired import DesiredResource
from heatlite.engine.evaluate.diagnostics import Diagnostics
from heatlite.engine.evaluate.other_stacks import OtherStack, read_stack, unknown_stack
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.errors import nearest
from heatlite.plugin.registry import EXTERNAL, TEMPLATE
from heatlite.plugin.resource import Impact, Resource
from heatlite.plugin.stack import StackResource
from heatlite.scheduler.sharing import maybe_yield
from heatlite.template.faults import InvalidValue
from heatlite.template.heat_names import HEAT_TYPES, RETIRED_TYPES
from heatlite.template.model import DELETION_POLICIES
from heatlite.template.properties import CheckedProperties
from heatlite.template.review import as_warnings
from heatlite.template.values import NotKnownYet, Unknown

_NOTHING = "OS::Heat::None"


def plugin_of(scope: Scope, name: str) -> tuple[str, str, type[Resource]]:
    """Return what the resource's type maps to, its plugin's name, and its plugin's class.

    Raises `InvalidValue` for an unknown type.
    """
    # Let other green threads run. Every pass over a stack's resources calls this function.
    maybe_yield()
    definition = scope.bound.template.resources[name]
    environment, registry = scope.bound.environment, scope.context.registry
    found = environment.implementation(definition.type, name, definition.location)
    plugin = TEMPLATE if found.is_template else found.name
    if kind := scope.context.plugins.get(plugin):
        return found.name, plugin, kind
    if not found.is_template and plugin not in registry.types:
        if plugin in RETIRED_TYPES:
            return found.name, _NOTHING, registry.plugin(_NOTHING)
        known = {*registry.types.names(), *environment.type_map.types, *HEAT_TYPES - RETIRED_TYPES}
        hint = nearest(plugin, known - {definition.type})
        raise InvalidValue(f"unknown resource type {plugin!r}{hint}")
    kind = scope.context.plugins[plugin] = registry.plugin(plugin)
    return found.name, plugin, kind


def resolve(scope: Scope, name: str, diagnostics: Diagnostics) -> DesiredResource | None:
    """Evaluate and check one resource's definition, adding its faults to `diagnostics`.

    Return None if its type is unknown. Other faults leave unknown values.
    """
    definition = scope.bound.resources[name]
    try:
        implementation, plugin, kind = plugin_of(scope, name)
    except InvalidValue as error:
        if definition.type:
            diagnostics.add(definition.locate("type"), error)
        _, faults = scope.bound.evaluate([definition.properties, definition.metadata], scope)
        diagnostics.faults += faults
        return None

    if plugin == _NOTHING != implementation:
        cause = f"Heat has retired the type {implementation!r}, so {name!r} builds nothing"
        diagnostics.add(definition.locate("type"), cause, warning=True)
    values_unused = kind.Properties.values_unused

    def resolved(expression: Any) -> Any:
        value, faults = scope.bound.evaluate(expression, scope)
        diagnostics.faults += as_warnings(faults) if values_unused else faults
        return None if values_unused and faults else value

    def checked(section: str, schema: Any) -> CheckedProperties:
        """Resolve a section of the definition, such as "properties", and check it against `schema`."""
        known, written = len(diagnostics.faults), getattr(definition, section)
        result = CheckedProperties(
            schema, resolved(written), lambda *path: definition.locate(section, *path)
        )
        for index, fault in enumerate(diagnostics.faults[known:], known):
            # The last property to begin before the fault holds it.
            keys = written if isinstance(written, dict) else ()
            if begun := [key for key in keys if definition.locate(section, key) <= fault.location]:
                path = f"resources.{name}.{section}.{begun[-1]}"
                diagnostics.faults[index] = fault.knowing(path=path)
        scope.context.secrets.add(result.secrets)
        return result

    external_id = resolved(definition.external_id)
    properties = checked("properties", kind.Properties)
    if external_id is None:
        diagnostics.faults += as_warnings(properties.faults) if values_unused else properties.faults
        diagnostics.add_checks(scope, properties.checks)
    elif issubclass(kind, StackResource) and not kind.External:
        cause = "of the nested stacks and groups, only an OS::Heat::Stack can have an external_id"
        diagnostics.add(definition.locate("external_id"), cause)
    update_policy = {}
    if definition.update_policy is not None or kind.UpdatePolicy.declared():
        policy = checked("update_policy", kind.UpdatePolicy)
        update_policy = policy.values
        diagnostics.faults += [] if values_unused else policy.faults
    takeovers = scope.context.takeovers
    takeover = takeovers.get(scope.address.child(name)) if takeovers else None
    values = kind.Properties(properties.values if external_id is None else {})
    if (concealment := scope.context.concealment) and not issubclass(kind, StackResource):
        unknown, given = concealment.unknown_properties(scope.stored.get(name, ())), values.given()
        values = kind.Properties({key: unknown.get(key, value) for key, value in given.items()})
    has_secrets = not scope.bound.secrets.is_empty
    marks = scope.bound.marks(definition.properties, values.as_dict()) if has_secrets else {}
    if external_id is not None and issubclass(kind, StackResource) and kind.External:
        other = _other_stack(scope, name, external_id, diagnostics)
        plugin, kind, external_id = plugin + EXTERNAL, kind.External, other.id
        values, marks, takeover = kind.Properties(other.properties), other.marks, None
    is_nested = issubclass(kind, StackResource)
    return DesiredResource(
        type=definition.type,
        implementation=implementation,
        plugin=plugin,
        kind=kind,
        properties=values,
        metadata=resolved(definition.metadata),
        update_policy=update_policy,
        deletion_policy=_deletion_policy(
            scope, name, kind, resolved(definition.deletion_policy), diagnostics
        ),
        external_id=external_id,
        restricted=scope.bound.environment.restricted_actions(name),
        takeover_id=takeover.physical_id if takeover and not is_nested else None,
        # All regions share one Keystone.
        region=None if kind.service == "identity" else scope.region,
        marks=marks,
    )


def _other_stack(scope: Scope, name: str, given: Any, diagnostics: Diagnostics) -> OtherStack:
    try:
        return read_stack(scope.context, given)
    except InvalidValue as error:
        diagnostics.add(scope.bound.resources[name].locate("external_id"), error)
        return unknown_stack(given)


def check_switched_off(scope: Scope, name: str, diagnostics: Diagnostics) -> None:
    """Warn of a misspelt type or property name in a resource whose condition is false.

    Its values are not checked, since they need not be valid while it is switched off.
    """
    definition = scope.bound.template.resources[name]
    try:
        schema = plugin_of(scope, name)[2].Properties
    except InvalidValue as error:
        if definition.type:
            diagnostics.add(definition.locate("type"), error, warning=True)
        return
    if isinstance(definition.properties, dict) and not schema.open:
        for key in definition.properties.keys() - schema.declared():
            cause = f"unknown property {key!r}{nearest(key, schema.declared())}"
            diagnostics.add(definition.locate("properties", key), cause, warning=True)


def validate(node: Node, diagnostics: Diagnostics) -> None:
    """Run the plugin's own checks, as far as the values are known."""
    try:
        if node.desired and node.desired.external_id is None:
            with diagnostics.collecting(), node.scope.blaming(node.name):
                node.resource.validate()
    except NotKnownYet:
        pass
    except InvalidValue as error:
        diagnostics.add(node.definition.locate("properties", *error.path), error)


def _deletion_policy(
    scope: Scope, name: str, kind: type[Resource], given: Any, diagnostics: Diagnostics
) -> str:
    if given is None or isinstance(given, Unknown):
        return "Delete"
    policy = str(given).capitalize()
    takes_any = kind.handles("backup") or kind.Properties.values_unused
    allowed = DELETION_POLICIES if takes_any else DELETION_POLICIES[:2]
    if policy not in allowed:
        cause = f"the deletion policy of {name!r} must be one of {', '.join(allowed)}"
        at = scope.bound.resources[name].locate("deletion_policy")
        diagnostics.add(at, f"{cause}, not {given!r}")
    return policy


def guests_of(waiter: Node) -> list[str]:
    """The names of the servers and nested stacks that are passed the handle of a wait condition."""
    scope, found = waiter.scope, []
    queue = [handle.name for handle in waiter.needed()]
    for passed_on in queue:
        for name in scope.referrers.get(passed_on, ()):
            kind = plugin_of(scope, name)[2]
            if runs_scripts(kind) or issubclass(kind, StackResource):
                found.append(name)
            elif name not in queue and not kind.handles("wait_again"):
                queue.append(name)
    return sorted(set(found))


def runs_scripts(kind: type[Resource]) -> bool:
    """Whether the type is a server or a deployment, unlike a launch configuration."""
    return kind.service == "compute" and (kind.loss is Impact.ERASES or kind.handles("signal"))
