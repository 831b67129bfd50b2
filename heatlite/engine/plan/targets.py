"""Implements `--target`: narrows a full plan to the named resources and those that they need.

The selection is saved in the operation's record, so that the executor and the clean-up keep to it.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from heatlite.engine.evaluate.scope import Node
from heatlite.engine.plan.claims import wanted_claims
from heatlite.engine.plan.planner import Planner
from heatlite.engine.plan.step import REMOVING, Action, Step
from heatlite.engine.plan.wait_conditions import awaited_names, with_replaced_guests
from heatlite.engine.state.address import Address
from heatlite.errors import Refused, first_few, nearest
from heatlite.plugin.stack import TemplateStack
from heatlite.scheduler.sharing import yielding
from heatlite.store.records import Row


def narrow(planner: Planner, also: Iterable[Address], may_be_gone: bool) -> list[Step]:
    """Drop the steps that the operation's targets do not need, and note the rest in its record.

    Returns the changes that were dropped. `also` are resources that the targets take with them.
    """
    context, record = planner.context, planner.context.operation
    if context.arrivals or context.takeovers:
        raise Refused("--target does not go with moves: apply those to the whole stack first")
    selection = _Selection(planner)
    named = {path: Address.among(path, selection.steps) for path in yielding(record.targets)}
    for address in (one for one in named.values() if one in selection.steps):
        selection.add(address)
    for path, address in named.items():
        around = None if address in planner.desired else selection.leaving_around(address)
        if around and around not in selection.selected:
            raise Refused(f"--target: {around} may go with all that it holds, so target all of it")
        if address not in selection.steps and not may_be_gone:
            hint = nearest(path, map(str, selection.steps))
            raise Refused(f"--target: there is no resource {path!r} in the template or stack{hint}")
    for address in also:
        selection.add(address)
    selection.complete()
    record.selected = sorted(map(str, selection.selected))
    record.entered = sorted(map(str, selection.entered - selection.selected))
    record.deferred = sorted(row.id for row in selection.still_in_use())
    dropped = [step for step in planner.steps if not selection.takes(step)]
    planner.steps = list(filter(selection.takes, planner.steps))
    for step in dropped:
        _leave_as_built(planner, step)
    return [step for step in dropped if step.is_shown]


def _leave_as_built(planner: Planner, step: Step) -> None:
    """Make outputs read a resource that `--target` leaves out as it is now, and not as planned."""
    node = step.node
    if step.new is None:
        return
    planner.desired.pop(node.address, None)
    if step.action is not Action.KEEP and node.child_scope is None:
        del node.scope.nodes[node.name]
        if step.row and step.row.created and not step.row.lost:
            node.scope.nodes[node.name] = Node(node.scope, node.name, step.row)


class _Selection:
    """The resources that `--target` covers.

    `selected` are those chosen with everything nested in them. `entered` also has the nested stacks
    around those, which are only partly applied.
    """

    def __init__(self, planner: Planner) -> None:
        self._planner, self._context, self._tree = planner, planner.context, planner.context.tree
        self.selected: set[Address] = set()
        self.entered: set[Address] = set()
        self.steps: dict[Address, list[Step]] = defaultdict(list)
        self._inside: dict[Address, set[Address]] = defaultdict(set)
        #: By a row's id, the changes to the resources that were built on it.
        self._users: dict[str, list[Step]] = defaultdict(list)
        self._unvisited: list[Address] = []
        for step in planner.steps:
            self.steps[step.node.address].append(step)
            self._inside[step.node.address.parent].add(step.node.address)
            if step.row and step.action is not Action.KEEP:
                for required in {i for row in self._tree.lineage(step.row) for i in row.requires}:
                    self._users[required].append(step)

    def add(self, address: Address) -> None:
        if address not in self.selected:
            self.selected.add(address)
            self._unvisited.append(address)
            for inner in self._inside[address]:
                self.add(inner)

    def complete(self) -> None:
        """Add what the chosen resources need, until they need nothing more."""
        while self._unvisited:
            address = self._unvisited.pop()
            self.entered.add(address)
            if address.parent and address.parent not in self.entered:
                self._unvisited.append(address.parent)
            for step in self.steps[address]:
                for needed in self._needs(step):
                    self.add(needed)
            for waiter in () if self._unvisited else self._waiters():
                self.add(waiter)
        for address in self.entered - self.selected:
            self._check_size(self._planner.desired.get(address))

    def leaving_around(self, address: Address) -> Address | None:
        """The outermost stack around a resource that the plan may delete or replace."""
        for around in (Address(address[:depth]) for depth in range(1, len(address))):
            if any(step.action in REMOVING for step in self.steps.get(around, ())):
                return around
        return None

    def takes(self, step: Step) -> bool:
        """Whether the step belongs in the plan."""
        if step.action is Action.DELETE:
            assert step.row is not None
            is_due = step.row.id not in self._context.operation.deferred
            return is_due and step.node.address in self.selected
        return step.node.address in self.entered

    def still_in_use(self) -> set[Row]:
        """Return the old rows of replaced resources that others, outside the targets, still use.

        Their deletion is put off until a later apply.
        """
        leaving = [
            step
            for address in self.selected
            for step in self.steps[address]
            if step.row and step.action in REMOVING and not step.deleted_by_release
        ]
        kept = set[Row]()
        while True:
            before = len(kept)
            for step in (step for step in leaving if step.row not in kept):
                assert step.row is not None
                users = self._users_of(step.row)
                if remaining := [
                    u for u in users if u.node.address not in self.entered or u.row in kept
                ]:
                    kept |= {step.row, *self._tree.below(self._tree.child(step.row))}
                    paths = first_few(sorted({user.node.path for user in remaining}))
                    step.notes.append(f"the old one stays, for {paths}")
            if len(kept) == before:
                return kept

    def _needs(self, step: Step) -> Iterator[Address]:
        """Yield the resources that must be applied together with this step."""
        node, scope = step.node, step.node.scope
        if step.action in REMOVING:
            # A nested stack is deleted or replaced only whole.
            yield node.address
        if step.new is not None:
            pairs = self._context.nested_needs.get(scope.address, ())
            names = {*scope.graph[node.name], *awaited_names(scope, node.name)}
            names |= {other for name, other in pairs if name == node.name}
            yield from map(scope.address.child, names)
            yield from self._context.awaited.get(node.address, ())
            for key in wanted_claims(step) if step.action is not Action.KEEP else ():
                yield from map(self._tree.address, self._tree.claimants(key))
        is_dropped = node.address not in self._planner.desired and node.address in self.selected
        if step.row and (is_dropped or step.deleted_by_release):
            yield from (user.node.address for user in self._users_of(step.row))

    def _users_of(self, row: Row) -> list[Step]:
        return [user for one in self._tree.lineage(row) for user in self._users[one.id]]

    def _waiters(self) -> Iterator[Address]:
        """The wait conditions that are to wait for a chosen server."""
        awaited = {
            waiter.address: set(servers) for waiter, servers in with_replaced_guests(self._planner)
        }
        for address, step in self._planner.desired.items():
            marked = map(self._tree.row, step.row.awaits if step.row else ())
            servers = {*awaited.get(address, ()), *filter(None, marked)}
            if not self.selected.isdisjoint(map(self._tree.address, servers)):
                yield address

    def _check_size(self, step: Step | None) -> None:
        """Refuse to target single members of a group that gains or loses members."""
        if step is None or isinstance(step.node.resource, TemplateStack):
            return
        if (child := step.node.child_scope) is None:
            return
        built = {name for name, rows in child.stored.items() if any(row.created for row in rows)}
        if built != child.graph.keys():
            raise Refused(f"--target: {step.node.path} gains or loses members, so target all of it")
