"""Rebuilds a stack's template and environment from its stored definition, for the API to return."""

import contextlib
from typing import Any

from heatlite.api.inputs.definition import without_operators
from heatlite.engine import Scope, group_template
from heatlite.template import document, names
from heatlite.template.definition import Definition, Library
from heatlite.template.faults import InvalidValue, TemplateError
from heatlite.template.limits import Limits
from heatlite.template.secrets import MASK
from heatlite.template.type_map import overlay
from heatlite.template.versions import VERSION_KEYS


def template_of(definition: Definition, limits: Limits) -> dict[str, Any]:
    """Return the parsed root template."""
    return document.parse(definition.files[definition.template], definition.template, limits)


def nested_template(scope: Scope) -> dict[str, Any] | None:
    """Return a nested stack's template, or None if it is one of the operator's."""
    template = scope.bound.template
    if not template.file.startswith(names.OPERATOR):
        return template.source or group_template(scope)
    # The values that the operator's template gives to a group's members may be its own secrets.
    return None if template.source else scope.bound.secrets.mask(group_template(scope))


def with_masks(scope: Scope, template: Any) -> Any:
    """Mask the secrets in a group's template, or in one that a client made from it. Unlike a file,
    it has the values of parameters and attributes written into it."""
    has_values = scope.record.is_generated or scope.record.direct_target is not None
    return scope.bound.secrets.mask(template) if has_values else template


def environment_of(definition: Definition, limits: Limits) -> dict[str, Any]:
    """Return the merged environment, with the values of hidden parameters masked."""
    shown = merged_environment(definition, limits)
    hidden = _hidden_names(Library(definition, limits))
    for section in ("parameters", "parameter_defaults"):
        shown[section] |= dict.fromkeys(shown[section].keys() & hidden, MASK)
    return shown | {"encrypted_param_names": []}


def merged_environment(definition: Definition, limits: Limits) -> dict[str, Any]:
    """Merge the user's environments and parameters into one environment. Nothing is masked."""
    own = without_operators(definition)
    merged = Library(own, limits).environment()
    registry: dict[str, Any] = {"resources": {}}
    for name in own.environments:
        section = document.parse(own.files[name], name, limits).get("resource_registry")
        if isinstance(section, dict):
            registry = overlay(registry, section)
    return {
        "parameters": merged.parameters | own.parameters,
        "parameter_defaults": merged.parameter_defaults,
        "resource_registry": registry,
        "event_sinks": list(merged.event_sinks),
    }


def _hidden_names(library: Library) -> set[str]:
    """Return the parameters that any template hides, since `parameter_defaults` reach them all."""
    hidden: set[str] = set()
    for name, text in library.definition.files.items():
        if ("hidden" in text or "NoEcho" in text) and any(key in text for key in VERSION_KEYS):
            with contextlib.suppress(InvalidValue, TemplateError):
                declared = library.template(name).parameters.values()
                hidden.update(parameter.name for parameter in declared if parameter.hidden)
    return hidden
