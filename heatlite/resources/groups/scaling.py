"""The base class of both auto scaling groups, which chooses the members and resizes on a signal.

A group is a nested stack whose resources are its members. The template gives only the bounds and perhaps a
desired size, and a scaling policy then changes the size by calling `scale`.
"""

import dataclasses
import hashlib
import itertools
import math
import string
from collections.abc import Callable, Container, Iterator
from typing import Any

from heatlite.plugin import (
    HeatResource,
    InvalidValue,
    Member,
    NotKnownYet,
    ResourceFailure,
    is_known,
)
from heatlite.resources.groups.group import Group, in_order, tagged_number
from heatlite.scheduler import Task, wall_time

_SIGNALS_KEPT = 10


class ScalingGroup(Group):
    """The base of both auto scaling groups.

    It stores its members' names with the template's sizes as "kept", and so keeps its size from one operation
    to the next. "former" is that record from before the sizes last changed, for a rollback. "signals" are the
    ids of the last signals that it accepted, and "cool_at" is when its cooldown ends. A new member gets a
    higher number than all the others.
    """

    is_interchangeable = True
    #: Whether a resize is running. This is not stored, so that no crash can leave it set.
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
        """Return the names that the members should have. Raises `NotKnownYet` for an unknown size.

        The group keeps its present size, within the bounds, unless the template has a new desired size.
        """
        if not is_known(self._sizes()):
            raise NotKnownYet
        desired, kept = self.props.desired, self._kept()
        if kept and desired in (None, kept["desired"]):
            return self._choose(len(kept["names"]))
        return self._choose(desired or 0)

    def new_names(self, taken: Container[str]) -> Iterator[str]:
        """Return names for new members that no other group under the root stack uses.

        Clients such as Tacker find a member by its name alone. The letters come from the group's
        path, so that a plan can show the same names.
        """
        digest = hashlib.sha256(self.host.path.encode()).digest()
        tag = "".join(string.ascii_lowercase[byte % 26] for byte in digest[:8])
        first = max(map(tagged_number, self._kept().get("names", [])), default=-1) + 1
        numbered = (f"{tag}-{number}" for number in itertools.count(first))
        arriving = self.child.arriving_names()
        names = itertools.chain(in_order(arriving), (n for n in numbered if n not in arriving))
        return (name for name in names if name not in taken)

    def handle_import(self, in_heat: HeatResource) -> None:
        super().handle_import(in_heat)
        self._keep(list(in_heat.members))

    def child_edited(self, names: list[str]) -> None:
        """Store the members that a client's direct update of the nested stack has left."""
        self._keep(in_order(names))

    def handle_create(self) -> Task:
        yield from super().handle_create()
        self._cool_down(None)
        self._keep(self.child.resource_names())

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        yield from super().handle_update(before, changed)
        self._keep(self.child.resource_names())

    def scale(self, new_size: Callable[[int], int], cooldown: float | None) -> Task:
        """Resize the group for a policy's signal. Raises `InvalidValue` if the signal is dropped.

        `new_size` computes the size from the present one. `cooldown` is the policy's, if it has one.
        """
        signal, accepted = self.host.signal_id, self.recall("signals", [])
        if signal in accepted[:-1]:
            # This signal was delivered again, and a later one has been accepted since.
            return
        if self._is_scaling:
            raise InvalidValue(f"the group {self.name!r} is being resized")
        # A signal that is delivered again after a crash resumes its resize; it does not scale twice.
        if signal not in accepted:
            if (left := self._cooldown_left(cooldown)) > 0:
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
                # `_keep` saves this in the same transaction as the members' names.
                self.host.data["signals"] = [*accepted, signal][-_SIGNALS_KEPT:]
                self._keep(names)
            yield from self._resize()
            self._cool_down(cooldown)
        finally:
            self._is_scaling = False

    def _resize(self) -> Task:
        """Add and remove members. Failed members are replaced too, unless the group shrinks."""
        definition, stored = self.child_definition(), self.child.stored_members()
        members, failure = dict(definition.members), None
        shrinks = len(stored) > len(members)
        for name in members.keys() & stored.keys():
            if stored[name].healthy or stored[name].protected or (shrinks and stored[name].failed):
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
        """Start a cooldown of that many seconds, or of the group's own length if None."""
        seconds = self.props.cooldown if seconds is None else seconds
        self.host.data["cooldown"] = seconds or 0
        self.remember("cool_at", wall_time() + (seconds or 0))

    def _cooldown_left(self, of_policy: float | None) -> float:
        """Return the seconds of cooldown that are left, even if the clock was set back."""
        # Earlier releases did not store the length.
        length = self.recall("cooldown", max(self.props.cooldown or 0, of_policy or 0))
        if self.recall("cool_at", 0) > wall_time() + length:
            # The clock was set back.
            self._cool_down(length)
        return float(self.recall("cool_at", 0) - wall_time())

    def _keep(self, names: list[str]) -> None:
        """Store the members' names with the template's sizes. If those changed, save the old record."""
        if not self._is_current(kept := self.recall("kept", {})):
            self.host.data["former"] = kept
        self.remember("kept", {"names": names, **self._sizes()})

    def _kept(self) -> dict[str, Any]:
        """Return the stored names and bounds. In a rollback, those from before the update."""
        former = self.recall("former", {})
        returns = self.host.going_back and self._is_current(former)
        return dict(former if returns else self.recall("kept", {}))

    def _is_current(self, kept: dict[str, Any]) -> bool:
        """Whether that record was stored under the sizes that the template has now."""
        return self._sizes().items() <= kept.items()

    def _sizes(self) -> dict[str, Any]:
        props = self.props
        return {"min": props.min_size, "max": props.max_size, "desired": props.desired}

    def _choose(self, size: int) -> list[str]:
        """Return the members' names for that size, kept within the bounds.

        Failed members are dropped first, then the oldest, and protected ones last.
        """
        size = min(max(size, self.props.min_size), self.props.max_size)
        self.child.reserve(size)
        stored, kept = self.child.stored_members(), self._kept().get("names", [])
        oldest_first = sorted(
            (name for name in kept if name in stored), key=lambda name: stored[name].created_at
        )
        # Members outside `kept` are being deleted, or come from an unfinished update. They come
        # last.
        present = [*reversed(oldest_first), *in_order(stored.keys() - kept)]
        present.sort(
            key=lambda n: (not stored[n].protected, stored[n].failed, not stored[n].created)
        )
        return self.first_names(size, [*present, *kept])
