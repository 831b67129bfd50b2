"""The resource types OS::Keystone::Domain, OS::Keystone::Project and OS::Keystone::Role."""

from heatlite.plugin import Schema, field_attribute, prop
from heatlite.plugin.collections import Domains, Projects, Roles
from heatlite.resources.keystone.base import (
    UniquelyNamed,
    description_property,
    domain_property,
    enabled_property,
    name_property,
)
from heatlite.scheduler import Task


class Domain(UniquelyNamed):
    """A domain. Deleting it deletes every project, user, group and role in it."""

    collection = Domains

    class Properties(Schema):
        name: str | None = name_property()
        description: str | None = description_property(None)
        enabled: bool = enabled_property()

    def handle_delete(self) -> Task:
        if self.physical_id:
            yield from self.put({"enabled": False})
        yield from super().handle_delete()


class Project(UniquelyNamed):
    """A project.

    Deleting it deletes its role assignments. Its servers, volumes and other objects stay, without
    an owner.
    """

    collection = Projects
    attributes_altered_by = {"is_domain": ()}

    class Properties(Schema):
        name: str | None = name_property()
        domain: str = domain_property()
        description: str = description_property()
        enabled: bool = enabled_property()
        parent: str | None = prop(
            "The project above it.", default=None, field="parent_id", refers=Projects
        )
        tags: list[str] = prop("Its tags.", default=[], update=True, shared=True)

    name_attribute = field_attribute("name", "string", "Its name.")
    domain_id = field_attribute("domain_id", "string", "The id of its domain.")
    parent_id = field_attribute("parent_id", "string", "The id of the project or domain above it.")
    enabled = field_attribute("enabled", "boolean", "Whether it can be used.")
    is_domain = field_attribute("is_domain", "boolean", "Whether it acts as a domain.")


class Role(UniquelyNamed):
    """A role, for the whole cloud unless it has a domain. Its assignments are deleted with it."""

    collection = Roles

    class Properties(Schema):
        name: str | None = name_property()
        domain: str | None = domain_property(None)
