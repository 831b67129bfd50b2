"""The core of a plan: decides for each resource whether to keep, create, update, replace or delete it.

It walks a template and its nested stacks, compares each resource with its stored record (its row),
and collects a `Step` for each, with every error and warning (fault). It changes nothing. With no
stored resources and no cloud, this is validation.
"""

import contextlib
from collections.abc import Iterator

from heatlite.engine.evaluate.binding import bind_child, bind_root
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.desired import DesiredResource
from heatlite.engine.evaluate.diagnostics import Diagnostics
from heatlite.engine.evaluate.limits import check_resource_limit
from heatlite.engine.evaluate.nested_needs import NestedNeeds
from heatlite.engine.evaluate.resolve import check_switched_off, plugin_of, resolve, validate
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.evaluate.services import offline_context
from heatlite.engine.evaluate.stored import stored_nodes
from heatlite.engine.evaluate.walk import Visitor, walk
from heatlite.engine.plan.derive import derive, loss
from heatlite.engine.plan.gate import restriction
from heatlite.engine.plan.step import REMOVING, Action, Detail, Step
from heatlite.engine.state.address import Address
from heatlite.errors import HeatliteError
from heatlite.plugin.host import ChildDefinition
from heatlite.plugin.references import references
from heatlite.plugin.registry import Registry
from heatlite.plugin.stack import StackResource, TemplateStack
from heatlite.store.records import COMPLETE, Row
from heatlite.template.definition import Definition, Library
from heatlite.template.facades import facade_faults
from heatlite.template.faults import Fault, InvalidValue, TemplateError
from heatlite.template.limits import Limits
from heatlite.template.review import as_warnings, review, undeclared_defaults, unreadable_entries
from heatlite.template.values import NotKnownYet, is_known, same


def validate_offline(definition: Definition, registry: Registry, limits: Limits) -> "Planner":
    """Check a definition as far as that can be done without a cloud or values."""
    return Planner(offline_context(Library(definition, limits), registry, limits)).run()


def find_faults(definition: Definition, registry: Registry, limits: Limits) -> list[Fault]:
    """Return the errors and warnings that `heatlite validate` reports for a definition."""
    return validate_offline(definition, registry, limits).faults()


def planned_needs(scope: Scope) -> set[tuple[str, str]]:
    """Return the stack's implicit dependencies that involve its nested stacks, as pairs of names.

    A stack that no plan has visited, as in a rollback or when a signal adds a member, is planned
    now.
    """
    context, names = scope.context, scope.bound.resources
    if scope.address not in context.nested_needs and len(names) > 1:
        with contextlib.suppress(HeatliteError, InvalidValue):
            if any(issubclass(plugin_of(scope, name)[2], StackResource) for name in names):
                trial = Scope(context, scope.record, scope.owner)
                trial.bound = scope.bound
                walk(trial, Planner(context))
    return context.nested_needs.get(scope.address, set())


def changing_members(owner: Node, definition: ChildDefinition) -> list[Node]:
    """The resources, at any depth, that would change if a nested stack got that definition."""
    walk(bind_child(owner, definition), planner := Planner(owner.context))
    return [step.node for step in planner.steps if step.is_shown]


def removal(node: Node, *notes: str) -> Step:
    """Return the step that removes a stored resource from its stack."""
    return Step(Action.DELETE, node, impact=loss(node), notes=list(notes))


def removals(scope: Scope) -> Iterator[Step]:
    """Return the steps that remove every resource of a stack and of its nested stacks."""
    return (removal(node) for node in stored_nodes(scope) if node.row.started)


class Planner(Visitor):
    """The visitor that plans each resource. After `run`, the plan is in `steps` and `faults()`."""

    def __init__(self, context: EvaluationContext) -> None:
        super().__init__()
        self.context = context
        self.root = Scope(context, context.tree.root)
        self.steps: list[Step] = []
        #: The step of every desired resource, changed or not.
        self.desired: dict[Address, Step] = {}
        #: Nodes that stand for the members of a group whose size is not known yet.
        self.samples: list[Node] = []
        #: The changes that `--target` has taken out of `steps`.
        self.left_out: list[Step] = []
        self._entered: list[Scope] = []

    def run(self) -> "Planner":
        """Plan the whole definition in the context's library."""
        library, faults = self.context.library, self.diagnostics.faults
        built = self.root.record.last_good
        try:
            # A definition that has been built is known to fit, and the walk enforces the limits
            # too.
            if built is None or built != self.context.operation.target:
                with library.totalling():
                    check_resource_limit(self.context)
            with library.totalling():
                self.plan_stack(bind_root(self.root))
            faults += undeclared_defaults(library, [one.bound.template for one in self._entered])
            faults += unreadable_entries(library)
        except TemplateError as error:
            faults += error.faults
        return self

    def plan_stack(self, scope: Scope) -> None:
        """Plan one bound stack, and those below it."""
        self.root = scope
        walk(scope, self)
        self._review()

    def faults(self) -> list[Fault]:
        return self.diagnostics.masked(self.context.secrets)

    def raise_errors(self) -> None:
        """Raise a `TemplateError` if there is any error, with the warnings beside it."""
        if any(not fault.warning for fault in self.diagnostics.faults):
            raise TemplateError(*self.faults())

    def building(self) -> list[Step]:
        """The steps that make or change an object."""
        return [step for step in self.desired.values() if step.action is not Action.KEEP]

    def enter(self, scope: Scope) -> None:
        scope.is_planned = True
        self._entered.append(scope)
        bound, earlier, found = scope.bound, scope.record.parameters, self.diagnostics
        found.faults += [*bound.template.faults, *bound.faults]
        values = bound.parameters
        changed = {n for n, v in values.items() if n not in earlier or not same(earlier[n], v)}
        # What is built stays valid, even if the image that it came from has gone since.
        found.add_checks(scope, [check for check in bound.checks if check.subject in changed])
        for name, parameter in bound.template.parameters.items():
            if parameter.immutable and name in changed & earlier.keys() and is_known(values[name]):
                cause = f"parameter {name!r} is immutable, and its value would change"
                fault = Fault(parameter.location, cause)
                found.faults.append(fault.knowing(kind="immutable parameter", name=name))
        found.faults += _facade_mismatches(scope)

    def visit(self, scope: Scope, name: str) -> Node | None:
        own = Diagnostics(self.diagnostics.faults)
        if (desired := resolve(scope, name, own)) is None:
            return None
        with scope.blaming(name):
            step = self._step(scope, name, desired)
            _ = step.node.resource
        validate(step.node, own)
        everything = step.action in (Action.CREATE, Action.REPLACE)
        checks = (one for one in own.checks if everything or one[1].subject in step.changed)
        sources = _source_references(desired) if step.detail is Detail.TAKE_OVER else []
        self.diagnostics.checks += (one for one in checks if one[1].value not in sources)
        fails_later = step.is_restricted and scope.context.operation.unattended
        if step.refusal is not None and not fails_later:
            self.diagnostics.add_refusal(step.node, step.refusal)
        if scope.is_sample:
            self.samples.append(step.node)
            return step.node
        self.desired[step.node.address] = step
        self.steps.append(step)
        for row in scope.stored.get(name, ()):
            if row is not step.row:
                self._remove(Node(scope, name, row), "a copy that is no longer wanted")
        if step.old and step.old.has_child and step.action in REMOVING:
            self.steps += removals(step.old.open_child())
        if self.context.operation.unattended and step.node.row.created:
            _plan_update(step.node)
        return step.node

    def leave(self, scope: Scope) -> None:
        for name in scope.bound.template.resources.keys() - scope.graph:
            check_switched_off(scope, name, self.diagnostics)
        for name, rows in scope.stored.items():
            for row in rows if name not in scope.graph and not scope.is_sample else ():
                self._remove(Node(scope, name, row))
        if not (self.context.offline or scope.is_sample):
            inside = {name: _below(node) for name, node in scope.nodes.items() if node.child_scope}
            needs = NestedNeeds(scope.nodes, inside)
            pairs = self.context.nested_needs[scope.address] = needs.pairs()
            # A group's members are alike, so each provides for itself.
            if inside and (scope.owner is None or isinstance(scope.owner.resource, TemplateStack)):
                for address, providers in needs.unordered(pairs).items():
                    self.context.awaited.setdefault(address, set()).update(providers)
                for early, parts in needs.unmet(scope.graph):
                    self._check_order(scope, early, parts)

    def _check_order(self, scope: Scope, early: Address, parts: list[Address]) -> None:
        """Report a new resource that the template has built before the parts that it needs."""
        if (step := self.desired.get(early)) is None or not step.node.will_be_new:
            return
        depth, record = len(scope.address), self.context.operation
        later = (self.desired[part].node.resource for part in parts if part in self.desired)
        obstacle = next(filter(None, map(step.node.resource.order_obstacle, later)), None)
        cause = (
            f"{early} needs {parts[0]}, but comes before it, since {parts[0][depth]} depends on "
            f"{early[depth]}: {obstacle or 'put both in one stack'}"
        )
        # Heat builds such a template, and so does its API here.
        is_refused = obstacle and not (record.unattended or record.going_back)
        self.diagnostics.add(scope.location(early[depth]), cause, warning=not is_refused)

    def uncertain(self, node: Node) -> None:
        """Mark a nested stack whose contents are not known yet as one that may lose any resource."""
        inner = list(removals(node.open_child())) if node.has_child else []
        if (step := self.desired.get(node.address)) and any(one.harm for one in inner):
            step.action, step.inner = Action.MAY_REPLACE, inner
            step.notes.append("what it holds is known only after apply")

    def _remove(self, node: Node, *notes: str) -> None:
        if node.row.started:
            self.steps.append(removal(node, *notes))
            self.steps += removals(node.open_child()) if node.has_child else ()

    def _step(self, scope: Scope, name: str, desired: DesiredResource) -> Step:
        """Derive the resource's step, and add its new node and the notes that a plan shows."""
        context, step = self.context, derive(scope, name, desired)
        refusal = step.refusal or restriction(step, desired)
        if refusal and step.old and context.operation.going_back:
            step, refusal = Step(Action.KEEP, step.old, notes=[f"not undone: {refusal}"]), None
        step.refusal, old = refusal, step.row
        reused = None if step.action in REMOVING else old
        row = reused or Row(name=name, stack_id=scope.record.id, type=desired.type, plugin="")
        row.plugin = desired.plugin
        node = step.new = Node(scope, name, row, desired)
        nested = issubclass(desired.kind, StackResource)
        if reused is None and nested and (takeover := context.takeovers.get(node.address)):
            # An adopted group needs its stored data to tell which members it has.
            row.data = dict(takeover.data)
        if reused is None and isinstance(desired.existing_id, str):
            row.physical_id, step.detail = desired.existing_id, Detail.TAKE_OVER
            context.taking_over[desired.existing_id] = node.resource
        node.will_be_new = not row.created and not isinstance(desired.existing_id, str)
        node.will_change = step.action is not Action.KEEP or nested
        if step.action is Action.UPDATE and row.status == COMPLETE and not row.released:
            node.changed = None if row.awaits else step.changed
        if old is not None and old.created and context.arrivals.get(node.address) is old:
            step.detail = Detail.MOVE
            came = context.tree.transferred.get(old)
            origin = came and f"{came.origin} of stack {came.source.root.name}"
            step.notes.insert(0, f"moved from {origin or context.tree.address(old)}")
        elif reused and row.status == COMPLETE and (row.disowned or not row.current):
            step.notes += [] if desired.external_id is not None else ["goes back to the original"]
        if reused and row.created and desired.external_id is not None and not row.external:
            step.notes.append("becomes external, and is no longer changed or deleted")
        if reused and row.created and row.deletion_policy != desired.deletion_policy:
            before, after = row.deletion_policy, desired.deletion_policy
            step.notes.append(f'deletion_policy: "{before}" -> "{after}"')
        return step

    def _review(self) -> None:
        """Check the parts of each template that no resource has evaluated, such as its outputs."""
        self.context.names_only = True
        try:
            for scope in self._entered:
                faults = review(scope.bound, scope)
                is_uncertain = any(owner.is_uncertain for owner in scope.owners)
                self.diagnostics.faults += as_warnings(faults) if is_uncertain else faults
        finally:
            self.context.names_only = False


def _plan_update(owner: Node) -> None:
    """Let a group work out which of its members an update through Heat's API will change."""

    def outdated(definition: ChildDefinition) -> set[str]:
        return {one.address[len(owner.address)] for one in changing_members(owner, definition)}

    if isinstance(owner.resource, StackResource):
        # The walk of its nested stack comes next, and reports any fault.
        with contextlib.suppress(HeatliteError, InvalidValue, NotKnownYet):
            owner.resource.plan_update(outdated)


def _facade_mismatches(scope: Scope) -> list[Fault]:
    """Return the faults of a new resource whose template does not fit its type's facade.

    The facade is what the type maps to for other resources. Heat's API refuses a mismatch.
    Elsewhere it is a warning, since the stack may well work.
    """
    if (owner := scope.owner) is None or owner.row.created:
        return []
    if not isinstance(owner.resource, TemplateStack):
        return []
    faults = facade_faults(owner.scope.bound, owner.name, scope.bound.template)
    return faults if scope.context.operation.unattended else as_warnings(faults)


def _below(owner: Node) -> Iterator[Node]:
    for node in owner.child_scope.nodes.values() if owner.child_scope else ():
        yield node
        yield from _below(node)


def _source_references(desired: DesiredResource) -> list[str]:
    """Return the references to what an object is only made from, such as its image.

    For an object that is taken over, those need not exist any more.
    """
    found = references(desired.kind.declared(), desired.properties.given())
    return [one.value for one in found if not one.declared.lifetime_dependency]
