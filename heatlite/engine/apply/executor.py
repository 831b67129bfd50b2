"""Creates, updates and replaces the resources of one stack so that they match its template.

Each resource starts on a green thread of its own as soon as its dependencies are complete. Its step
is derived again, now that the values are known, and must pass the gate, which stops unapproved or
protected losses. Unwanted resources are deleted later, by `clean_up`.

A row is the stored record of a resource. A claim is something that only one resource can hold, such
as a name or a port.
"""

import contextlib
import functools
import operator
from collections.abc import Container
from dataclasses import fields

from heatlite.engine.apply import balancing, repair
from heatlite.engine.apply.execution import Choice, Execution
from heatlite.engine.apply.partial_return import partial_return
from heatlite.engine.evaluate.dependencies import dependencies
from heatlite.engine.evaluate.desired import DesiredResource
from heatlite.engine.evaluate.diagnostics import Diagnostics
from heatlite.engine.evaluate.other_stacks import check_still_there
from heatlite.engine.evaluate.resolve import resolve, validate
from heatlite.engine.evaluate.scope import Node, Scope, stored_node
from heatlite.engine.plan.derive import derive
from heatlite.engine.plan.planner import planned_needs
from heatlite.engine.plan.removals import keep_policy
from heatlite.engine.plan.step import Action, Detail, Step
from heatlite.engine.plan.wait_conditions import awaited_names, count_renewed
from heatlite.engine.state.address import Address
from heatlite.engine.state.lock import readers_lock
from heatlite.errors import HeatliteError, Refused
from heatlite.plugin.registry import EXTERNAL
from heatlite.plugin.resource import UNREAD
from heatlite.plugin.stack import StackResource
from heatlite.scheduler import Task, TaskRunner, Timeout, green, sharing
from heatlite.scheduler.graphs import add_edges
from heatlite.store.records import COMPLETE, IN_PROGRESS, Row
from heatlite.template.faults import InvalidValue, TemplateError

#: The most changed records to gather before a commit, since nothing else runs during one.
_MOST_UNSAVED = 500
#: Seconds. The wait is limited because two resources in different stacks may be waiting for each
#: other.
_LONGEST_WAIT_ACROSS = 600
_FIELDS_OF = operator.attrgetter(*(field.name for field in fields(Row)))


class Executor:
    """The task that brings one stack's resources in line with its template.

    Resources named in `untouched` stay as they are stored.
    """

    def __init__(self, run: Execution, scope: Scope, untouched: Container[str] = ()) -> None:
        self._run, self._scope, self._untouched = run, scope, untouched
        self._journal, self._stop, self._gate = run.journal, run.stop, run.gate
        self._tree, self._record = run.context.tree, run.context.operation

    def __call__(self) -> Task:
        scope, bound = self._scope, self._scope.bound
        diagnostics = Diagnostics([*bound.template.faults, *bound.faults])
        graph = scope.graph = dependencies(scope, diagnostics)
        diagnostics.raise_errors()
        implied = () if self._untouched or scope.among is not None else planned_needs(scope)
        self._open()
        if scope.owner is None and self._record.outlives_owner:
            # A client that has its answer may list the resources at once.
            self._stop.commit()
            self._journal.observer.accepted(self._tree.root)
        names = sharing.yielding(graph)
        add_edges(graph, ((name, guest) for name in names for guest in awaited_names(scope, name)))
        # Implicit dependencies are not stored: a clean-up derives them again from the rows.
        order = {name: set(required) for name, required in sharing.yielding(graph.items())}
        add_edges(order, implied)
        self._run.orders[scope.address] = order
        yield from self._journal.critical_path.in_order(order, self._resource)
        for balancer in filter(balancing.has_groups, scope.nodes.values()):
            drop = functools.partial(balancing.drop_former_groups, balancer)
            yield from self._stop.guarded(balancer, "UPDATE", drop)
        for name, rows in scope.stored.items():
            if name not in graph and any(self._run.removes(Node(scope, name, row)) for row in rows):
                self._make_current(None, rows)

    def take_back(self, name: str, desired: DesiredResource, requires: list[str]) -> Task:
        """In a rollback without a template, bring a resource as near to `desired` as an update can."""
        step = self._admitted_step(name, desired, may_replace=False)
        self._run.on_step(step)
        yield from self._carry_out(step, requires)

    def _open(self) -> None:
        """Store the stack's parameters, make its moves, and give each new resource a row."""
        scope, bound, tree = self._scope, self._scope.bound, self._tree
        scope.record.description = bound.template.description
        scope.record.is_generated = bound.template.source is None
        scope.record.parameters = dict(bound.parameters)
        declared = bound.template.parameters
        scope.record.hidden_parameters = [name for name in declared if declared[name].hidden]
        tree.save(scope.record)
        for name, definition in bound.resources.items():
            rows, arrivals = scope.stored[name], scope.context.arrivals
            if arrivals and (arriving := arrivals.pop(scope.address.child(name), None)):
                self._move(Node(scope, name, arriving))
            if all(row.action == "INIT" and not row.started for row in rows):
                row = self._placeholder(name, definition.type)
                self._journal.report(Node(scope, name, row), "")
            if sharing.is_enabled() and len(tree.changes.saved) > _MOST_UNSAVED:
                self._stop.commit()

    def _move(self, node: Node) -> None:
        tree, origin = self._tree, self._tree.address(node.row)
        tree.relocate(node.row, self._scope.record, node.name)
        if came := tree.transferred.get(node.row):
            self._journal.report(node, f"moved from {came.origin} of stack {came.source.root.name}")
        elif origin != node.address:
            for row in (node.row, *tree.below(tree.child(node.row))):
                row.stale_markers = True
                tree.save(row)
            self._journal.report(node, f"moved from {origin}")

    def _placeholder(self, name: str, type_name: str) -> Row:
        """Return the row of that name on which no work has begun, adding one if there is none."""
        rows = self._scope.stored[name]
        row = next((row for row in rows if not row.started), None)
        if row is None:
            row = Row(name=name, stack_id=self._scope.record.id, type=type_name, plugin="")
            row.created_at = row.updated_at = green.wall_time()
            rows.append(row)
            self._tree.save(row)
        return row

    def _resource(self, name: str) -> Task:
        scope, rows = self._scope, self._scope.stored[name]
        # Until the step names a row, a failure must leave a healthy one unharmed.
        subject = Node(scope, name, next((row for row in rows if not row.started), rows[-1]))
        action = "UPDATE" if subject.row.created else "CREATE"
        return self._stop.guarded(subject, action, functools.partial(self._settle, name))

    def _settle(self, name: str) -> Task:
        """Bring one resource in line with the template: resolve, plan, validate and build, with hooks."""
        scope, rows, hook = self._scope, self._scope.stored[name], self._stop.hook
        if name in self._untouched and (kept := [row for row in rows if row.current]):
            scope.nodes.setdefault(name, Node(scope, name, kept[0]))
            return
        if not self._run.applies(scope, name):
            return
        hooks = scope.bound.environment.hooks(name)
        if existing := [row for row in rows if row.created and row.action != "DELETE"]:
            yield from hook(Node(scope, name, existing[-1]), "pre-update", hooks)
        diagnostics = Diagnostics()
        desired = resolve(scope, name, diagnostics)
        diagnostics.raise_errors()
        assert desired is not None
        step = self._admitted_step(name, desired)
        node = step.node
        self._stop.proceed()
        validate(node, diagnostics)
        diagnostics.raise_errors()
        creating = not node.row.created
        if creating and self._record.is_api_adoption and node.path not in self._record.takeovers:
            raise HeatliteError("the data for the adoption does not name it")
        if step.old and step.row is not node.row:
            # A policy that comes with the replacement is meant for what it replaces.
            keep_policy(step.old, desired.deletion_policy)
        if creating:
            yield from hook(node, "pre-create", hooks)
            yield from self._await_providers(node)
        self._run.on_step(step)
        before = _FIELDS_OF(node.row)
        requires = sorted(scope.nodes[one].row.id for one in scope.graph[name])
        yield from self._carry_out(step, requires)
        node.row.hooks = sorted(hooks)
        if _FIELDS_OF(node.row) != before:
            self._tree.save(node.row)
        scope.nodes[name] = node
        self._run.settled.add(node.address)
        yield from hook(node, "post-create" if creating else "post-update", hooks)

    def _await_providers(self, node: Node) -> Task:
        """Wait for what the resource needs from nested stacks that run beside its own."""

        def is_due(provider: Address) -> bool:
            # The provider's stack may have ended without building it.
            owners = (provider[:depth] for depth in range(1, len(provider) + 1))
            return self._run.settled.isdisjoint(owners)

        def wait(providers: list[Address]) -> Task:
            while any(map(is_due, providers)):
                yield
                self._stop.proceed()

        awaited = node.context.awaited.get(node.address, ())
        if providers := [one for one in awaited if not self._comes_after(one, node.address)]:
            with contextlib.suppress(Timeout):
                yield from TaskRunner(wait, providers).as_task(_LONGEST_WAIT_ACROSS)

    def _comes_after(self, one: Address, other: Address) -> bool:
        """Return whether the resource at `one` cannot begin until the resource at `other` has ended."""
        depth = next(at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
        order, earlier, new = self._run.orders[Address(one[:depth])], set[str](), {one[depth]}
        while new:
            earlier |= new
            new = {required for name in new for required in order.get(name, ())} - earlier
        return other[depth] in earlier

    def _admitted_step(self, name: str, desired: DesiredResource, may_replace: bool = True) -> Step:
        """Derive the resource's step, and pass it through the gate.

        The cloud, or a value that was unknown in the plan, may call for more than the plan showed.
        """
        scope = self._scope
        step = derive(scope, name, desired)
        step.new = step.old and Node(scope, name, step.old.row, desired)
        try:
            if step.refusal is not None:
                raise step.refusal
            if step.action is Action.REPLACE and not may_replace:
                raise Refused("it would have to be replaced")
            self._gate.admit(step)
        except (InvalidValue, Refused) as refusal:
            if not self._record.going_back or step.old is None:
                raise
            # One change that cannot be undone must not stop the rollback of all the others.
            partial = partial_return(self._gate, step.old, desired)
            how = "not rolled back" if partial.action is Action.KEEP else "only partly rolled back"
            self._journal.warn(step.old, f"{how}: {refusal}")
            return partial
        if step.new is None or step.action is Action.REPLACE:
            step.new = Node(scope, name, self._placeholder(name, desired.type), desired)
        return step

    def _carry_out(self, step: Step, requires: list[str]) -> Task:
        """Record the step in the resource's row, take over its claims, and build the resource."""
        node, desired = step.node, step.node.desired
        assert desired is not None
        row, is_external = node.row, desired.external_id is not None
        claims = [] if is_external else sorted(node.resource.claims())
        if is_new := not row.started:
            (self._begin_reading if desired.plugin.endswith(EXTERNAL) else self._begin)(
                node, desired
            )
            if self._run.on_new_row:
                yield from self._run.on_new_row(node)
        elif row.action == "DELETE":
            # Its delete failed. Whatever the delete detached must be attached again, and its backup
            # will be outdated.
            row.released = node.resource.handles("reclaim")
            row.intents.pop("backup", None)
        if step.old and (step.is_normalised or (step.row is row and not is_external)):
            # Store the old claims and properties with names and ids spelt as the template now does.
            step.old.row.claims = sorted(step.held_claims())
            step.old.row.properties = step.old.resource.props.given()
            if step.is_normalised:
                step.old.touch()
        if desired.plugin.endswith(EXTERNAL):
            row.properties, row.marks = desired.properties.given(), desired.marks
        # Until the action succeeds, the object may depend on the old as well as the new.
        row.requires = sorted({*row.requires, *requires})
        row.claims = sorted({*row.claims, *claims})
        # `disowned` lets a rollback take back an object that this update makes external.
        row.disowned = is_external and (row.disowned or (row.created and not row.external))
        row.type, row.plugin = desired.type, desired.plugin
        row.deletion_policy = desired.deletion_policy
        row.external, row.region = is_external, desired.region
        self._make_current(row, self._scope.stored[node.name])
        # A row on which no work is done is saved at the end, and only if it has changed.
        is_idle = step.action is Action.KEEP and not isinstance(node.resource, StackResource)
        if not is_idle:
            self._tree.save(row)
        self._run.chosen[row] = Choice(requires, claims)
        if step.action is not Action.KEEP:
            yield from self._release_other_holders(node, claims)
        # Two resources may swap what they hold, and neither may release in the midst of its update.
        yield from self._run.turns.take(row, self._build(step, desired, is_new))
        if not is_idle:
            self._tree.save(row)

    def _build(self, step: Step, desired: DesiredResource, is_new: bool) -> Task:
        """Call the plugin's handlers that the step needs, and store the result in the row."""
        node = step.node
        row, resource, choice = node.row, node.resource, self._run.chosen[node.row]
        nested = isinstance(resource, StackResource)
        if step.row is not None and step.row.awaits and resource.handles("wait_again"):
            yield from resource.perform("wait_again", count_renewed(self._tree, step.row))
        # A `borrowed` row takes over an existing object, and an `external` one only refers to it.
        if (row.external or row.borrowed) and not row.created:
            yield from self._adopt(node)
        elif not is_new and (step.action is Action.UPDATE or (nested and row.created)):
            yield from self._update(step, desired)
        elif step.duplicates and step.action is Action.KEEP:
            # Every action begins by deleting duplicates, and "sweep" does nothing else.
            yield from resource.perform("sweep")
        if not row.created:
            row.properties, row.marks = desired.properties.given(), desired.marks
            yield from resource.create()
            row.created, row.created_by = True, self._record.id
            node.forget_attributes()
        if row.released:
            # The resource gave up a claim to another, and now takes back all that it needs.
            row.releasing = True
            yield from resource.perform("reclaim")
            row.released = row.releasing = False
        row.metadata, row.claims = desired.metadata, choice.claims
        if not (row.external or node.context.secrets.is_empty):
            row.marks = node.marked_properties()[1]
        # A child's bad output fails only whoever reads it.
        with contextlib.suppress(TemplateError):
            row.reference = node.reference()
        # What a nested stack has yet to clean up may still need the old dependencies.
        if not nested:
            row.requires = choice.requires

    def _begin(self, node: Node, desired: DesiredResource) -> None:
        """Fill in a new resource's row, before its object is created or taken over."""
        row, record = node.row, self._record
        row.plugin, row.created_by = desired.plugin, record.id
        row.properties, row.marks = desired.properties.given(), desired.marks
        row.metadata = desired.metadata
        row.action, row.status, row.interrupted = "CREATE", IN_PROGRESS, False
        row.physical_id = desired.existing_id
        row.stale_markers = row.borrowed = desired.external_id is None and bool(desired.takeover_id)
        if any(one.name in one.scope.spares for one in (node, *self._scope.owners)):
            record.spares.append(row.id)
            self._tree.save(self._tree.root)
        if takeover := node.context.takeovers.get(node.address):
            for memory in ("data", "secret_data", "intents", "signal_data", "notes"):
                getattr(row, memory).update(getattr(takeover, memory))
            if takeover.parts:
                row.data["parts"] = list(takeover.parts)

    def _begin_reading(self, node: Node, desired: DesiredResource) -> None:
        """Begin a resource that reads another stack's outputs.

        Its row is committed at once, since that keeps the other stack from being deleted. Raises
        `InvalidValue` if the delete has begun already.
        """
        if (store := self._journal.store) is None:
            return self._begin(node, desired)
        with readers_lock(store, stack_id := str(desired.external_id)):
            check_still_there(node.context, stack_id)
            self._begin(node, desired)
            self._tree.save(node.row)
            self._stop.commit()

    def _adopt(self, node: Node) -> Task:
        """Use an existing cloud object for the resource, in place of creating one."""
        node.resource.host.started("CREATE")
        if node.address in node.context.takeovers and not self._record.adopting:
            declared, given = node.resource.declared().items(), node.resource.props.given()
            if unread := [k for k, x in declared if not x.update and k not in given]:
                node.row.notes[UNREAD] = unread
        if node.resource.handles("adopt"):
            yield from node.resource.perform("adopt")
        else:
            node.resource.drift()
        node.row.created = True
        reason = f"uses the existing object {node.row.physical_id}"
        self._journal.set_state(node, "CREATE", COMPLETE, reason)

    def _update(self, step: Step, desired: DesiredResource) -> Task:
        node, row = step.node, step.node.row
        repairs, failed_check = repair.admitted(self._run, step), row.state == "CHECK_FAILED"
        # A state such as "status" is for a repair to change, and for no later update.
        states = step.repairs - desired.kind.Properties.declared().keys()
        row.attempted = sorted(step.changed - states)
        node.resource.props = desired.kind.Properties(row.properties)
        node.forget_attributes()
        yield from node.resource.update(desired.properties, row.attempted, repairs)
        row.properties, row.marks = desired.properties.given(), desired.marks
        row.attempted, row.awaits = [], {}
        node.forget_attributes()
        if self._record.drifted.pop(row.id, None):
            self._tree.save(self._tree.root)
        if failed_check and not node.has_child:
            yield from repair.check_again(self._run, node)

    def _release_other_holders(self, node: Node, claims: list[str]) -> Task:
        """Make the resources that hold any of these claims release them for this resource."""
        contested: dict[Row, set[str]] = {}
        for key in claims:
            for claimant in self._tree.claimants(key):
                choice = self._run.chosen.get(claimant)
                if claimant.region == node.region and (choice is None or key not in choice.claims):
                    contested.setdefault(claimant, set()).add(key)
        for claimant, keys in contested.items():
            yield from self._run.turns.take(claimant, self._release(claimant, keys, node))

    def _release(self, claimant: Row, keys: set[str], successor: Node) -> Task:
        """Make one resource release the claims in `keys`, which `successor` needs."""
        # A take-over that did not finish has no right to detach or delete anything.
        is_foreign = claimant.external or (claimant.borrowed and not claimant.created)
        if is_foreign or keys.isdisjoint(claimant.claims):
            return
        holder, cascade = stored_node(successor.context, claimant), self._gate.cascade
        step = Step(Action.UPDATE, holder, detail=Detail.RELEASE, releases=keys)
        if self._gate.unapproved([step]) and all(map(successor.resource.shares_claim, keys)):
            return
        if holder.resource.handles("release"):
            # The stacks around the holder count as leaving, unless the successor is in them too.
            apart = set(self._tree.lineage(claimant)) - set(self._tree.lineage(successor.row))
            holder.is_retained = cascade.why_retained(claimant, leaving=apart) is not None
            step.deleted_by_release = holder.resource.deleted_by_release(keys)
            self._gate.admit(step)
            claimant.released = claimant.releasing = True
            yield from holder.resource.perform("release", keys)
            claimant.releasing = False
            self._tree.save(claimant)
        elif claimant.created and not claimant.lost:
            what = ", ".join(sorted(keys))
            raise HeatliteError(f"{what} is held by {holder.path}, which cannot give it up")

    def _make_current(self, chosen: Row | None, rows: list[Row]) -> None:
        for row in rows:
            if row.current != (row is chosen):
                row.current = row is chosen
                self._tree.save(row)
