"""The base classes of all group types, such as OS::Heat::ResourceGroup and the auto scaling groups.

A group is a nested stack whose resources are its members. This module builds or changes them, all
at once or in the batches of a rolling update. A spare is an extra member that exists only during
such an update, to keep enough members in service.
"""

import dataclasses
import itertools
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from heatlite.plugin import (
    ChildDefinition,
    HeatResource,
    InvalidValue,
    Member,
    StackResource,
    StoredMember,
    attribute,
)
from heatlite.scheduler import Task, sleep, wall_time

#: The name of a scaling group's member: letters that stand for the group, and a number.
_TAGGED = re.compile(r"[a-z]{8}-([0-9]{1,9})")


@dataclass(frozen=True)
class Batches:
    """The settings of a rolling update.

    They say how many members to build at a time, the seconds between batches, and how many members
    to leave working.
    """

    size: int
    pause: float = 0
    min_in_service: int = 0


@dataclass
class _Progress:
    """The members' states during a rolling update, so that each batch need read only its own."""

    #: The references of the members that work, by name and in order.
    working: dict[str, Any]
    #: The members beyond the final ones, in order.
    surplus: list[str]
    #: Whether a batch has gone through all members, and removed whatever an earlier update left.
    is_cleaned_up: bool = False

    def note(self, names: Iterable[str], stored: Mapping[str, StoredMember]) -> None:
        """Update the members with these names from their stored state."""
        has_grown = False
        for name in names:
            if name in stored and stored[name].healthy:
                has_grown |= name not in self.working
                self.working[name] = stored[name].reference
            else:
                self.working.pop(name, None)
        if has_grown:
            self.working = {name: self.working[name] for name in in_order(self.working)}


class Group(StackResource):
    """The base of all groups: a nested stack of numbered members.

    Batches are worked out from the stored members, never from a counter, so the same code updates,
    continues after a crash, and rolls back.
    """

    #: Set for a group that is imported from Heat. Its members exist already, so it needs no batches.
    _is_imported = False
    #: Whether any member can stand in for any other, as the servers of an instance group can.
    is_interchangeable: ClassVar[bool] = False
    #: During a rolling update: the members whose places go to new ones. They are never chosen.
    retiring: frozenset[str] = frozenset()
    #: Set while it is built or changed in batches.
    _progress: _Progress | None = None

    def member(self, name: str) -> Member:
        """Return the definition of a new member with that name."""
        raise NotImplementedError

    def create_batches(self) -> Batches | None:
        return self._policy_batches("batch_create")

    def update_batches(self) -> Batches | None:
        return self._policy_batches("rolling_update")

    def updates_in_batches(self) -> bool:
        return self.update_batches() is not None

    def reserved_names(self) -> set[str]:
        """Names that no member may take."""
        return set()

    def new_names(self, taken: Container[str]) -> Iterator[str]:
        """Return an endless series of names for new members, skipping those that are `taken`."""
        return (name for name in map(str, itertools.count()) if name not in taken)

    def first_names(self, count: int, preferred: Iterable[str]) -> list[str]:
        """Return `count` names, sorted. The `preferred` ones are used before any new one."""
        known = dict.fromkeys(preferred)
        staying = (name for name in known if name not in self.retiring)
        return in_order(itertools.islice(itertools.chain(staying, self.new_names(known)), count))

    def members_changed(self) -> Task:
        """A task for subclasses, run when new members are up and before the replaced ones are deleted."""
        yield from ()

    def handle_import(self, in_heat: HeatResource) -> None:
        self._is_imported = True

    def handle_create(self) -> Task:
        definition = self.child_definition()
        if (batches := self.create_batches()) and not self._is_imported:
            yield from self._in_batches(definition, batches, self.child.outdated(definition))
        yield from self._converge(definition)

    def plan_update(self, outdated: Callable[[ChildDefinition], set[str]]) -> None:
        """Choose the oldest members to retire, so that a plan through the API shows their deletes."""
        batches = self.update_batches()
        if self._may_retire and batches and batches.min_in_service > 0:
            definition = self.child_definition()
            if not definition.partial:
                self.retiring = self._oldest_to_retire(definition, batches, outdated(definition))

    @property
    def _may_retire(self) -> bool:
        """Whether spares stay and the oldest members go instead, as Heat's clients expect."""
        return self.is_interchangeable and self.host.through_api and not self.host.going_back

    def handle_update(self, before: Any, changed: set[str]) -> Task:
        definition = self.child_definition()
        if batches := self.update_batches():
            outdated = self.child.outdated(definition)
            # Growing, shrinking and replacing failed members disturb no member that works.
            if outdated & self.in_service().keys():
                if self._may_retire:
                    self.retiring = self._oldest_to_retire(definition, batches, outdated)
                    definition = self.child_definition()
                yield from self._in_batches(definition, batches, outdated)
        yield from self._converge(definition)

    def in_service(self) -> dict[str, Any]:
        """Return the references of the healthy members, by name and in order."""
        if self._progress is not None:
            return self._progress.working
        stored = self.child.stored_members()
        return {name: stored[name].reference for name in in_order(stored) if stored[name].healthy}

    def built_names(self) -> list[str]:
        """Return the members' names, without any that scaling failed to build.

        During a plan those are included, since the plan replaces them.
        """
        built = {name for name, member in self.child.stored_members().items() if member.created}
        names = self.child.resource_names()
        return [name for name in names if name in built or self.child.reference(name) is not None]

    def member_functions(self, *path: Any) -> dict[str, Any]:
        """Return, for each member, the HOT function that gives that attribute or else its
        reference.
        """
        return {
            name: {"get_attr": [name, *path]} if path else {"get_resource": name}
            for name in self.child.resource_names()
        }

    def _policy_batches(self, name: str) -> Batches | None:
        """Return the batches of the update policy with that name, or None if it is not set."""
        policy = getattr(self.UpdatePolicy(self.host.update_policy), name, None)
        return policy.batches() if policy else None

    def _converge(self, definition: ChildDefinition) -> Task:
        yield from self.child.converge(definition)
        yield from self.members_changed()

    def _oldest_to_retire(
        self, final: ChildDefinition, batches: Batches, outdated: set[str]
    ) -> frozenset[str]:
        """Return the oldest members, whose places the spare ones take in an update through the API.
        Heat does that, and its clients expect it.

        Other updates delete the spares instead, since no plan would show the loss of the old
        members.
        """
        stored, working = self.child.stored_members(), self.in_service()
        due = sorted((n for n in working if n in outdated), key=lambda n: stored[n].created_at)
        floor = min(batches.min_in_service, len(final.members), len(working))
        extra = floor + min(batches.size, len(due)) - len(final.members.keys() | working.keys())
        return frozenset([name for name in due if not stored[name].protected][: max(extra, 0)])

    def _in_batches(self, final: ChildDefinition, batches: Batches, outdated: set[str]) -> Task:
        """Bring the members to the `final` definition a batch at a time, with pauses between."""
        stored, working = self.child.stored_members(), self.in_service()
        # Members that are out of service go first: building them puts nothing at risk.
        queue = [name for name in final.members if name in stored and name not in working]
        queue += [name for name in final.members if name not in stored]
        queue += [name for name in final.members if name in working and name in outdated]
        steps = [queue[at : at + batches.size] for at in range(0, len(queue), batches.size)]
        self._refuse_long_pauses(len(steps) - 1, batches.pause)
        floor = min(batches.min_in_service, len(final.members), len(working))
        progress = self._progress = _Progress(
            working, in_order(stored.keys() - final.members.keys())
        )
        try:
            for batch in steps:
                # Measure the pause by the wall clock, so that a crash does not cut it short.
                paused = max(wall_time() - self.recall("batch_ended", 0), 0)
                yield from sleep(batches.pause - paused)
                spares = yield from self._spares(progress, final, batch, floor)
                members = {name: final.members[name] for name in batch}
                yield from self._step(progress, final, members, spares)
        finally:
            self._progress = None
        self.remember("batch_ended", 0)

    def _spares(
        self, progress: _Progress, final: ChildDefinition, batch: list[str], floor: int
    ) -> Task:
        """Return the extra members that keep `floor` in service during the batch.

        Members that are due to be removed serve first. If those are too few, new ones are built.
        """
        working = progress.working
        surplus = [name for name in progress.surplus if name in working]
        staying = len(working) - len(surplus) - sum(name in working for name in batch)
        lacking = max(floor - staying, 0)
        spares = surplus[:lacking]
        if len(spares) == lacking:
            return spares
        taken = {*final.members, *working, *self.reserved_names()}
        new = list(itertools.islice(self.new_names(taken), lacking - len(spares)))
        members = {name: dataclasses.replace(self.member(name), spare=True) for name in new}
        yield from self._step(progress, final, members, spares)
        return spares + new

    def _step(
        self,
        progress: _Progress,
        final: ChildDefinition,
        batch: Mapping[str, Member],
        spares: list[str],
    ) -> Task:
        """Build the batch, and at once delete what it replaces and what is no longer needed."""
        among = (
            [*batch, *set(progress.surplus).difference(spares, batch)]
            if progress.is_cleaned_up
            else None
        )
        members = batch if progress.is_cleaned_up else {**self._staying(final, spares), **batch}
        yield from self.child.converge(dataclasses.replace(final, members=members), among)
        stored = self.child.stored_members(among)
        progress.note(among or [*progress.working, *stored], stored)
        progress.surplus = in_order(name for name in (*spares, *batch) if name not in final.members)
        yield from self.members_changed()
        # Record the time before the clean-up too: after a crash there, this batch is not run again.
        self.remember("batch_ended", wall_time())
        yield from self.child.clean_up(among)
        self.remember("batch_ended", wall_time())
        progress.is_cleaned_up = True

    def _staying(self, final: ChildDefinition, spares: list[str]) -> dict[str, Member]:
        """Return the stored members that the first batch keeps."""
        wanted = {*final.members, *spares}
        return {
            # A rollback takes back the members that were leaving, before the clean-up reaches them.
            name: final.members[name] if member.leaving else Member(member.type, untouched=True)
            for name, member in self.child.stored_members().items()
            if name in wanted
        }

    def _refuse_long_pauses(self, count: int, pause: float) -> None:
        if count > 0 and count * pause >= self.host.time_left:
            raise InvalidValue(
                f"the update policy's pauses take {count * pause:g} s ({count} of {pause:g} s), "
                f"but the stack times out in {self.host.time_left:.0f} s"
            )


class OpenGroup(Group):
    """A group whose members may be of any type, and whose attributes are those of its members."""

    @attribute("refs", "list")
    def refs(self) -> list[Any]:
        """The members' references, in order."""
        return [self.child.reference(name) for name in self.child.resource_names()]

    @attribute("attributes", "map")
    def attribute_map(self, *path: Any) -> dict[str, Any]:
        """A map of each member's name to one of its attributes, as in `[group, attributes, NAME]`."""
        if not path:
            raise InvalidValue("'attributes' must be followed by the name of a member's attribute")
        return {name: self.child.attribute(name, path) for name in self.child.resource_names()}

    def attribute(self, name: str, *path: Any) -> Any:
        if name.startswith("resource."):
            return self.inner(name, *path)
        if name in self.attributes() and name != "show":
            return super().attribute(name, *path)
        return list(self.attribute_map(name, *path).values())

    def child_outputs(self, read: list[list[Any]]) -> dict[str, Any]:
        """Return the outputs that Heat's API shows: one for each attribute that the parent reads."""
        outputs: dict[str, Any] = {}
        for name, *path in read:
            key = output_name(name, *path)
            if name.startswith("resource."):
                member, *attribute = name.split(".", 2)[1:]
                if value := self.member_functions(*attribute, *path).get(member):
                    outputs[key] = value
            elif name == "refs":
                outputs[name] = list(self.member_functions().values())
            elif name == "attributes" and path:
                outputs[key] = self.member_functions(*path)
            elif name == "show" or name not in self.attributes():
                outputs[key] = list(self.member_functions(name, *path).values())
        return outputs

    def attribute_names(self) -> list[str]:
        return [name for name in super().attribute_names() if name != "attributes"]


def output_name(*path: Any) -> str:
    """Heat's name for the output of a group's stack that gives this attribute of the group."""
    return ", ".join(map(str, path))


def tagged_number(name: str) -> int:
    """The number in the name of a scaling group's member, or -1 for a name of any other form."""
    return int(match[1]) if (match := _TAGGED.fullmatch(name)) else -1


def in_order(names: Iterable[str]) -> list[str]:
    """Sort members' names by their numbers. A member that a move brought in may have any name."""
    return sorted(names, key=lambda name: (tagged_number(name), len(name), name))
