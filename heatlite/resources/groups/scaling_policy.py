"""The resource types that alarms trigger: the Heat and AWS scaling policies, and HARestarter."""

import contextlib
import math
from collections.abc import Hashable, Iterable
from fractions import Fraction
from typing import Any, ClassVar

from heatlite.plugin import InvalidValue, NotKnownYet, Resource, Schema, attribute, is_known, prop
from heatlite.resources.groups.scaling import ScalingGroup
from heatlite.scheduler import Task

_GROUP = "An auto scaling group in the same stack."
_KIND = "Whether the adjustment is a number of members, the new size, or a percentage."
_AMOUNT = "The adjustment. A negative one shrinks the group."
_STEP = "The fewest members that a percentage adds or removes."
_COOLDOWN = "Seconds after this policy has scaled in which the group drops signals."


class Trigger(Resource):
    """A resource that acts on another in its stack, the `target`, when it is signalled."""

    resumable = True
    target_kind: ClassVar[type[Resource]] = Resource
    target_noun: ClassVar[str] = "a resource"

    def act(self) -> Task:
        """Return the task that acts on the target when a signal counts."""
        raise NotImplementedError

    def needs(self) -> Iterable[Hashable]:
        """Wait for the target, which a template may name as plain text."""
        return [self.props.target] if isinstance(self.props.target, str) else []

    def update_alters(self, attribute: str, changed: set[str]) -> bool:
        return False

    def target(self) -> Any:
        """Return the resource to act on.

        Raises `InvalidValue` if it is missing or of the wrong type.
        """
        found = self.host.sibling(self.props.target)
        if not isinstance(found, self.target_kind):
            name = found.name if found else self.props.target
            raise InvalidValue(f"{name!r} is not {self.target_noun} in the same stack")
        return found

    def foresee(self) -> Iterable[str]:
        """Warn in a plan if the target is missing, or if nothing serves the trigger's URL."""
        try:
            with contextlib.suppress(NotKnownYet):
                self.target()
        except InvalidValue as error:
            yield f"no signal to {self.name!r} will count: {error}"
        if self.host.signal_url("cfn") is None:
            yield (
                f"nothing serves the URL of {self.name!r}, so it is null and no alarm can call it: "
                "use `heatlite signal`"
            )

    def handle_signal(self, details: Any) -> Task:
        # An alarm also signals when its state becomes "ok" or "insufficient data".
        if isinstance(details, dict):
            state = details.get("current", details.get("state", "alarm"))
            if str(state).lower() != "alarm":
                raise InvalidValue("the alarm's state is not 'alarm'")
        yield from self.act()


class AwsTrigger(Trigger):
    """A trigger in CloudFormation's style, whose reference is its signed URL."""

    def reference(self) -> Any:
        """Return the URL, since templates list this reference among an alarm's actions."""
        return self.url() or self.name

    @attribute("AlarmUrl", "string", predictable=True)
    def url(self) -> str | None:
        """A signed URL that triggers it; null if nothing serves that."""
        return self.host.signal_url("cfn")


class Policy(Trigger):
    """The base of both scaling policies, which computes a group's new size and resizes the group."""

    target_kind = ScalingGroup
    target_noun = "an auto scaling group"

    def validate(self) -> None:
        props = self.props
        if props.step is not None and is_known(props.step) and not self._is("percent"):
            raise InvalidValue("a minimum step goes only with an adjustment in percent")

    def act(self) -> Task:
        yield from self.target().scale(self._new_size, self.props.cooldown)

    def _new_size(self, size: int) -> int:
        amount = Fraction(str(self.props.amount))
        if self._is("exact"):
            return math.trunc(amount)
        if self._is("change") or not amount:
            return size + math.trunc(amount)
        step: int = max(math.floor(size * abs(amount) / 100), self.props.step or 0, 1)
        return size + step if amount > 0 else size - step

    def _is(self, kind: str) -> bool:
        """Whether the adjustment type begins with that word, in Heat's spelling or in AWS's."""
        return bool(self.props.kind.lower().startswith(kind))


class ScalingPolicy(Policy):
    """Changes the size of an auto scaling group when it is signalled.

    The new size stays between the group's minimum and maximum. A percentage rounds towards zero,
    but moves by at least one member, or by `min_adjustment_step`.

    New members start together, and one that fails stops no other. Attributes and load balancers
    list only the others, and the next `apply`, or the next signal that does not shrink the group,
    replaces it. A signal that would have to delete a protected member is refused.

    After a resize has succeeded, all of the group's policies drop signals for this policy's
    `cooldown`, or else the group's. A signal is dropped during a resize too, and if it comes from
    an alarm whose state is not `alarm`. A signal to a resource inside the group waits for the resize.

    Scaling leaves the stack's status alone, and refreshes its outputs and metadata. A property that
    refers to the group follows at the next `apply`. After a crash, the next `signal` or `apply`
    finishes the resize.

    A POST to `alarm_url`, which is signed and never expires, triggers the policy. `signal_url`
    takes a token of the project instead. Both act with the stack's stored trust, and are null
    without the service.
    """

    class Properties(Schema):
        target: str = prop(_GROUP, name="auto_scaling_group_id")
        kind: str = prop(
            _KIND,
            name="adjustment_type",
            choices=["change_in_capacity", "exact_capacity", "percent_change_in_capacity"],
            update=True,
        )
        amount: float = prop(_AMOUNT, name="scaling_adjustment", update=True)
        step: int | None = prop(_STEP, name="min_adjustment_step", default=None, min=0, update=True)
        cooldown: float | None = prop(_COOLDOWN, default=None, update=True)

    def handle_create(self) -> None:
        self.physical_id = self.host.unique_id

    @attribute("alarm_url", "string", predictable=True)
    def alarm_url(self) -> str | None:
        """A signed URL that triggers it; null if nothing serves that."""
        return self.host.signal_url("cfn")

    @attribute("signal_url", "string", predictable=True)
    def signal_url(self) -> str | None:
        """A URL that triggers it, given a token; null if nothing serves that."""
        return self.host.signal_url("heat")


class AwsScalingPolicy(Policy, AwsTrigger):
    """A scaling policy, described as in CloudFormation.

    It behaves like an `OS::Heat::ScalingPolicy`. Its reference is its URL, or without the service
    its name.
    """

    class Properties(Schema):
        target: str = prop(_GROUP, name="AutoScalingGroupName")
        kind: str = prop(
            _KIND,
            name="AdjustmentType",
            choices=["ChangeInCapacity", "ExactCapacity", "PercentChangeInCapacity"],
            update=True,
        )
        amount: int = prop(_AMOUNT, name="ScalingAdjustment", update=True)
        step: int | None = prop(_STEP, name="MinAdjustmentStep", default=None, min=0, update=True)
        cooldown: int | None = prop(_COOLDOWN, name="Cooldown", default=None, update=True)


class Restarter(AwsTrigger):
    """Replaces a resource, and all that depends on it, when it is signalled.

    It does not ask first, and is replaced itself too. A nested stack or group that depends on the
    resource is only updated. A scaling group that is restarted begins again at its desired
    capacity. A wait condition does not wait for the new server, as it does with `heatlite restart`.

    A second signal during the restart is dropped. If the restart fails, the next signal continues
    it.
    """

    class Properties(Schema):
        target: str = prop("A resource in the same stack.", name="InstanceId")

    def act(self) -> Task:
        return self.host.restart(self.props.target)
