"""Checks a template that the resource registry maps one resource to against its facade.

The facade is the template that the resource's type stands for elsewhere. Both must have the same
required parameters, and the facade's outputs.
"""

from collections.abc import Iterator

from heatlite.template.binding import BoundTemplate
from heatlite.template.faults import Fault, InvalidValue
from heatlite.template.model import Template

_CAUSES = {
    "facade parameter missing": "it lacks the required parameter {name!r}",
    "facade parameter added": "it also requires the parameter {name!r}",
    "facade parameter type": "its parameter {name!r} is of another type",
    "facade output missing": "it lacks the output {name!r}",
}


def facade_faults(bound: BoundTemplate, resource: str, provider: Template) -> list[Fault]:
    """Compare the template that the registry gives this one resource with that of its type."""
    definition, library = bound.resources[resource], bound.library
    try:
        general = bound.environment.implementation(definition.type, "", definition.location)
        if not general.is_template:
            return []
        facade = library.template(library.find(general.name, general.referrer))
    except InvalidValue:
        # The resource does not need that file.
        return []
    mismatch = f"{provider.file} does not fit {facade.file}, which {definition.type} stands for"
    return [
        Fault(definition.locate("type"), f"{mismatch}: {_CAUSES[kind].format(name=name)}").knowing(
            kind=kind, name=name, type=definition.type
        )
        for kind, name in (_differences(bound, facade, provider) if facade is not provider else ())
    ]


def _differences(
    bound: BoundTemplate, facade: Template, provider: Template
) -> Iterator[tuple[str, str]]:
    """Yield the kind of each difference, and the name of its parameter or output."""
    defaults = bound.environment.parameter_defaults
    for kind, one, other in (("missing", facade, provider), ("added", provider, facade)):
        for name, parameter in one.parameters.items():
            if not (name in other.parameters or parameter.has_default or name in defaults):
                yield f"facade parameter {kind}", name
    for name, parameter in facade.parameters.items():
        if provider.parameters.get(name, parameter).type != parameter.type:
            yield "facade parameter type", name
    for name in facade.outputs:
        if name not in provider.outputs:
            yield "facade output missing", name
