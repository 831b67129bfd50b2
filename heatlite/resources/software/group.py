"""The resource types OS::Heat::SoftwareDeploymentGroup and OS::Heat::StructuredDeploymentGroup."""

from typing import Any, ClassVar

from heatlite.plugin import ChildDefinition, Member, Schema, Unknown, attribute, prop, select
from heatlite.resources.groups.group import Group, output_name
from heatlite.resources.groups.resource_group import BatchCreate
from heatlite.resources.software.schema import GroupProperties, StructuredGroupProperties


class SoftwareDeploymentGroup(Group):
    """One deployment for each of several servers.

    Each output of the configuration is an attribute of the group: a map by the names in `servers`.
    """

    Properties = GroupProperties
    props: GroupProperties
    member_type: ClassVar[str] = "OS::Heat::SoftwareDeployment"

    class UpdatePolicy(Schema):
        batch_create: BatchCreate | None = prop("Deploy in batches at first.", default=None)
        rolling_update: BatchCreate | None = prop("Deploy changes in batches.", default=None)

    def child_definition(self) -> ChildDefinition:
        shared = self.props.given()
        servers = shared.pop("servers")
        if partial := isinstance(servers, Unknown):
            servers = {"0": servers}
        self.child.reserve(len(servers))
        members = {
            str(name): Member(self.member_type, {**shared, "server": server})
            for name, server in servers.items()
        }
        return ChildDefinition(members=members, partial=partial)

    @attribute("deploy_stdouts", "map")
    def stdouts(self) -> dict[str, Any]:
        """The standard output of each member's last run."""
        return self._of_each("deploy_stdout")

    @attribute("deploy_stderrs", "map")
    def stderrs(self) -> dict[str, Any]:
        """The standard error of each member's last run."""
        return self._of_each("deploy_stderr")

    @attribute("deploy_status_codes", "map")
    def status_codes(self) -> dict[str, Any]:
        """The exit status of each member's last run."""
        return self._of_each("deploy_status_code")

    def attribute(self, name: str, *path: Any) -> Any:
        if name in self.attributes() and name != "show":
            return super().attribute(name, *path)
        return select(self._of_each(name), path)

    def child_outputs(self, read: list[list[Any]]) -> dict[str, Any]:
        names = [name.removesuffix("s") if name in self.attributes() else name for name, *_ in read]
        return {output_name("attributes", name): self.member_functions(name) for name in names}

    def _of_each(self, name: str) -> dict[str, Any]:
        return {one: self.child.attribute(one, [name]) for one in self.child.resource_names()}


class StructuredDeploymentGroup(SoftwareDeploymentGroup):
    """One structured deployment for each of several servers."""

    Properties = StructuredGroupProperties
    member_type = "OS::Heat::StructuredDeployment"
