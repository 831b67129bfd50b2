"""The resource types OS::Heat::AutoScalingGroup and AWS::AutoScaling::AutoScalingGroup."""

import dataclasses
import hashlib
import json
from typing import Any

from heatlite.plugin import (
    ChildDefinition,
    InvalidValue,
    Member,
    NotKnownYet,
    Schema,
    Unknown,
    attribute,
    is_known,
    prop,
)
from heatlite.resources.groups import instance_group, resource_group
from heatlite.resources.groups.group import Batches, output_name
from heatlite.resources.groups.scaling import ScalingGroup
from heatlite.resources.nova.launch_configuration import NOT_YET_READ, read_model
from heatlite.scheduler import Task

_MIN, _MAX = "The fewest members.", "The most members."
_DESIRED = "How many members to have now; by default the fewest. Signals then change the size."
_COOLDOWN = "Seconds after its creation, and after scaling, in which signals are dropped."
#: Holds the digest of `resource`, which may have secrets, from when a client last edited the members.
_EDITED = "edited_under"
_NO_HEALTH = "nothing watches the members' health: use an alarm"


class MemberDefinition(resource_group.MemberDefinition):
    """The value of `resource`: the definition from which each member is made."""

    deletion_policy: str | None = prop("What becomes of a member that is removed.", default=None)
    update_policy: dict[str, Any] | None = prop("Each member's update policy.", default=None)


class AutoScalingGroup(ScalingGroup):
    """Resources of one definition, whose number scaling policies change.

    A new `resource` always reaches the members in the batches of `rolling_updates`. The attribute
    `resource.N` is the reference of the Nth member, from 0, and `resource.N.NAME` one of its
    attributes.

    A member has a name such as `kqxwzabc-3`. The letters stand for the group, so that no two
    members under a root stack share a name. A member that got another name from Heat, an earlier
    release or a move keeps it.
    """

    class Properties(Schema):
        resource: MemberDefinition = prop("The definition of each member.", update=True)
        min_size: int = prop(_MIN, min=0, update=True)
        max_size: int = prop(_MAX, min=0, update=True)
        desired: int | None = prop(_DESIRED, name="desired_capacity", default=None, update=True)
        cooldown: int | None = prop(_COOLDOWN, default=None, update=True)
        rolling_updates: resource_group.RollingUpdate = prop(
            "The batches in which members follow a new definition.",
            default={"min_in_service": 0, "max_batch_size": 1, "pause_time": 0},
            update=True,
        )

    def child_definition(self) -> ChildDefinition:
        try:
            names, partial = self.member_names(), False
        except NotKnownYet:
            names, partial = ["0"], True
        members = {name: self.member(name) for name in names}
        if keeps_edits := self._keeps_edits():
            for name, one in self.child.stored_members().items():
                if name in members:
                    members[name] = dataclasses.replace(
                        members[name],
                        type=one.type,
                        properties=one.properties,
                        metadata=one.metadata,
                        deletion_policy=one.deletion_policy,
                    )
        return ChildDefinition(
            members=members, source=("resource",), partial=partial, keeps_edits=keeps_edits
        )

    def member(self, name: str) -> Member:
        definition = self.props.resource
        return Member(
            definition.type,
            definition.properties,
            definition.metadata,
            deletion_policy=definition.deletion_policy,
            update_policy=definition.update_policy,
        )

    def update_batches(self) -> Batches:
        return self.props.rolling_updates.batches()

    def child_outputs(self, read: list[list[Any]]) -> dict[str, Any]:
        outputs = {"refs_map": self.member_functions()}
        for name, *keys in read:
            path = [*name.split(".", 2)[2:], *keys]
            if path and (name in ("outputs", "outputs_list") or name.startswith("resource.")):
                outputs[output_name("outputs", *path)] = self.member_functions(*path)
        return outputs

    def child_edited(self, names: list[str]) -> None:
        """Also record a client's direct edit of the members, so that updates keep it."""
        super().child_edited(names)
        self.host.secret_data[_EDITED] = self._definition_digest()
        self.host.save()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        if not self._keeps_edits():
            self.host.secret_data.pop(_EDITED, None)
        yield from super().handle_update(before, changed)

    def _keeps_edits(self) -> bool:
        """Whether a client's edits of the members stay.

        As in Heat, they do until `resource` changes.
        """
        return bool(self.host.secret_data.get(_EDITED) == self._definition_digest())

    def _definition_digest(self) -> str:
        text = json.dumps(self.props.as_dict()["resource"], sort_keys=True, default=repr)
        return hashlib.sha256(text.encode()).hexdigest()

    @attribute("current_size", "integer")
    def current_size(self) -> int:
        """How many members there are."""
        return len(self.built_names())

    @attribute("outputs", "map")
    def outputs(self, *path: Any) -> dict[str, Any]:
        """A map of each member's name to one of its attributes, as in `[group, outputs, NAME]`."""
        if not path:
            raise InvalidValue("the name of a member's attribute must follow")
        return {name: self.child.attribute(name, path) for name in self.built_names()}

    @attribute("outputs_list", "list")
    def outputs_list(self, *path: Any) -> list[Any]:
        """One attribute of every member, as in `[group, outputs_list, NAME]`."""
        return list(self.outputs(*path).values())

    # As in Heat, these two ignore the keys that follow their names.

    @attribute("refs", "list")
    def refs(self, *ignored: Any) -> list[Any]:
        """The members' references, in order."""
        return list(self.refs_map().values())

    @attribute("refs_map", "map")
    def refs_map(self, *ignored: Any) -> dict[str, Any]:
        """The members' references, by their names."""
        return {name: self.child.reference(name) for name in self.built_names()}

    def attribute(self, name: str, *path: Any) -> Any:
        if not name.startswith("resource."):
            return super().attribute(name, *path)
        self.member_names()  # raises if their number is not known
        _, index, *rest = name.split(".", 2)
        members = {str(at): member for at, member in enumerate(self.built_names())}
        if index not in members:
            raise InvalidValue(f"the group {self.name!r} has no member {index!r}")
        return self.inner(".".join(["resource", members[index], *rest]), *path)

    def attribute_names(self) -> list[str]:
        return ["current_size", "refs", "refs_map"]


class AwsAutoScalingGroup(ScalingGroup, instance_group.Instances):
    """Servers from one launch configuration, whose number scaling policies change.

    It treats its servers and load balancers as an `OS::Heat::InstanceGroup` does. A new launch
    configuration reaches existing members only with an `AutoScalingRollingUpdate` policy.
    """

    class Properties(instance_group.InstancesProperties):
        configuration: str | None = prop(
            "A launch configuration in the same stack.",
            name="LaunchConfigurationName",
            default=None,
            update=True,
        )
        model: str | None = prop(
            "Instead, a server whose image, flavor, key pair and security groups to use.",
            name="InstanceId",
            default=None,
            constraint="nova.server",
            update=True,
        )
        min_size: int = prop(_MIN, name="MinSize", min=0, update=True)
        max_size: int = prop(_MAX, name="MaxSize", min=0, update=True)
        desired: int | None = prop(_DESIRED, name="DesiredCapacity", default=None, update=True)
        cooldown: int | None = prop(_COOLDOWN, name="Cooldown", default=None, update=True)
        subnets: list[str] | None = prop(
            "The one subnet to put the servers on.",
            name="VPCZoneIdentifier",
            default=None,
            max=1,
            update=True,
        )
        grace: int | None = prop(
            "Seconds before the first check.", name="HealthCheckGracePeriod", unsupported=_NO_HEALTH
        )
        check: str | None = prop("Who checks.", name="HealthCheckType", unsupported=_NO_HEALTH)

    class UpdatePolicy(instance_group.Instances.UpdatePolicy):
        rolling_update: instance_group.RollingUpdate | None = prop(
            "Bring existing servers to a new launch configuration, in batches.",
            name="AutoScalingRollingUpdate",
            default=None,
        )

    def validate(self) -> None:
        if (self.props.configuration is None) == (self.props.model is None):
            raise InvalidValue("give either a LaunchConfigurationName or an InstanceId")
        super().validate()

    def handle_create(self) -> Task:
        self._read_model()
        yield from super().handle_create()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        self._read_model()
        yield from super().handle_update(before, changed)

    def launch(self) -> tuple[dict[str, Any], Any]:
        if self.props.model is None:
            return super().launch()
        return self.recall("models", {}).get(self.props.model, NOT_YET_READ), None

    def metering_keys(self) -> list[str]:
        return [*super().metering_keys(), "metering.AutoScalingGroupName"]

    def common(self, name: str) -> dict[str, Any]:
        subnets = self.props.subnets
        return {
            **super().common(name),
            "SubnetId": next(iter(subnets or ()), None) if is_known(subnets) else Unknown(),
        }

    def _read_model(self) -> None:
        """Store the settings of the server in `InstanceId`, so the group can scale once it is gone."""
        model, known = self.props.model, self.recall("models", {})
        if model is not None and model not in known:
            self.remember("models", {**known, model: read_model(self.cloud, model)})
