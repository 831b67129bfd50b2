"""The resource types OS::Keystone::User and OS::Keystone::Group, with their roles and memberships."""

from typing import Any
from urllib.parse import quote

from heatlite.plugin import Schema, field_attribute, known_ids, prop
from heatlite.plugin.collections import Groups, Projects, Users
from heatlite.resources.keystone.base import (
    UniquelyNamed,
    description_property,
    domain_property,
    enabled_property,
    name_property,
)
from heatlite.resources.keystone.grants import Assignment, Granting, roles_property
from heatlite.scheduler import Task


class _RoleHolder(UniquelyNamed, Granting):
    """The base of the user and group types. Keystone deletes their grants along with them."""

    def holder(self) -> str:
        return f"{self.objects.key}s/{quote(self.physical_id)}"

    def lifetime_dependencies(self) -> list[str]:
        """Return only its domain: it can exist without the roles, projects and groups that it
        names.
        """
        return known_ids(self, self.props.domain)

    def handle_create(self) -> Task:
        yield from super().handle_create()
        yield from self.settle_grants()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from super().handle_update(before, changed)
        for name in self.repairing & {"roles", "groups"}:
            self.own(*self.unlisted(self.held(name)))
        yield from self.settle_grants()

    def handle_retain(self) -> Task:
        self.leave_grants()
        yield from super().handle_retain()

    def handle_adopt(self) -> None:
        self.record()
        super().handle_adopt()

    def drift(self) -> dict[str, Any]:
        return super().drift() | self.grants_drift("roles", owns_holder=True)


class User(_RoleHolder):
    """A user, with roles and groups.

    The password is masked and stored encrypted. Keystone does not give it back, so a change outside
    the stack is not noticed.
    """

    collection = Users
    attributes_altered_by = {"name": ("name",), "password_expires_at": ("password",)}

    class Properties(Schema):
        name: str | None = name_property()
        domain: str = domain_property()
        description: str = description_property()
        enabled: bool = enabled_property()
        email: str | None = prop("The user's email address.", default=None, update=True, blank=None)
        password: str | None = prop("The password.", default=None, update=True, secret=True)
        default_project: str | None = prop(
            "The project for a login that names none.",
            default=None,
            update=True,
            field="default_project_id",
            refers=Projects,
            blank=None,
        )
        groups: list[str] | None = prop(
            "The groups to join.", default=None, update=True, field=None, refers=Groups
        )
        roles: list[Assignment] | None = roles_property()

    name_attribute = field_attribute("name", "string", "The user's name.")
    domain_id = field_attribute("domain_id", "string", "The id of the domain.")
    enabled = field_attribute("enabled", "boolean", "Whether the user can log in.")
    default_project_id = field_attribute("default_project_id", "string", "The default project.")
    password_expires_at = field_attribute("password_expires_at", "string", "The password's end.")

    def drift(self) -> dict[str, Any]:
        return super().drift() | self.grants_drift("groups", owns_holder=True)


class Group(_RoleHolder):
    """A group of users, with roles."""

    collection = Groups

    class Properties(Schema):
        name: str | None = name_property()
        domain: str = domain_property()
        description: str = description_property()
        roles: list[Assignment] | None = roles_property()
