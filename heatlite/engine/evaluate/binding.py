"""Prepares a root or nested stack for evaluation.

It finds the stack's template, environment and parameter values, and attaches ("binds") them to the
stack's `Scope`, the object that stands for one stack in memory. A nested stack's `owner` is the
resource of the parent stack that it implements.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from heatlite.cloud.errors import CloudError
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.plugin.host import ChildDefinition
from heatlite.plugin.stack import TemplateStack
from heatlite.scheduler.sharing import yielding
from heatlite.template import document, names
from heatlite.template.binding import BoundTemplate, StackFacts
from heatlite.template.definition import Library
from heatlite.template.environment import Environment
from heatlite.template.faults import Fault, InvalidValue, Location, TemplateError
from heatlite.template.model import ResourceDefinition, Template
from heatlite.template.values import Unknown


def bind_root(scope: Scope) -> Scope:
    """Bind the root stack's scope to the definition that is being applied. Raises `TemplateError`."""
    library = scope.context.library
    template = library.template(library.definition.template)
    environment = library.environment(scope.context.registry.types)
    if not scope.context.tree.root.ranks_environments:
        environment = environment.unranked()
    return _bind(scope, library, template, environment, library.definition.parameters)


def bind_child(owner: Node, definition: ChildDefinition, as_built: bool = False) -> Scope:
    """Return the bound scope of a resource's nested stack. Raises `TemplateError`.

    With `as_built`, a nested stack that a client updated directly is bound to the definition of
    that update, and not to the one that its parent gives it.
    """
    scope, context = owner.open_child(), owner.context
    name, parent, library = owner.name, owner.scope.bound, owner.scope.bound.library
    holder, depth = parent.resources[name], len(scope.address)
    context.limits.enforce(
        "max_nested_stack_depth", depth, "the depth of nested stacks", holder.location
    )

    def locate(*path: str) -> Location:
        return holder.locate("properties", *definition.source, *path)

    if definition.region and not context.offline:
        _enter_region(scope, definition.region, holder)
    environment = parent.environment.for_child(name, holder.type)
    if as_built and scope.record.direct_target is not None:
        return _bind_direct(scope, library.extended(scope.record.direct_target), environment)
    if definition.keeps_edits and (edit := scope.record.last_edit):
        # The parent's files come first, or its updates could never change them again.
        added = {n: text for n, text in edit["files"].items() if n not in library.definition.files}
        library = library.extended(edit | {"files": added})
        own = library.environment(context.registry.types)
        environment = environment.overlaid(replace(own, parameters={}, faults=()))
    if definition.template is None and definition.text is not None:
        template = _written(library, definition.text, holder)
    elif definition.template is None:
        template = _generated(definition, holder, locate())
    elif definition.text is not None:
        template = library.shipped(definition.template, definition.text)
    else:
        found = parent.environment.implementation(holder.type, name, holder.location)
        referrer = found.referrer if found.is_template else holder.location.file
        try:
            template = library.template(library.find(definition.template, referrer))
        except InvalidValue as error:
            # Leave out the resource's path, so that all members of a group share one fault.
            at = holder.locate("type") if found.is_template else locate()
            facts = error.facts if error.facts.get("kind") == "missing file" else {}
            raise TemplateError(Fault(at, str(error), facts=facts)) from None
    scope.spares = {name for name, member in definition.members.items() if member.spare}
    given = definition.parameters
    if isinstance(given, Unknown):
        given = {parameter: Unknown() for parameter in template.parameters}
    return _bind(scope, library, template, environment, given, locate)


def _bind_direct(scope: Scope, library: Library, inherited: Environment) -> Scope:
    template = library.template(library.definition.template)
    environment = inherited.overlaid(library.environment(scope.context.registry.types))
    return _bind(scope, library, template, environment, library.definition.parameters)


def _enter_region(scope: Scope, region: str, holder: ResourceDefinition) -> None:
    cloud = scope.context.cloud
    scope.region = None if region == (scope.context.tree.root.cloud or {})["region"] else region
    try:
        cloud.in_region(scope.region)
    except CloudError as error:
        if error.transient:
            raise
        raise TemplateError(Fault(holder.location, f"{holder.name}: {error}")) from None


def _bind(
    scope: Scope,
    library: Library,
    template: Template,
    environment: Environment,
    given: Mapping[str, Any],
    locate_given: Callable[[str], Location] | None = None,
) -> Scope:
    context, record, owner = scope.context, scope.record, scope.owner
    stored = context.tree.holds(record) and not context.tree.is_new
    name = record.name if stored or not (owner or context.values_optional) else Unknown()
    is_from_parent = locate_given is not None
    as_properties = (
        is_from_parent and owner is not None and isinstance(owner.resource, TemplateStack)
    )
    scope.bound = BoundTemplate(
        template,
        library,
        environment,
        given,
        StackFacts(name, record.id if stored else Unknown(), context.project_id),
        context.secrets,
        nested=owner is not None,
        as_properties=as_properties,
        values_optional=context.values_optional and owner is None,
        locate_given=locate_given,
        given_marks=owner.desired.marks if owner and owner.desired and as_properties else None,
    )
    context.free_later(scope.bound)
    where = owner.scope.location(owner.name) if owner else Location(template.file)
    context.count(record, len(scope.bound.resources), where)
    context.library.spend_size(template.size, where)
    return scope


def _written(library: Library, text: str, holder: ResourceDefinition) -> Template:
    """Parse a nested template that a property gives as text."""
    referrer = holder.location.file
    fetched = [use.call.subject for use in holder.uses if use.call.name == "get_file"]
    likely = [names.join(referrer, name) for name in fetched if isinstance(name, str)]
    try:
        return library.written(text, f"{referrer}[{holder.name}]", likely)
    except InvalidValue as error:
        raise TemplateError(Fault(holder.locate("properties", "template"), str(error))) from None


def _generated(definition: ChildDefinition, holder: ResourceDefinition, at: Location) -> Template:
    """Return a template whose resources are a group's members."""
    source = holder.source
    section = "properties" if "properties" in (source or ()) else "Properties"
    for key in (section, *definition.source):
        source = source.get(key) if isinstance(source, document.Map) else None
    return Template(
        at.file,
        resources={
            name: ResourceDefinition(
                name,
                member.type,
                at,
                member.properties,
                member.metadata,
                member.update_policy,
                member.deletion_policy,
                depends_on=member.depends_on,
                source=source,
            )
            for name, member in yielding(definition.members.items())
        },
    )
