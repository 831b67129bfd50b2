"""OS::Heat::ResourceGroup."""

from typing import Any

from heatlite.plugin import ChildDefinition, Member, Schema, StackResource, Unknown, prop


class ResourceGroup(StackResource):
    """A number of resources of one definition."""

    class Properties(Schema):
        count: int = prop("How many members.", default=1, min=0, update=True)
        resource_def: dict[str, Any] = prop("The definition of each member.", update=True)

    def child_definition(self) -> ChildDefinition:
        partial = isinstance(self.props.count, Unknown)
        count = 1 if partial else self.props.count
        self.child.reserve(count)
        member = Member(self.props.resource_def["type"], self.props.resource_def.get("properties"))
        members = {str(index): member for index in range(count)}
        return ChildDefinition(members=members, source=("resource_def",), partial=partial)

    def attribute(self, name: str, *path: Any) -> Any:
        return [self.child.attribute(m, [name, *path]) for m in self.child.resource_names()]
