"""`Step`, which is one planned change to one resource, and the actions that a step can have.

The planner returns a list of steps, from which the plan that users see is made. The executor
derives each step again just before it carries it out. A row is the stored record of a resource, and
a claim is something that only one resource can hold, such as a name or a port.
"""

import enum
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from heatlite.engine.evaluate.scope import Node
from heatlite.plugin.resource import Impact
from heatlite.scheduler.sharing import yielding
from heatlite.store.operation import Harm
from heatlite.store.records import Row
from heatlite.template.faults import InvalidValue


class Action(enum.Enum):
    """What a step does to a resource. They are listed from the least disruptive to the most."""

    KEEP = "keep"
    CREATE = "create"
    UPDATE = "update"
    MAY_REPLACE = "may-replace"
    REPLACE = "replace"
    DELETE = "delete"


class Detail(enum.Enum):
    """A special case of an action, such as a delete that retains its object."""

    MOVE = "move"
    TAKE_OVER = "take-over"
    #: The object leaves the stack, and stays in the cloud.
    RETAIN = "retain"
    #: It first gives up something that another resource claims.
    RELEASE = "release"
    RESTORE = "restore"


REMOVING = (Action.MAY_REPLACE, Action.REPLACE, Action.DELETE)


@dataclass(eq=False)
class Step:
    """One planned change to one resource: the action, the resource before and after, and the effects."""

    action: Action
    #: The resource as it was built, with the properties before; None if there is no row yet.
    old: Node | None = None
    #: The resource as it is desired, with the properties after; None if it is leaving.
    new: Node | None = None
    impact: Impact = Impact.NONE
    detail: Detail | None = None
    #: The properties that change, and those of them that call for the action.
    changed: frozenset[str] = frozenset()
    causes: frozenset[str] = frozenset()
    #: The drifted names among `changed`, and by those what others added and the repair removes.
    repairs: frozenset[str] = frozenset()
    additions: dict[str, list[str]] = field(default_factory=dict)
    #: All else that a reader should know, in words.
    notes: list[str] = field(default_factory=list)
    #: Why the step cannot be taken.
    refusal: InvalidValue | None = None
    #: False for an update whose new values are not known yet, and may turn out the same.
    is_certain: bool = True
    #: The claims that it gives up, or may, and whether the object is deleted to that end.
    releases: set[str] = field(default_factory=set)
    deleted_by_release: bool = False
    #: Whether `old` now spells a name or id as the template does, and so its claims too.
    is_normalised: bool = False
    #: The rows whose objects the cloud deletes with this one.
    also_deletes: list[Row] = field(default_factory=list)
    #: The ids of duplicates of its objects, made by create requests that had been given up.
    duplicates: list[str] = field(default_factory=list)
    #: For a nested stack whose contents are not known yet: the removal of each row in it.
    inner: list["Step"] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.row: Row | None = self.old.row if self.old else None

    @property
    def node(self) -> Node:
        node = self.new or self.old
        assert node is not None
        return node

    @property
    def type(self) -> str:
        return (self.node.desired or self.node.row).type

    def held_claims(self) -> set[str]:
        """Return the claims of the old resource, as they are stored and as the template now spells
        them."""
        assert self.old is not None
        return {*self.old.row.claims, *(self.old.resource.claims() if self.is_normalised else ())}

    @property
    def is_restricted(self) -> bool:
        """Whether it is refused by the environment's `restricted_actions`."""
        return self.refusal is not None and self.refusal.facts.get("kind") == "restricted"

    @property
    def touches_nothing(self) -> bool:
        """Whether it leaves its own object, and all others, as they are."""
        gives_up = self.releases or self.deleted_by_release or self.also_deletes
        return self.action is Action.KEEP and self.impact is Impact.NONE and not gives_up

    @property
    def is_shown(self) -> bool:
        return self.action is not Action.KEEP or bool(self.notes)

    @property
    def shown_action(self) -> Action:
        """A resource that is kept but has a note, such as that of a move, counts as updated."""
        return Action.UPDATE if self.action is Action.KEEP else self.action

    @property
    def harm(self) -> Harm:
        """The worst that the step does to an existing object. A harmful step needs approval."""
        if self.row is None or not self.row.created or self.row.lost:
            return Harm.NONE
        if self.action in REMOVING or self.deleted_by_release:
            return Harm.REMOVE
        if self.impact is Impact.ERASES:
            return Harm.ERASE
        return Harm.RELEASE if self.releases else Harm.NONE


def flattened(steps: Iterable[Step]) -> Iterator[Step]:
    """Yield the steps. For a nested stack of unknown contents, yield its possible deletes instead."""
    for step in yielding(steps):
        yield from step.inner or [step]
