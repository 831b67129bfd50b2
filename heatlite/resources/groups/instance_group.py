"""The resource type OS::Heat::InstanceGroup, and its base, shared with the AWS auto scaling group."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

from heatlite.plugin import (
    ChildDefinition,
    HeatResource,
    InvalidValue,
    Member,
    NotKnownYet,
    Resource,
    Schema,
    StoredMember,
    attribute,
    is_known,
    prop,
)
from heatlite.resources.groups.group import Batches, Group, in_order, tagged_number
from heatlite.resources.key_value import KeyValue
from heatlite.scheduler import Task

_INSTANCE = "AWS::EC2::Instance"
_DURATION = r"PT(?:(\d{1,9})H)?(?:(\d{1,9})M)?(?:(\d{1,9})S)?"


class RollingUpdate(Schema):
    """A rolling update policy, in CloudFormation's spelling."""

    batch_size: int = prop(
        "The most members to change at a time.", name="MaxBatchSize", default=1, min=1
    )
    min_in_service: int = prop(
        "The fewest members to leave working.", name="MinInstancesInService", default=0, min=0
    )
    pause: str = prop(
        "The time between batches, such as PT1M30S.",
        name="PauseTime",
        default="PT0S",
        pattern=_DURATION,
    )

    def batches(self) -> Batches:
        match = re.fullmatch(_DURATION, self.pause)
        assert match is not None
        hours, minutes, seconds = map(int, match.groups("0"))
        return Batches(self.batch_size, hours * 3600 + minutes * 60 + seconds, self.min_in_service)


class InstancesProperties(Schema):
    """The properties that an instance group and an AWS auto scaling group have in common."""

    zones: list[Any] = prop(
        "The availability zones to spread the servers over; any if empty.",
        name="AvailabilityZones",
        update=True,
    )
    balancers: list[Any] | None = prop(
        "Load balancers in the same stack, to be told of the servers.",
        name="LoadBalancerNames",
        default=None,
        update=True,
    )
    tags: list[KeyValue] | None = prop(
        "Metadata for every server.", name="Tags", default=None, update=True
    )


class Instances(Group):
    """The base of groups of servers that are made from a launch configuration.

    It also tells the group's load balancers of the members.
    """

    is_interchangeable = True

    class UpdatePolicy(Schema):
        rolling_update: RollingUpdate | None = prop(
            "Bring existing servers to a new launch configuration, in batches.",
            name="RollingUpdate",
            default=None,
        )

    def member_names(self) -> list[str]:
        """Return the names that the members should have.

        Raises `NotKnownYet` for an unknown size.
        """
        raise NotImplementedError

    def launch(self) -> tuple[dict[str, Any], Any]:
        """The properties and the metadata that a new server starts from."""
        found: Any = self.host.sibling(self.props.configuration)
        if not hasattr(found, "instance_properties"):
            cause = f"{self.props.configuration!r} is not a launch configuration in this stack"
            raise InvalidValue(cause, "LaunchConfigurationName")
        return found.instance_properties(), found.host.metadata

    def metering_keys(self) -> list[str]:
        """Return the keys of the tags that hold the group's id, by which alarms find measurements."""
        tags = self.props.given().get("Tags", [])
        has_own = is_known(tags) and any(tag["Key"].startswith("metering.") for tag in tags)
        return ["metering.groupname"] if self._is_tagged() and not has_own else []

    def common(self, name: str) -> dict[str, Any]:
        """Return the properties that existing servers get too, even without a rolling update."""
        tags = self.props.given().get("Tags", [])
        if isinstance(tags, list) and self.child.takes(name, _INSTANCE, "Tags"):
            tags = [*tags, *({"Key": key, "Value": self.child.id} for key in self.metering_keys())]
        return {"Tags": tags or None}

    def needs(self) -> Iterable[Hashable]:
        """Wait for the launch configuration and the load balancers, which are named as plain text."""
        balancers = self.props.balancers if isinstance(self.props.balancers, list) else []
        return [name for name in (self.props.configuration, *balancers) if isinstance(name, str)]

    def validate(self) -> None:
        self._balancers()

    def child_definition(self) -> ChildDefinition:
        try:
            names = self.member_names()
        except NotKnownYet:
            return ChildDefinition(members={"0": self.member("0")}, partial=True)
        self.launch()
        stored = self.child.stored_members()
        rolls = any(policy is not None for policy in self.host.update_policy.values())
        return ChildDefinition(
            members={name: self._successor(name, stored.get(name), rolls) for name in names}
        )

    def member(self, name: str) -> Member:
        properties, metadata = self.launch()
        if zones := self._zones(name):
            index = int(name) if name.isdecimal() else max(tagged_number(name), 0)
            properties = {**properties, "AvailabilityZone": zones[index % len(zones)]}
        return Member(_INSTANCE, _set({**properties, **self.common(name)}), metadata)

    def handle_import(self, in_heat: HeatResource) -> None:
        super().handle_import(in_heat)
        self.remember("tagged", False)

    def handle_create(self) -> Task:
        self.remember("tagged", self._is_tagged())
        if not is_known(self.child.id):
            # The members' tags hold the id, which the group has once its stack exists.
            yield from self.child.converge(ChildDefinition())
        yield from super().handle_create()

    def members_changed(self) -> Task:
        """Give each load balancer the members that are in service now."""
        for balancer in self._balancers():
            yield from self.host.balance(balancer, list(self.in_service().values()))

    def child_outputs(self, read: list[list[Any]]) -> dict[str, Any]:
        outputs = {"references": self.member_functions()}
        if any(name == "InstanceList" for name, *_ in read):
            outputs["InstanceList"] = self.member_functions("PublicIp")
        return outputs

    @attribute("InstanceList", "string")
    def instance_list(self) -> str | None:
        """The servers' addresses, joined by commas."""
        addresses = [self.child.attribute(name, ["PublicIp"]) for name in self.built_names()]
        if not is_known(addresses):
            raise NotKnownYet
        return ",".join(address or "0.0.0.0" for address in addresses) or None

    def _is_tagged(self) -> bool:
        """Whether members get the tag with the group's name.

        An earlier release's servers lack it, whether they are stored or adopted, and adding it
        would change every one.
        """
        if (decided := self.recall("tagged")) is not None:
            return bool(decided)
        return not (self.host.created or self.child.arriving_names())

    def _successor(self, name: str, stored: StoredMember | None, rolls: bool) -> Member:
        """Return the definition that a member should have after the update.

        A healthy server stays in its zone. Without a rolling update it also keeps its launch
        configuration.
        """
        new = self.member(name)
        if stored is None or stored.failed or not stored.created:
            return new
        zone = stored.properties.get("AvailabilityZone")
        if not is_known(zones := self._zones(name)):
            raise NotKnownYet
        if zones and zone not in zones:
            return new
        kept = new if rolls else stored
        zone = zone if self.child.takes(name, _INSTANCE, "AvailabilityZone") else None
        properties = {**kept.properties, "AvailabilityZone": zone, **self.common(name)}
        return Member(new.type, _set(properties), kept.metadata)

    def _zones(self, name: str) -> list[Any]:
        """Return the zones that a member may be in, or none if its type takes no zone.

        Heat passes no zone, so a template that stands in for the instance type may lack that
        parameter.
        """
        if not self.child.takes(name, _INSTANCE, "AvailabilityZone"):
            return []
        return [zone for zone in self.props.zones if zone not in ("", None)]

    def _balancers(self) -> list[Resource]:
        balancers = []
        for index, name in enumerate(self.props.balancers or ()):
            found = None if isinstance(name, dict | list) else self.host.sibling(name)
            if found is None or not found.handles("reload"):
                cause = f"{found.name if found else name!r} is not a load balancer in this stack"
                raise InvalidValue(cause, "LoadBalancerNames", index)
            balancers.append(found)
        return balancers


class InstanceGroup(Instances):
    """A number of `AWS::EC2::Instance` servers, made from one launch configuration.

    A lower `Size` removes failed members first, and then those with the highest numbers. A new
    launch configuration applies only to new members, unless the group has a `RollingUpdate` policy.
    `Tags` reach all members.

    Members are numbered, so that a plan can name them. New ones are spread over `AvailabilityZones`,
    which Heat ignores, and a member whose zone is no longer listed is replaced.

    Each resource in `LoadBalancerNames` is given the members whenever they change: after the new
    ones are up, and before the old ones are deleted. Plans do not show this. It must be an
    `AWS::ElasticLoadBalancing::LoadBalancer`, or of a type that defines `handle_reload`, and
    several groups may share it. When a group is removed or no longer lists it, the balancer loses
    that group's members once the rest of the stack is built.
    """

    class Properties(InstancesProperties):
        size: int = prop("How many servers.", name="Size", min=0, update=True)
        configuration: str = prop(
            "A launch configuration in the same stack.", name="LaunchConfigurationName", update=True
        )

    def member_names(self) -> list[str]:
        if not is_known(self.props.size):
            raise NotKnownYet
        self.child.reserve(self.props.size)
        stored = self.child.stored_members()
        best_first = sorted(
            in_order(stored),
            key=lambda name: (
                stored[name].failed,
                stored[name].leaving or not stored[name].created,
            ),
        )
        return self.first_names(self.props.size, [*best_first, *self.recall("names", [])])

    def handle_import(self, in_heat: HeatResource) -> None:
        super().handle_import(in_heat)
        self.remember("names", list(in_heat.members))

    def members_changed(self) -> Task:
        # Store the names for an adoption, which begins with no stored members.
        self.remember("names", list(self.in_service()))
        return super().members_changed()


def _set(properties: dict[str, Any]) -> dict[str, Any]:
    """Return the properties that are not None."""
    return {name: value for name, value in properties.items() if value is not None}
