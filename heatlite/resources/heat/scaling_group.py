"""OS::Heat::AutoScalingGroup and AWS::AutoScaling::AutoScalingGroup."""

import dataclasses
import itertools
import math
from collections.abc import Callable
from typing import Any

from heatlite.plugin import (
    ChildDefinition,
    Former,
    InvalidValue,
    Member,
    NotKnownYet,
    ResourceFailure,
    Schema,
    Unknown,
    attribute,
    is_known,
    prop,
)
from heatlite.resources.heat import instance_group, resource_group
from heatlite.resources.heat.group import Batches, Group, in_order
from heatlite.resources.nova.launch_configuration import NOT_YET_READ, read_model
from heatlite.scheduler import Task, wall_time

_MIN, _MAX = "The fewest members.", "The most members."
_DESIRED = "How many members to have now; by default the fewest. Signals then change the size."
_COOLDOWN = "Seconds after its creation, and after scaling, in which signals are dropped."
_NO_HEALTH = "nothing watches the members' health: use an alarm"
_SIGNALS_KEPT = 10


class ScalingGroup(Group):
    """The group remembers its members, and so its size, from one operation to the next. Numbers
    go on counting up, so that their order is that of the members' ages."""

    #: Not stored, so that no crash can leave it set.
    _is_scaling = False

    def validate(self) -> None:
        props = self.props
        if props.min_size > props.max_size:
            raise InvalidValue(f"the minimum size, {props.min_size}, is above the maximum")
        if props.desired is not None and not props.min_size <= props.desired <= props.max_size:
            raise InvalidValue(
                f"the desired capacity, {props.desired}, is not between the minimum and the "
                f"maximum size, {props.min_size} and {props.max_size}"
            )
        super().validate()

    def member_names(self) -> list[str]:
        """Raises `NotKnownYet` if their number is not known."""
        if not is_known(self._sizes()):
            raise NotKnownYet
        desired, kept = self.props.desired, self._kept()
        if kept and desired in (None, kept["desired"]):
            return self._choose(len(kept["names"]))
        return self._choose(desired or 0)

    def handle_import(self, former: Former) -> None:
        super().handle_import(former)
        self._keep(list(former.members))

    def handle_create(self) -> Task:
        yield from super().handle_create()
        self._cool_down(None)
        self._keep(self.child.resource_names())

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from super().handle_update(before, changed)
        self._keep(self.child.resource_names())

    def scale(self, new_size: Callable[[int], int], cooldown: float | None) -> Task:
        """A policy's answer to a signal. Raises `InvalidValue` if the signal is dropped."""
        signal, accepted = self.host.signal_id, self.recall("signals", [])
        if signal in accepted[:-1]:
            return
        if self._is_scaling:
            raise InvalidValue(f"the group {self.name!r} is being resized")
        # One that a crash has made come again only finishes its work.
        if signal not in accepted:
            if (left := self.recall("cool_at", 0) - wall_time()) > 0:
                raise InvalidValue(
                    f"the group {self.name!r} is cooling down for another {math.ceil(left)} s"
                )
            before = self.member_names()
            names = self._choose(new_size(len(before)))
            stored = self.child.stored_members()
            if held := [
                n for n in before if n not in names and n in stored and stored[n].protected
            ]:
                raise InvalidValue(
                    f"it would delete the protected member {held[0]} of {self.name!r}"
                )
            if len(names) == len(before) and names == list(self.in_service()):
                self.host.report(f"the size stays at {len(names)}")
                return
            self.host.report(f"scaling from {len(before)} to {len(names)}")
        self._is_scaling = True
        try:
            if signal not in accepted:
                # In one commit with the members.
                self.host.data["signals"] = [*accepted, signal][-_SIGNALS_KEPT:]
                self._keep(names)
            yield from self._resize()
            self._cool_down(cooldown)
        finally:
            self._is_scaling = False

    def _resize(self) -> Task:
        """Members that work are left alone. Failed ones are replaced, unless the group shrinks."""
        definition, stored = self.child_definition(), self.child.stored_members()
        members, failure = dict(definition.members), None
        shrinks = len(stored) > len(members)
        for name in members.keys() & stored.keys():
            if stored[name].sound or stored[name].protected or (shrinks and stored[name].failed):
                members[name] = Member(stored[name].type, untouched=True)
        try:
            yield from self.child.converge(dataclasses.replace(definition, members=members))
        except ResourceFailure as error:
            failure = error
        yield from self.members_changed()
        yield from self.child.clean_up()
        if failure is not None:
            raise failure

    def _cool_down(self, seconds: float | None) -> None:
        seconds = self.props.cooldown if seconds is None else seconds
        self.remember("cool_at", wall_time() + (seconds or 0))

    def _keep(self, names: list[str]) -> None:
        if not self._is_current(kept := self.recall("kept", {})):
            self.host.data["former"] = kept
        self.remember("kept", {"names": names, **self._sizes()})

    def _kept(self) -> dict[str, Any]:
        """A rollback returns to the members that signals had given the group."""
        former = self.recall("former", {})
        returns = self.host.going_back and self._is_current(former)
        return dict(former if returns else self.recall("kept", {}))

    def _is_current(self, kept: dict[str, Any]) -> bool:
        return self._sizes().items() <= kept.items()

    def _sizes(self) -> dict[str, Any]:
        props = self.props
        return {"min": props.min_size, "max": props.max_size, "desired": props.desired}

    def _choose(self, size: int) -> list[str]:
        """That many names, within the bounds. Failed members are left out first, then the oldest,
        and protected ones last."""
        size = min(max(size, self.props.min_size), self.props.max_size)
        self.child.reserve(size)
        stored, kept = self.child.stored_members(), self._kept().get("names", [])
        oldest_first = sorted(
            (name for name in kept if name in stored), key=lambda name: stored[name].created_at
        )
        # The others are leaving, or were begun by an update that did not end: its spares come last.
        present = [*reversed(oldest_first), *in_order(stored.keys() - kept)]
        present.sort(
            key=lambda n: (not stored[n].protected, stored[n].failed, not stored[n].created)
        )
        first = max((int(name) + 1 for name in kept if name.isdecimal()), default=0)
        unbuilt = itertools.chain(kept, map(str, itertools.count(first)))
        names = itertools.chain(present, (name for name in unbuilt if name not in stored))
        return in_order(itertools.islice(names, size))


class AutoScalingGroup(ScalingGroup):
    """Resources of one definition, whose number scaling policies change.

    The attribute `resource.N` is the reference of the Nth member, from 0, and `resource.N.NAME`
    one of its attributes.
    """

    class Properties(Schema):
        resource: resource_group.MemberDefinition = prop(
            "The definition of each member.", update=True
        )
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
        return ChildDefinition(members=members, source=("resource",), partial=partial)

    def member(self, name: str) -> Member:
        definition = self.props.resource
        return Member(definition.type, definition.properties, definition.metadata)

    def update_batches(self) -> Batches:
        policy = self.props.rolling_updates
        return Batches(policy.max_batch_size, policy.pause_time, policy.min_in_service)

    @attribute("current_size", "integer")
    def current_size(self) -> int:
        """How many members there are."""
        return len(self.built_names())

    @attribute("outputs", "map")
    def outputs(self, *path: Any) -> dict[str, Any]:
        """The attribute that is named next, for each member by its name."""
        if not path:
            raise InvalidValue("the name of a member's attribute must follow")
        return {name: self.child.attribute(name, path) for name in self.built_names()}

    @attribute("outputs_list", "list")
    def outputs_list(self, *path: Any) -> list[Any]:
        """The attribute that is named next, for each member in order."""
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
    """Servers from one launch configuration, whose number scaling policies change."""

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
        rolling: instance_group.RollingUpdate | None = prop(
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
        if not is_known(self.child.id):
            # The members' tags hold the id, which the group has once its stack exists.
            yield from self.child.converge(ChildDefinition())
        yield from super().handle_create()

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        self._read_model()
        yield from super().handle_update(before, changed)

    def launch(self) -> tuple[dict[str, Any], Any]:
        if self.props.model is None:
            return super().launch()
        return self.recall("models", {}).get(self.props.model, NOT_YET_READ), None

    def common(self) -> dict[str, Any]:
        # By this tag an alarm finds the group's measurements.
        own = {"Key": "metering.AutoScalingGroupName", "Value": self.child.id}
        tags = self.props.given().get("Tags", [])
        subnets = self.props.subnets
        return {
            "Tags": [*tags, own] if isinstance(tags, list) else tags,
            "SubnetId": next(iter(subnets or ()), None) if is_known(subnets) else Unknown(),
        }

    def _read_model(self) -> None:
        """Each is read once: the group must still scale, or roll back, when the server is gone."""
        model, known = self.props.model, self.recall("models", {})
        if model is not None and model not in known:
            self.remember("models", {**known, model: read_model(self.cloud, model)})
