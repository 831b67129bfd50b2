"""`StackResource`, the base class of resource types that are a nested stack, such as groups.

A subclass says in `child_definition` what the nested stack (its "child") should contain, and the
engine builds that. `TemplateStack` is the subclass behind a template file that is used as a type.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from heatlite.errors import nearest
from heatlite.plugin.host import Child, ChildDefinition
from heatlite.plugin.resource import Resource
from heatlite.plugin.standalone import MemoryHost
from heatlite.scheduler import Task
from heatlite.template.faults import InvalidValue, LimitExceeded, TemplateError
from heatlite.template.schema import Schema
from heatlite.template.values import select


class StackResource(Resource):
    """The base of types that are a nested stack.

    `handle_update` runs in every update, since a child's files can change on their own.
    """

    resumable = True
    #: Its servers signal whenever they are built, so its wait conditions always wait for a new one.
    waits_again: ClassVar[bool] = False
    #: The type that takes its place if an `external_id` names another root stack. The engine gives
    #: that the properties `stack_name`, `outputs` and `errors`.
    External: ClassVar[type[Resource] | None] = None

    @property
    def child(self) -> Child:
        if isinstance(self.host, MemoryHost) and self.host.nested is None:
            # Imported late because it loads the whole template language, which few plugins need.
            from heatlite.plugin.standalone_child import MemoryChild

            self.host.nested = MemoryChild(self.host, TemplateStack)
        return self.host.child

    def child_definition(self) -> ChildDefinition:
        """Return the nested stack that is wanted, from the properties and the stored members alone.

        Validation and plans call this too, with unknown values among the properties.
        """
        raise NotImplementedError

    def updates_in_batches(self) -> bool:
        """Whether some old members are deleted before all new ones exist, which saves quota."""
        return False

    def plan_update(self, outdated: Callable[[ChildDefinition], set[str]]) -> None:
        """Called before `child_definition` in the plan of an update through Heat's API, for a type
        whose members depend on which of them change. `outdated` is the plan's `child.outdated`."""

    def child_outputs(self, read: list[list[Any]]) -> dict[str, Any]:
        """Return the outputs that the API shows for a nested stack of generated members.

        Each value is written as in HOT. `read` has the path of each attribute that the parent's
        template reads.
        """
        return {}

    def child_edited(self, names: list[str]) -> None:
        """Called when a client updates the child directly, with the names of its resources. Unless the
        type remembers that, its next update undoes the edit."""

    def handle_create(self) -> Task:
        yield from self.child.converge(self.child_definition())

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from self.child.converge(self.child_definition())

    def handle_delete(self) -> Task:
        yield from self.child.perform("delete")

    def handle_retain(self) -> Task:
        yield from self.child.perform("retain")

    def handle_suspend(self) -> Task:
        yield from self.child.perform("suspend")

    def handle_resume(self) -> Task:
        yield from self.child.perform("resume")

    def handle_check(self) -> Task:
        yield from self.child.perform("check")

    def is_healthy(self) -> bool:
        """A nested stack is never replaced as a whole, since each of its resources is judged itself."""
        return True

    def reference(self) -> Any:
        return self.child.id

    def output(self, name: str) -> Any:
        names = self.child.output_names()
        if name not in names:
            raise InvalidValue(
                f"the stack {self.name!r} has no output {name!r}{nearest(name, names)}"
            )
        return self.child.output(name)

    def output_or_null(self, name: str) -> Any:
        """Return an output of the nested stack, or None if it cannot be resolved."""
        try:
            return self.child.output(name)
        except LimitExceeded:
            raise
        except TemplateError:
            return None

    def inner(self, name: str, *path: Any) -> Any:
        """Return the attribute `resource.NAME` or `resource.NAME.ATTRIBUTE`, of a nested resource."""
        resource, *attribute = name.split(".", 2)[1:]
        names = self.child.resource_names()
        if resource not in names:
            known = nearest(resource, names)
            raise InvalidValue(f"the stack {self.name!r} has no resource {resource!r}{known}")
        full_path = [*attribute, *path]
        return (
            self.child.attribute(resource, full_path)
            if full_path
            else self.child.reference(resource)
        )


class TemplateStack(StackResource):
    """A template file used as a type: its parameters are properties, its outputs attributes."""

    class Properties(Schema):
        open: ClassVar[bool] = True

    def child_definition(self) -> ChildDefinition:
        return ChildDefinition(self.host.type_name, self.props.given())

    def reference(self) -> Any:
        """The output `OS::stack_id`. As in Heat, one that cannot be resolved counts as absent."""
        try:
            if "OS::stack_id" in self.child.output_names():
                return self.child.output("OS::stack_id")
        except LimitExceeded:
            raise
        except TemplateError:
            pass
        return self.child.arn

    def attribute(self, name: str, *path: Any) -> Any:
        if name.startswith("resource."):
            return self.inner(name, *path)
        return select(self.output(name), path)

    def attribute_names(self) -> list[str]:
        return self.child.output_names()
