"""Stops an apply from building a second copy of a stack that exists in the cloud already.

Each object that heatlite creates has a marker with its stack's name and its resource's path. Before
anything is created, this looks for objects with this stack's name that the store does not know, as
after the loss of a state folder or with an old copy of one.
"""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from heatlite.cloud.collection import Collection
from heatlite.cloud.errors import CloudError
from heatlite.cloud.marker import Marker
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.scope import Node
from heatlite.engine.plan.planner import Planner
from heatlite.engine.state.address import Address
from heatlite.errors import Refused, first_few
from heatlite.plugin.stack import StackResource
from heatlite.scheduler import PollingTaskGroup, TaskRunner
from heatlite.scheduler.sharing import yielding
from heatlite.store.operation import Takeover
from heatlite.store.records import Row
from heatlite.template.values import NotKnownYet, is_known

if TYPE_CHECKING:
    from heatlite.store.store import Store


class _Marked(NamedTuple):
    """A cloud object whose marker has this stack's name."""

    objects: Collection
    id: str
    #: As in the marker, so hashed if it is long.
    path: str
    attempt: str


class _Search:
    """Lists the objects with the stack's marker, once for each kind that a plan would make.

    It leaves out those whose marker `counts` rejects.
    """

    def __init__(
        self,
        store: "Store",
        context: EvaluationContext,
        counts: Callable[[Marker], bool] = lambda marker: True,
    ) -> None:
        self._store, self._root, self._counts = store, context.tree.root, counts
        self._known = {*_ids(context.tree.all_rows()), *self._root.left_marked}
        self._listed: dict[Collection, list[_Marked]] = {}

    def unknown(self, planner: Planner, takeovers: Mapping[Address, Takeover]) -> list[_Marked]:
        """Return the objects that no stack of the store holds, and no move takes over."""
        new = (step.node for step in planner.building() if not step.node.row.created)
        kinds = dict.fromkeys(map(_collection, yielding(new)))
        unread = [objects for objects in kinds if objects and objects not in self._listed]
        TaskRunner(PollingTaskGroup(functools.partial(self._read, one) for one in unread))()
        self._known.update(move.physical_id for move in takeovers.values())
        # An object with the path of a resource that is taken over belongs to it, as a server's port does.
        settled = {form for address in takeovers for form in _forms(address)}
        found = [one for some in self._listed.values() for one in some if one.path not in settled]
        if any(map(self._is_unknown, found)):
            # Another stack may have taken the object over, or a running operation may just have made it.
            for root in self._store.search.roots(self._store.project):
                self._known.update(_ids(self._store.tree(root.id)[1]))
        return list(filter(self._is_unknown, found))

    def _read(self, objects: Collection) -> None:
        self._listed[objects] = [
            _Marked(objects, one["id"], marker.path, marker.attempt)
            for one, marker in objects.of_stack(self._root.name)
            if self._counts(marker)
        ]

    def _is_unknown(self, one: _Marked) -> bool:
        return self._known.isdisjoint((one.id, one.attempt))


def unknown_objects(
    store: "Store", planner: Planner, replan: Callable[[dict[Address, Takeover]], Planner]
) -> Refused | None:
    """Return a refusal if the cloud has objects with this stack's name that the store does not know.

    The refusal lists the moves that would take them over. If there are none, this costs one or two
    list calls for each kind of object to be created.
    """
    search, takeovers = _Search(store, planner.context), planner.context.takeovers
    offered: dict[Address, Takeover] = {}
    if not search.unknown(planner, takeovers):
        return None
    # Plan again with each batch of moves: some objects are found only once what they refer to is known.
    while more := dict(_matches(planner, search.unknown(planner, takeovers | offered))):
        offered |= more
        planner = replan(offered)
    return _explained(planner, offered, search.unknown(planner, takeovers | offered))


def check_duplicate_build(store: "Store", planner: Planner) -> Refused | None:
    """Return a refusal if a request to Heat's API would build an existing object a second time.

    This is narrower than `unknown_objects`, since the API's clients cannot overrule it. A new stack
    is not refused for what a deleted stack has left behind, and an update only for what this same
    stack has made.
    """
    context, root = planner.context, planner.context.tree.root
    if root.allows_namesakes:
        return None
    deleted = functools.cache(lambda: store.search.deleted(store.project, root.name))

    def counts(marker: Marker) -> bool:
        if context.tree.is_new:
            return not any(marker.is_of(stack.id) for stack in deleted())
        return marker.is_of(root.id)

    unknown = _Search(store, context, counts).unknown(planner, context.takeovers)
    due = {form for node in _to_make(planner) for form in _forms(node.address)} if unknown else ()
    if twice := sorted(f"{x.path} ({x.objects.noun} {x.id})" for x in unknown if x.path in due):
        rename = "choose another name, " if context.tree.is_new else ""
        return Refused(
            f"the cloud has {first_few(twice)} of a stack {root.name!r} already, which "
            f"this store does not know: was it restored from a backup? Delete such objects, {rename}"
            "or use `heatlite apply --remote`, which offers to take them over"
        )
    return None


def _to_make(planner: Planner) -> list[Node]:
    nodes = (step.node for step in planner.building())
    return [n for n in nodes if n.will_be_new and not isinstance(n.resource, StackResource)]


def _forms(address: Address) -> set[str]:
    """The ways in which a marker may spell a path. Earlier releases wrote no quotes."""
    return Marker.forms(str(address)) | Marker.forms(".".join(address))


def _collection(node: Node) -> Collection | None:
    with contextlib.suppress(NotKnownYet, CloudError):
        objects = node.resource.marked_objects()
        # Nothing is under a parent that is yet to be made.
        return objects if objects and is_known(list(objects.parents)) else None
    return None


def _ids(rows: list[Row]) -> Iterator[str | None]:
    """The ids of the rows' objects, and of their requests whose outcome is not known."""
    for row in rows:
        yield row.physical_id
        for intent in row.intents.values():
            yield from (intent["id"], *(one["marker"]["attempt"] for one in intent["open"]))


def _matches(planner: Planner, marked: list[_Marked]) -> Iterator[tuple[Address, Takeover]]:
    """Yield each resource that is to be created and has exactly one such object, with the move for it."""
    by_place: dict[tuple[Collection, str], list[str]] = {}
    for one in marked:
        by_place.setdefault((one.objects, one.path), []).append(one.id)
    for node in _to_make(planner):
        ids = []
        if objects := _collection(node):
            forms = _forms(node.address)
            ids = [one for form in forms for one in by_place.get((objects, form), ())]
        elif is_known(node.resource.props.given()):
            with contextlib.suppress(NotKnownYet, CloudError):
                ids = list(filter(None, [node.resource.find_unmarked()]))
        # If two objects fit, as in the midst of a replacement, it is for the user to choose.
        if len(ids) == 1 and planner.desired[node.address].old is None:
            yield node.address, Takeover(ids[0])


def _explained(
    planner: Planner, offered: dict[Address, Takeover], unplaced: list[_Marked]
) -> Refused:
    """Word the refusal: the moves to give, the objects that fit no resource, and what would be created."""
    tree = planner.context.tree
    guess = "was it built from another state folder? To build a second one"
    if not tree.is_new:
        guess = "is this an old copy of the store, or one restored from a backup? To go on"
    lines = [
        f"the cloud has objects of a stack {tree.root.name!r} that this store does not know: "
        f"{guess} all the same, give --allow-namesakes."
    ]
    if offered:
        lines += ["To take them over, give these lines with --moves FILE:"]
        for address, move in offered.items():
            lines += [f"  {json.dumps(str(address))}: {{id: {json.dumps(move.physical_id)}}}"]
    if unplaced:
        lines += ["No one resource of the template stands for these; move or delete them yourself:"]
        lines += sorted(f"  # {one.objects.noun} {one.id}, made as {one.path}" for one in unplaced)
    if offered and (made := _to_make(planner)):
        lines += ["Nothing was found for these, so they would be made anew, secrets included:"]
        lines += [f"  # {node.path} ({node.row.type})" for node in made]
    return Refused("\n".join(lines))
