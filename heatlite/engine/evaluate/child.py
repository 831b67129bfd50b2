"""Gives a plugin read-only access to its resource's nested stack: its members, outputs and attributes.

Groups and templates used as types reach it as `self.host.child`. During an operation they get a
subclass that can also change the stack.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.state.address import Address
from heatlite.errors import HeatliteError
from heatlite.plugin.host import ChildDefinition, StoredMember
from heatlite.scheduler import Task
from heatlite.store.records import FAILED, IN_PROGRESS, Row
from heatlite.template.faults import TemplateError
from heatlite.template.values import NotKnownYet, Unknown, measure


class ChildStack:
    """A resource's nested stack in a plan or a query. Methods that would change the stack raise.

    This implements the plugin interface `Child`, which documents the methods.
    """

    def __init__(self, owner: Node) -> None:
        self.owner, self._tree, self._record = owner, owner.context.tree, owner.child_record

    @property
    def id(self) -> Any:
        return self._record.id if self._tree.holds(self._record) else Unknown()

    @property
    def name(self) -> Any:
        return self._record.name if self._tree.holds(self._record) else Unknown()

    @property
    def arn(self) -> Any:
        if not self._tree.holds(self._record):
            return Unknown()
        project = self._tree.root.project or (self._tree.root.cloud or {}).get("project_id", "")
        arn = f"arn:openstack:heat::{project}:stacks/{self._record.name}/{self._record.id}"
        return self.owner.row.data.setdefault("arn", arn)

    def reserve(self, count: int) -> None:
        owner = self.owner
        at = owner.scope.location(owner.name)
        owner.context.count(self._record, count, at)
        # Each member gets a copy of what the group's maps define.
        maps = [part for part in owner.resource.props.given().values() if isinstance(part, dict)]
        owner.context.library.spend_size(count * measure(maps, math.inf)[0], at)

    def converge(self, definition: ChildDefinition, among: Collection[str] | None = None) -> Task:
        raise HeatliteError("no stack may be changed here")

    def clean_up(self, among: Collection[str] | None = None) -> Task:
        raise HeatliteError("no stack may be changed here")

    def perform(self, action: str) -> Task:
        raise HeatliteError("no stack may be changed here")

    def outdated(self, definition: ChildDefinition) -> set[str]:
        raise HeatliteError("only a handler may ask which members are outdated")

    def stored_members(self, among: Collection[str] | None = None) -> dict[str, StoredMember]:
        context = self.owner.context
        marked = {*context.operation.restarting, *context.operation.replacing}
        rows = [row for row in self._tree.rows(self._record, among) if row.started]
        # A name may have several rows (stored records). The current one is sorted last, and wins.
        rows.sort(key=lambda row: (row.current, row.created))
        return {
            row.name: StoredMember(
                row.type,
                row.properties,
                row.metadata,
                row.reference,
                row.created,
                (row.status == FAILED and not row.interrupted)
                or (row.unhealthy is not None or row.lost or row.id in marked),
                row.created_at,
                leaving=not row.current,
                interrupted=self._may_be_down(row),
                protected=context.is_protected(row),
                deletion_policy=row.deletion_policy,
            )
            for row in rows
            if row.current or row.action != "DELETE"
        }

    def _may_be_down(self, member: Row) -> bool:
        """Return whether a member may not be working although it has not failed.

        That is so if its action was interrupted, or if a repair has yet to rebuild or start a part
        of it.
        """
        # After a crash, a plan finds the member in progress, and the executor finds it marked as
        # interrupted.
        if member.status == IN_PROGRESS or (member.status == FAILED and member.interrupted):
            return True
        drifted = self.owner.context.operation.drifted
        parts = (member, *self._tree.below(self._tree.child(member))) if drifted else ()
        return any(
            one.current and (one.lost or "status" in drifted.get(one.id, ())) for one in parts
        )

    def arriving_names(self) -> set[str]:
        record, own = self.owner.context.operation, self.owner.address
        destinations = map(Address.parse, [*record.moves, *record.takeovers])
        return {one[len(own)] for one in destinations if one.parent.is_within(own)}

    def takes(self, member: str, type_name: str, name: str) -> bool:
        owner, bound = self.owner, self.owner.scope.bound
        environment = bound.environment.for_child(owner.name, owner.definition.type)
        found = environment.implementation(type_name, member, owner.definition.location)
        if not found.is_template:
            return True
        template = bound.library.template(bound.library.find(found.name, found.referrer))
        return name in template.parameters

    def resource_names(self) -> list[str]:
        return list(self._entered().bound.resources)

    def output_names(self) -> list[str]:
        return list(self._entered().bound.outputs)

    def output(self, name: str) -> Any:
        scope = self._entered()
        try:
            return scope.bound.output(name, scope)
        except TemplateError as error:
            where = {"owner": self.owner.name, "output": name}
            raise type(error)(*(fault.knowing(**where) for fault in error.faults)) from None

    def reference(self, resource: str) -> Any:
        return self._entered().reference(resource)

    def attribute(self, resource: str, path: Sequence[Any]) -> Any:
        return self._entered().attribute(resource, path)

    def _entered(self) -> Scope:
        """Return the evaluated nested stack. Raises `NotKnownYet` if a plan cannot tell its contents."""
        if self.owner.child_scope is not None:
            return self.owner.child_scope
        if self.owner.will_change:
            raise NotKnownYet
        raise HeatliteError(f"the nested stack {self.owner.path!r} was not reached")
