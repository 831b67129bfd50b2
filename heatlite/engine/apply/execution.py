"""The state that all tasks of one running operation share, which they are passed as `run`.

It has the journal, which records states and events; the stop controller, which ends the work after
a failure or a cancel; the gate, which stops unapproved losses; and the progress so far. A row is
the stored record of a resource.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from heatlite.engine.apply.journal import Journal
from heatlite.engine.apply.stopping import StopController
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.plan.gate import Gate
from heatlite.engine.plan.step import Step
from heatlite.engine.state.address import Address
from heatlite.plugin.host import ChildDefinition
from heatlite.scheduler import Task
from heatlite.scheduler.turns import Turns
from heatlite.store.records import Row


@dataclass
class Choice:
    """The dependencies and claims that a resource is to have once the executor has built it.

    Until then, its stored row holds the old `requires` and `claims` as well as the new. A claim is
    something that only one resource can hold, such as a name or a port.
    """

    requires: list[str]
    claims: list[str]


@dataclass
class Execution:
    """The services and the progress of one running operation, which is passed to each of its tasks."""

    context: EvaluationContext
    journal: Journal
    stop: StopController
    gate: Gate
    chosen: dict[Row, Choice] = field(default_factory=dict)
    #: By the address of each stack that the executor has begun: the dependencies of each of its resources.
    orders: dict[Address, dict[str, set[str]]] = field(default_factory=dict)
    #: The resources that already match the template.
    settled: set[Address] = field(default_factory=set)
    #: A lock for each row, since its build and its releases of claims must not overlap.
    turns: Turns = field(default_factory=Turns)
    #: Whether the cloud has deleted, along with another, an object that is still wanted.
    has_lost_rows: bool = False
    #: What is still wrong in the cloud, and why. It is added to the stack's final status reason.
    unrepaired: list[str] = field(default_factory=list)
    #: Called with each step just before the step is taken.
    on_step: Callable[[Step], None] = lambda step: None
    #: Tasks that an import or a signal handler adds. They run for each new row before its object is
    #: created, before a nested stack is changed, and to restart a resource.
    on_new_row: Callable[[Node], Task] | None = None
    on_child: Callable[[Node, ChildDefinition], Task] | None = None
    restart: Callable[[Scope, str], Task] | None = None

    def applies(self, scope: Scope, name: str) -> bool:
        """Return whether the operation covers that resource. With `--target` it covers only some."""
        if not self.context.operation.targets:
            return True
        address, (selected, entered) = scope.address.child(name), self._selection
        is_spare = name in scope.spares or any(o.name in o.scope.spares for o in scope.owners)
        around = (address[: depth + 1] for depth in range(len(address)))
        return is_spare or address in entered or not selected.isdisjoint(around)

    def removes(self, node: Node) -> bool:
        """Return whether the operation removes a resource that the template no longer wants."""
        record = self.context.operation
        if not record.targets or node.row.id in record.spares:
            return node.row.id not in record.deferred
        is_covered = self.applies(node.scope, node.name) and node.address not in self._selection[1]
        return is_covered and node.row.id not in record.deferred

    def leaves_part_of(self, row: Row) -> bool:
        """Whether `--target` leaves anything in the row's nested stack as it was built."""
        tree, record = self.context.tree, self.context.operation
        if not record.targets or (child := tree.child(row)) is None:
            return False
        is_entered = tree.address(row) in self._selection[1]
        return is_entered or any(one.id in record.deferred for one in tree.below(child))

    @functools.cached_property
    def _selection(self) -> tuple[set[Address], set[Address]]:
        """For `--target`: the addresses that are applied in full, and the stacks around those."""
        record = self.context.operation
        return set(map(Address.parse, record.selected)), set(map(Address.parse, record.entered))
