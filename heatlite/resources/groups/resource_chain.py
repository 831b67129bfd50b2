"""The resource type OS::Heat::ResourceChain, which builds resources of several types in order."""

from typing import Any

from heatlite.plugin import (
    ChildDefinition,
    InvalidValue,
    Member,
    NotKnownYet,
    Schema,
    is_known,
    prop,
)
from heatlite.resources.groups.group import OpenGroup


class ResourceChain(OpenGroup):
    """One resource of each of several types, all with the same properties, built in order.

    Its members are named 0, 1 and so on, and their attributes are read as those of an
    `OS::Heat::ResourceGroup` are.
    """

    class Properties(Schema):
        resources: list[Any] = prop("The members' types, in order.", update=True)
        resource_properties: dict[str, Any] | None = prop(
            "The properties of every member.", default=None, update=True
        )
        concurrent: bool = prop("Build all the members at once.", default=False, update=True)

    def child_definition(self) -> ChildDefinition:
        self.child.reserve(len(self.props.resources))
        names = map(str, range(len(self.props.resources)))
        return ChildDefinition(members={name: self.member(name) for name in names})

    def member(self, name: str) -> Member:
        index = int(name)
        type_name = self.props.resources[index]
        if not is_known(type_name):
            raise NotKnownYet
        if not isinstance(type_name, str):
            raise InvalidValue(f"{type_name!r} is not the name of a type", "resources", index)
        follows = index > 0 and self.props.concurrent is not True
        previous = (str(index - 1),) if follows else ()
        return Member(type_name, self.props.resource_properties, depends_on=previous)
