"""The resource type OS::Heat::ResourceGroup, a fixed number of resources of one definition."""

import itertools
import re
from typing import Any

from heatlite.plugin import (
    ChildDefinition,
    HeatResource,
    Member,
    NotKnownYet,
    Schema,
    attribute,
    is_known,
    prop,
)
from heatlite.resources.groups.group import Batches, OpenGroup
from heatlite.scheduler import Task

_INDEX = r"0|[1-9][0-9]{0,8}"


class MemberDefinition(Schema):
    """The value of `resource_def`: the definition from which each member is made."""

    type: str = prop("The members' type.")
    properties: dict[str, Any] | None = prop("Their properties.", default=None)
    metadata: dict[str, Any] | None = prop("Their metadata.", default=None)


class RemovalPolicy(Schema):
    """An entry of `removal_policies`: members to remove from the group."""

    resource_list: list[Any] = prop("Members, by index or by reference.", default=[])


class BatchCreate(Schema):
    """The update policy `batch_create`, which builds members a few at a time."""

    max_batch_size: int = prop("The most members to build at a time.", default=1, min=1)
    pause_time: float = prop("Seconds between batches.", default=0, min=0)

    def batches(self) -> Batches:
        return Batches(self.max_batch_size, self.pause_time)


class RollingUpdate(BatchCreate):
    """The update policy `rolling_update`, which changes members a few at a time."""

    min_in_service: int = prop("The fewest members to leave working.", default=0, min=0)

    def batches(self) -> Batches:
        return Batches(self.max_batch_size, self.pause_time, self.min_in_service)


class ResourceGroup(OpenGroup):
    """A number of resources of one definition, named 0, 1 and so on.

    `%index%` becomes the member's name in the values of its properties, after functions have been
    resolved.

    Any attribute of the members is an attribute of the group, as a list. `resource.2` is the
    reference of one member, and `resource.2.NAME` one of its attributes. Further keys select within
    each member's value. As in Heat, `refs_map` and `removed_rsrc_list` ignore them.

    A lower `count` removes the members with the highest numbers, and `removal_policies` choose
    others. A removed index stays unused even after its policy is dropped, unless
    `removal_policies_mode` is `update`. An index that is listed before the group grows into it is
    skipped.
    """

    class Properties(Schema):
        count: int = prop("How many members.", default=1, min=0, update=True)
        resource_def: MemberDefinition = prop("The definition of each member.", update=True)
        index_var: str = prop(
            "Text in the members' properties that stands for the index.",
            default="%index%",
            min=3,
            update=True,
        )
        removal_policies: list[RemovalPolicy] = prop(
            "Members to remove. Their indices are not used again.", default=[], update=True
        )
        removal_policies_mode: str = prop(
            "Whether the policies add to the members removed earlier, or replace that list.",
            default="append",
            choices=["append", "update"],
            update=True,
        )

    class UpdatePolicy(Schema):
        batch_create: BatchCreate | None = prop("Create the group in batches.", default=None)
        rolling_update: RollingUpdate | None = prop("Change members in batches.", default=None)

    def child_definition(self) -> ChildDefinition:
        if self._names_are_known():
            self.child.reserve(self.props.count)
            names = list(itertools.islice(self.new_names(self.reserved_names()), self.props.count))
        else:
            names = ["0"]
        return ChildDefinition(
            members={name: self.member(name) for name in names},
            source=("resource_def",),
            partial=not self._names_are_known(),
        )

    def member(self, name: str) -> Member:
        definition, variable = self.props.resource_def, self.props.index_var
        if not is_known(variable):
            raise NotKnownYet
        properties = _with_index(definition.properties, variable, name)
        if isinstance(properties, dict):
            # As in Heat, a member takes its default for a null; a plain nested stack does not.
            properties = {key: value for key, value in properties.items() if value is not None}
        return Member(definition.type, properties, definition.metadata)

    def reserved_names(self) -> set[str]:
        """Return the indices that removal policies have removed, which no new member may take."""
        return set(self._removed().values())

    def handle_import(self, in_heat: HeatResource) -> None:
        super().handle_import(in_heat)
        removed = in_heat.attribute("removed_rsrc_list") or ()
        self.remember("removed", {str(name): str(name) for name in removed})

    def handle_create(self) -> Task:
        self.remember("removed", self._removed())
        yield from super().handle_create()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        self.remember("removed", self._removed())
        yield from super().handle_update(before, changed)

    def child_outputs(self, read: list[list[Any]]) -> dict[str, Any]:
        outputs = super().child_outputs(read)
        # The members' references are in refs_map alone.
        kept = {key: value for key, value in outputs.items() if "get_resource" not in value}
        return kept | {"refs_map": self.member_functions()}

    def inner(self, name: str, *path: Any) -> Any:
        if not self._names_are_known():
            raise NotKnownYet
        return super().inner(name, *path)

    # As in Heat, these two ignore the keys that follow their names.

    @attribute("refs_map", "map")
    def refs_map(self, *ignored: Any) -> dict[str, Any]:
        """The members' references, by their names."""
        return {name: self.child.reference(name) for name in self.child.resource_names()}

    @attribute("removed_rsrc_list", "list")
    def removed_list(self, *ignored: Any) -> list[str]:
        """The names of the members that removal policies have removed."""
        if not self._names_are_known():
            raise NotKnownYet
        return sorted(self.reserved_names())

    def _names_are_known(self) -> bool:
        given = self.props.given()
        return is_known(
            [given.get(key) for key in ("count", "removal_policies", "removal_policies_mode")]
        )

    def _removed(self) -> dict[str, str]:
        """Return the names of removed members, by the index or reference that the policy gave."""
        earlier = self.recall("removed", {})
        if not (earlier or self.props.removal_policies):
            return {}
        removed, stored = {}, self.child.stored_members()
        if self.props.removal_policies_mode == "append":
            # A removal lasts once it has happened: until then, a rollback can spare the member.
            removed = {entry: name for entry, name in earlier.items() if name not in stored}
        by_reference = {str(member.reference): name for name, member in stored.items()}
        policies = self.props.removal_policies
        entries = {str(entry) for policy in policies for entry in policy.resource_list}
        for entry in entries:
            name = entry if entry in stored else earlier.get(entry, by_reference.get(entry))
            if name is not None or not self.host.created:
                removed[entry] = name or entry
        # An index that the group is about to reach is skipped now, not removed by the next update.
        for index in sorted(int(e) for e in entries - removed.keys() if re.fullmatch(_INDEX, e)):
            if index < self.props.count + len(removed):
                removed[str(index)] = str(index)
        return removed


def _with_index(value: Any, variable: str, index: str) -> Any:
    if isinstance(value, dict):
        return {key: _with_index(item, variable, index) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_index(item, variable, index) for item in value]
    return value.replace(variable, index) if isinstance(value, str) else value
