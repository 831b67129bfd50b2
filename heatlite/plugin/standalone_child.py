"""The nested stack of a resource that is used from Python on its own, without an engine.

It is built once and kept in memory. An update would need the engine's planner, and is refused.
"""

import functools
from collections.abc import Collection, Sequence
from typing import Any

from heatlite.errors import HeatliteError
from heatlite.plugin.entry_points import ResourceTypes
from heatlite.plugin.failure import ResourceFailure
from heatlite.plugin.host import ChildDefinition, StoredMember
from heatlite.plugin.resource import Resource
from heatlite.plugin.standalone import MemoryHost
from heatlite.scheduler import DependencyTaskGroup, Task, TaskRunner
from heatlite.template import names
from heatlite.template.binding import BoundTemplate, StackFacts
from heatlite.template.definition import Definition, Library
from heatlite.template.environment import Environment
from heatlite.template.faults import Fault, InvalidValue, Location, TemplateError
from heatlite.template.gather import gather
from heatlite.template.limits import Limits
from heatlite.template.model import ResourceDefinition, Template
from heatlite.template.secrets import Secrets

_NEEDING_AN_ENGINE = ("deletion_policy", "external_id", "update_policy")
_LIMITS = Limits()


class MemoryChild:
    """The nested stack of a resource outside any stack. It also resolves its template's functions."""

    _bound: BoundTemplate

    def __init__(self, owner: MemoryHost[Resource], template_type: type[Resource]) -> None:
        """`template_type` is the class of a resource whose type is a template file."""
        self._template_type = template_type
        self.id = owner.unique_id
        self._owner, self._cloud = owner, owner.cloud
        self.name = f"{owner.stack_name}-{owner.path.rpartition('.')[2]}"
        self._resources: dict[str, Resource] = {}
        self._graph: dict[str, list[str]] = {}

    @property
    def arn(self) -> str:
        return f"arn:openstack:heat:::stacks/{self.name}/{self.id}"

    def reserve(self, count: int) -> None:
        _LIMITS.enforce("max_resources", count, "the number of resources", self._location)

    def converge(self, definition: ChildDefinition, among: Collection[str] | None = None) -> Task:
        if self._resources:
            raise HeatliteError("with no stack around it, a nested stack can be built only once")
        depth = self._owner.depth + 1
        _LIMITS.enforce(
            "max_nested_stack_depth", depth, "the depth of nested stacks", self._location
        )
        bound = self._bound = self._bind(definition)
        faults = [*bound.template.faults, *bound.faults] + [
            Fault(one.locate(section), f"{section} needs a stack around {self._owner.path!r}")
            for one in bound.resources.values()
            for section in _NEEDING_AN_ENGINE
            if getattr(one, section)
        ]
        if errors := [fault for fault in faults if not fault.warning]:
            raise TemplateError(*errors)
        self._graph = {name: list(bound.requirements(name)) for name in bound.resources}
        self._owner.physical_id = self.id
        creation = DependencyTaskGroup(
            self._graph, functools.partial(self._create, ResourceTypes({}))
        )
        yield from TaskRunner(creation).as_task(definition.timeout)

    def clean_up(self, among: Collection[str] | None = None) -> Task:
        yield from ()

    def perform(self, action: str) -> Task:
        def act(name: str) -> Task:
            resource = self._resources[name]
            if action in ("delete", "retain"):
                yield from resource.delete() if action == "delete" else resource.retain()
                del self._resources[name]
            else:
                yield from resource.perform(action)

        left = self._resources.keys()
        graph = {name: left & self._graph[name] for name in left}
        return DependencyTaskGroup(graph, act, reverse=action not in ("resume", "check"))()

    def outdated(self, definition: ChildDefinition) -> set[str]:
        return set()

    def stored_members(self, among: Collection[str] | None = None) -> dict[str, StoredMember]:
        return {
            name: StoredMember(
                one.host.type_name,
                one.props.given(),
                one.host.metadata,
                one.reference() if one.host.created else None,
                created=one.host.created,
                failed=not one.host.created,
                created_at=0,
                leaving=False,
            )
            for name, one in self._resources.items()
            if among is None or name in among
        }

    def arriving_names(self) -> set[str]:
        return set()

    def takes(self, member: str, type_name: str, name: str) -> bool:
        """Always true, since there is no environment that could put a template in a type's place."""
        return True

    def resource_names(self) -> list[str]:
        return list(self._graph)

    def output_names(self) -> list[str]:
        return list(self._bound.outputs)

    def output(self, name: str) -> Any:
        return self._bound.output(name, self)

    def reference(self, resource: str) -> Any:
        return self._built(resource).reference()

    def attribute(self, resource: str, path: Sequence[Any]) -> Any:
        found = self._built(resource)
        if not path:
            return {name: found.attribute(name) for name in found.attribute_names()}
        return found.attribute(*path)

    def facade(self, part: str) -> Any:
        return getattr(self._owner, part, None)

    def availability_zones(self) -> Any:
        return self._cloud.compute.availability_zones()

    @property
    def _location(self) -> Location:
        return Location(self._owner.file or self._owner.path)

    def _built(self, name: str) -> Resource:
        if name not in self._resources:
            raise InvalidValue(self._bound.absence(name) or f"resource {name!r} is not built")
        return self._resources[name]

    def _bind(self, definition: ChildDefinition) -> BoundTemplate:
        owner = self._owner
        self._cloud = owner.cloud.in_region(definition.region or None)
        library = Library(Definition(owner.file, {}), _LIMITS)
        if definition.template is None and definition.text is not None:
            template = library.written(definition.text, f"{owner.file}[{owner.path}]")
        elif definition.template is None:
            members = {
                name: ResourceDefinition(
                    name,
                    one.type,
                    self._location,
                    one.properties,
                    one.metadata,
                    depends_on=one.depends_on,
                )
                for name, one in definition.members.items()
            }
            template = Template(owner.file, resources=members)
        elif definition.text is not None:
            template = library.shipped(definition.template, definition.text)
        else:
            files = gather(names.join(owner.file, definition.template), (), {}, _LIMITS)
            library = Library(files, _LIMITS)
            template = library.template(files.template)
        return BoundTemplate(
            template,
            library,
            Environment(),
            definition.parameters,
            StackFacts(self.name, self.id, lambda: owner.cloud.project_id),
            Secrets(),
            nested=True,
            as_properties=names.is_template_name(owner.type_name),
        )

    def _create(self, types: ResourceTypes, name: str) -> Task:
        owner, bound, definition = self._owner, self._bound, self._bound.resources[name]
        host = MemoryHost(
            f"{owner.path}.{name}",
            definition.type,
            self._cloud,
            stack_name=self.name,
            metadata=bound.resolve(definition.metadata, self),
            siblings=self._resources.values(),
            file=bound.template.file,
            depth=owner.depth + 1,
        )
        is_template = names.is_template_name(definition.type)
        try:
            kind = self._template_type if is_template else types.checked(definition.type)
            resource = kind(name, bound.resolve(definition.properties, self), host=host)
        except (InvalidValue, TemplateError) as error:
            raise ResourceFailure(host.path, "CREATE", error) from error
        self._resources[name] = resource
        return resource.create()
