"""Validates a definition for POST /validate, and describes its parameters as Heat does."""

from collections.abc import Callable, Iterator
from typing import Any

from heatlite.api.responses.constraints import as_cfn
from heatlite.api.responses.documents import merged_environment
from heatlite.engine import Scope, validate_offline
from heatlite.errors import Refused
from heatlite.plugin.registry import Registry
from heatlite.plugin.stack import StackResource
from heatlite.template import names
from heatlite.template.definition import Definition
from heatlite.template.faults import Fault, TemplateError
from heatlite.template.limits import Limits
from heatlite.template.parameters import Parameter
from heatlite.template.secrets import MASK
from heatlite.template.values import is_known

#: Heat's number for a type whose service the cloud lacks: the one error that can be ignored.
SERVICE_MISSING = 99001


class ResourceTypeUnavailable(Refused):
    """The cloud lacks the service of a resource."""


def validate(
    definition: Definition,
    registry: Registry,
    limits: Limits,
    has_service: Callable[[str], bool],
    show_nested: bool = False,
) -> dict[str, Any]:
    """Return the response for a valid definition, or raise `Refused`.

    The values shown come from the request itself, so they are not masked.
    """
    checked = validate_offline(definition, registry, limits)
    root = checked.root
    if errors := [fault for fault in checked.faults() if _is_error(fault, root)]:
        raise TemplateError(*errors)
    _check_services(root, has_service)
    environment = merged_environment(definition, limits)
    for resource in root.bound.resources.values():
        if names.is_template_name(resource.type):
            environment["resource_registry"].setdefault(resource.type, resource.type)
    described = _describe(root, environment["parameters"], show_nested)
    return described | {"Environment": environment}


def secrets_in(definition: Definition, registry: Registry, limits: Limits) -> set[str]:
    """Return the values that reach a hidden parameter of the template or of a nested one."""
    return validate_offline(definition, registry, limits).context.secrets.all


def _is_error(fault: Fault, root: Scope) -> bool:
    """Whether a fault fails the validation.

    Heat does not report here that a nested template passes its own child an undeclared parameter,
    nor that the template of a group's members was not sent. Clients rely on that. A create still
    reports both.
    """
    if fault.facts.get("kind") == "missing file" and "in_group" in fault.facts:
        return False
    if fault.facts.get("origin") == "given" and fault.location is not None:
        return fault.location.file == root.bound.template.file
    return not fault.warning


def _check_services(scope: Scope, has_service: Callable[[str], bool]) -> None:
    for name, node in scope.nodes.items():
        service = node.resource.service
        if service and name not in scope.bound.uncertain and not has_service(service):
            raise ResourceTypeUnavailable(
                f"HEAT-E{SERVICE_MISSING} {node.path}: the type {scope.bound.resources[name].type} "
                f"needs the {service} service, which the cloud lacks"
            )
    for name, child in _children(scope):
        if name not in scope.bound.uncertain:
            _check_services(child, has_service)


def _children(scope: Scope) -> Iterator[tuple[str, Scope]]:
    """Yield a stack's nested stacks. Of a group's members, only the first of each type."""
    is_group, seen = scope.bound.template.source is None, set()
    for name, node in scope.nodes.items():
        kind = scope.bound.resources[name].type
        is_repeat = is_group and kind in seen
        if not is_repeat and isinstance(node.resource, StackResource) and node.child_scope:
            seen.add(kind)
            yield name, node.child_scope


def _describe(scope: Scope, values: dict[str, Any], show_nested: bool) -> dict[str, Any]:
    template = scope.bound.template
    described: dict[str, Any] = {
        "Description": template.description or "No description",
        "Parameters": {
            name: _parameter(scope, parameter, values.get(name))
            for name, parameter in template.parameters.items()
        },
    }
    if groups := (template.source or {}).get("parameter_groups"):
        described["ParameterGroups"] = groups
    for name, child in _children(scope) if show_nested else ():
        bound = child.bound
        passed = {
            key: bound.secrets.mask(value)
            for key, value in bound.parameters.items()
            if is_known(value) and bound.origins.get(key) == "the parent stack"
        }
        inner = {"Type": template.resources[name].type} | _describe(child, passed, True)
        described.setdefault("NestedParameters", {})[name] = inner
    return described


def _parameter(scope: Scope, parameter: Parameter, value: Any) -> dict[str, Any]:
    template = scope.bound.template
    default = scope.bound.environment.parameter_defaults.get(parameter.name)
    source = scope.bound.environment.locations.get(("parameter_defaults", parameter.name))
    if default is None or source is None:
        default, source = (
            parameter.source.get(template.version.spell("default")),
            parameter.location,
        )
    if default is not None and parameter.hidden and source.file.startswith(names.OPERATOR):
        default = MASK
    explanations = [one.description for one in parameter.restrictions if one.description]
    described = {
        "Type": parameter.type.title().replace("_", ""),
        "Description": parameter.description or "",
        "NoEcho": str(parameter.hidden).lower(),
        "Label": parameter.label or parameter.name,
        "Default": default,
        "Value": value,
        "Tags": list(parameter.tags) or None,
        "ConstraintDescription": " ".join(dict.fromkeys(explanations)) or None,
    }
    for restriction in parameter.restrictions:
        described |= as_cfn(restriction.rule)
    return {key: entry for key, entry in described.items() if entry is not None}
