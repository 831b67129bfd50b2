"""The resource types OS::Keystone::UserRoleAssignment and OS::Keystone::GroupRoleAssignment."""

from typing import Any
from urllib.parse import quote

from heatlite.plugin import Impact, Schema, find_id, prop
from heatlite.plugin.collections import Groups, Users
from heatlite.resources.keystone.grants import Assignment, Granting, roles_property
from heatlite.scheduler import Task


class _RoleAssignment(Granting):
    """The base of both assignment types, which grant roles to a user or group made elsewhere."""

    service = "identity"
    resumable = True
    loss = Impact.INTERRUPTS

    def handle_create(self) -> Task:
        return self.settle_grants()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        return self.settle_grants()

    def handle_delete(self) -> Task:
        return self.settle_grants([])

    def retain(self) -> Task:
        # The base class skips `handle_retain` for a resource without an id, as this is.
        self.leave_grants()
        return super().retain()

    def is_healthy(self) -> bool:
        """Return True: after a failure, running the action again completes it."""
        return True

    def drift(self) -> dict[str, Any]:
        return self.grants_drift("roles", owns_holder=False)


class UserRoleAssignment(_RoleAssignment):
    """Roles for an existing user. Those that the user had before are never taken away."""

    class Properties(Schema):
        user: str = prop("The name or id of the user.", update=True, refers=Users)
        roles: list[Assignment] | None = roles_property()

    def holder(self) -> str:
        return f"users/{quote(find_id(self, Users, self.props.user))}"


class GroupRoleAssignment(_RoleAssignment):
    """Roles for an existing group. Those that the group had before are never taken away."""

    class Properties(Schema):
        group: str = prop("The name or id of the group.", update=True, refers=Groups)
        roles: list[Assignment] | None = roles_property()

    def holder(self) -> str:
        return f"groups/{quote(find_id(self, Groups, self.props.group))}"
