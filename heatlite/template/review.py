"""Checks the parts of a template that evaluating its resources does not reach.

These are outputs, and unused `if` branches, conditions and resources. A fault there is an error
only if Heat would refuse it too, and otherwise a warning.

It works on a `BoundTemplate`: a template with its parameters' values and its conditions decided. A
resource is "uncertain" if its condition is not known yet. A `Use` is a function call with the
branches of `if` around it, and is "reached" if they are all taken. A call's `flaw` is a mistake in
how it is written. Heat overlooks a `mild` one in a resource that is not built.
"""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

from heatlite.errors import nearest
from heatlite.scheduler.sharing import yielding
from heatlite.template.binding import MOST_UNDECLARED, BoundTemplate
from heatlite.template.definition import Library
from heatlite.template.evaluation import Resolver, Unbuilt
from heatlite.template.expressions import ATTRIBUTE, IF, REFERENCE, Call, Use
from heatlite.template.faults import Fault, InvalidValue, NoSuchAttribute, TemplateError
from heatlite.template.functions.references import missing
from heatlite.template.model import Output, ResourceDefinition, Template
from heatlite.template.versions import has_version_key


def as_warnings(faults: Iterable[Fault]) -> list[Fault]:
    return [dataclasses.replace(fault, warning=True) for fault in faults]


def review(bound: BoundTemplate, resolver: Resolver) -> Iterator[Fault]:
    """Yield the faults that resolving the stack's resources would not find.

    `resolver` should know the names of attributes, and need not know their values.
    """
    for name, condition in bound.template.conditions.items():
        yield from as_warnings(bound.conditions.named(name, condition.location)[1])
    for resource in bound.template.resources.values():
        yield from _resource(bound, resource, resolver)
    for output in bound.outputs.values():
        yield from _output(bound, output, resolver)


def undeclared_defaults(library: Library, used: Iterable[Template]) -> Iterator[Fault]:
    """Warn of the keys of `parameter_defaults` that no template declares, be it `used` or not."""
    environment = library.environment()
    if not environment.parameter_defaults:
        return
    declared = {name for template in used for name in template.parameters}
    for name, text in library.definition.files.items():
        left = environment.parameter_defaults.keys() - declared
        if has_version_key(text) and any(key in text for key in yielding(left)):
            with contextlib.suppress(InvalidValue, TemplateError):
                declared.update(library.template(name).parameters)
    unknown = [key for key in environment.parameter_defaults if key not in declared]
    for key in yielding(unknown[:MOST_UNDECLARED]):
        cause = f"no template has a parameter {key!r}{nearest(key, declared)}"
        yield Fault(environment.locations["parameter_defaults", key], cause, warning=True)


def unreadable_entries(library: Library) -> Iterator[Fault]:
    """Warn of the registry's templates that are not there. Using one is an error at that use."""
    for target in library.environment().type_map.templates():
        try:
            library.find(target.name, target.location.file)
        except InvalidValue as error:
            yield Fault(target.location, str(error), warning=True)


def _resource(
    bound: BoundTemplate, resource: ResourceDefinition, resolver: Resolver
) -> Iterator[Fault]:
    built = resource.name in bound.resources
    certain = built and resource.name not in bound.uncertain
    for fault in resource.faults_if_built:
        yield dataclasses.replace(fault, warning=not certain)
    for use in resource.uses:
        call, reached = use.call, bound.conditions.reaches(use)
        if call.flaw is not None:
            # Resolving the resource makes a mild flaw an error, if it comes to that.
            yield call.fault(call.flaw, warning=call.mild or not reached)
        elif call.name in IF:
            faults = bound.conditions.truth(call.subject, call.location)[1]
            yield from faults if reached else as_warnings(faults)
        elif not built or reached is False:
            yield from _unused(bound, call, resolver)
        elif certain and reached and call.name in (*ATTRIBUTE, "get_resource"):
            # Even properties that are never resolved must lead to a resource.
            cause = bound.absence(call.subject) if isinstance(call.subject, str) else None
            if cause is not None:
                yield call.fault(cause)


def _output(bound: BoundTemplate, output: Output, resolver: Resolver) -> Iterator[Fault]:
    shown, faults = bound.conditions.truth(output.condition, output.location)
    yield from faults
    for use in output.uses:
        reached = bound.conditions.reaches(use)
        if shown and reached:
            yield from _refused_in_output(bound, use, resolver)
        elif shown is False or reached is False:
            yield from _unused(bound, use.call, resolver)
    if shown is not False:
        yield from as_warnings(bound.evaluate(output.value, resolver)[1])


def _refused_in_output(bound: BoundTemplate, use: Use, resolver: Resolver) -> Iterator[Fault]:
    call = use.call
    if call.flaw is not None:
        yield call.fault(call.flaw)
    elif call.name in IF:
        yield from bound.conditions.truth(call.subject, call.location)[1]
    elif call.name in ATTRIBUTE:
        name, faults = bound.evaluate(call.subject, Unbuilt())
        yield from faults
        if not isinstance(name, str):
            return
        if cause := bound.absence(name):
            yield call.fault(cause)
        elif not _is_template(bound, name):
            yield from _attribute(bound, call, name, resolver)


def _is_template(bound: BoundTemplate, name: str) -> bool:
    """Whether a resource's type is a template, whose outputs Heat checks only when they are read."""
    resource = bound.resources[name]
    try:
        return bound.environment.implementation(resource.type, name, resource.location).is_template
    except InvalidValue:
        return False


def _attribute(bound: BoundTemplate, call: Call, name: str, resolver: Resolver) -> Iterator[Fault]:
    path = bound.before_building(call.arguments[1:])
    try:
        if path and isinstance(path[0], str):
            resolver.attribute(name, path)
    except NoSuchAttribute as error:
        yield call.fault(error, warning=name in bound.uncertain)
    except InvalidValue as error:
        yield call.fault(error, warning=True)
    except TemplateError as error:
        yield from as_warnings(error.faults)


def _unused(bound: BoundTemplate, call: Call, resolver: Resolver) -> list[Fault]:
    """Check a call that is never resolved, for its form and its names only.

    Its values may well be invalid in a branch that they themselves rule out.
    """
    name: Any = call.subject
    template = bound.template
    if call.flaw is not None:
        return [call.fault(call.flaw, warning=True)]
    if not isinstance(name, str):
        return []
    if call.name in IF:
        return as_warnings(bound.conditions.truth(name, call.location)[1])
    if call.name == "get_param" and name not in template.parameter_names:
        return [call.fault(missing("parameter", name, template.parameter_names), warning=True)]
    if call.name == "get_file" or (call.name == "Ref" and name not in template.resources):
        return as_warnings(bound.evaluate(call, resolver)[1])
    if call.name in REFERENCE and name not in template.resources:
        return [call.fault(missing("resource", name, template.resources), warning=True)]
    if call.name in ATTRIBUTE and name in bound.resources:
        return as_warnings(_attribute(bound, call, name, resolver))
    return []
