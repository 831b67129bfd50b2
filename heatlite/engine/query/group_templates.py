"""Writes out the template of a group's stack, which has no file, for clients that read or edit it."""

from collections.abc import Iterator
from typing import Any

from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.plugin.stack import StackResource
from heatlite.template.expressions import ATTRIBUTE, Parser
from heatlite.template.faults import Location
from heatlite.template.model import Output, ResourceDefinition
from heatlite.template.values import is_known
from heatlite.template.versions import LATEST


def group_template(scope: Scope) -> dict[str, Any]:
    """The HOT template that would build the same members. It holds secrets in clear."""
    return {
        LATEST.key: LATEST.date,
        "resources": {name: _member(one) for name, one in scope.bound.resources.items()},
        "outputs": {name: {"value": value} for name, value in _written_outputs(scope).items()},
    }


def group_outputs(scope: Scope) -> dict[str, Output]:
    """The outputs of that template, ready to be resolved."""
    parser, at = Parser(LATEST), Location(scope.bound.template.file)
    written = _written_outputs(scope)
    return {name: Output(name, parser.parse(value, at), at) for name, value in written.items()}


def _member(member: ResourceDefinition) -> dict[str, Any]:
    optional = {"metadata": member.metadata, "depends_on": list(member.depends_on)}
    optional |= {"deletion_policy": member.deletion_policy, "update_policy": member.update_policy}
    written = {"type": member.type, "properties": member.properties or {}}
    return written | {key: value for key, value in optional.items() if value}


def _written_outputs(scope: Scope) -> dict[str, Any]:
    assert scope.owner is not None and isinstance(scope.owner.resource, StackResource)
    return scope.owner.resource.child_outputs(list(_attributes_read(scope.owner)))


def _attributes_read(group: Node) -> Iterator[list[Any]]:
    """The path of each attribute of the group that the template around it reads."""
    bound = group.scope.bound
    readers: list[ResourceDefinition | Output] = [
        *bound.resources.values(),
        *bound.outputs.values(),
    ]
    for reader in readers:
        for call in (use.call for use in reader.uses if use.call.name in ATTRIBUTE):
            path = bound.before_building(call.arguments)
            if isinstance(path, list) and is_known(path) and path[:1] == [group.name] and path[1:]:
                yield [str(path[1]), *path[2:]]
