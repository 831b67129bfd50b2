"""Updates a nested stack directly, as Heat's API allows. The root keeps its status and its template.

The nested stack stores the definition that it was given, and is read by that definition until its
parent next updates it.
"""

import dataclasses
import functools
import json
from typing import Any

from heatlite.engine.apply.executor import Executor
from heatlite.engine.apply.operation import Operation
from heatlite.engine.apply.update import clean_up_after_apply
from heatlite.engine.evaluate.binding import bind_child
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.outputs import as_built, renewed_outputs
from heatlite.engine.evaluate.scope import Node, Scope
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.evaluate.walk import AsBuilt
from heatlite.engine.plan.consent import agree
from heatlite.engine.plan.planner import Planner
from heatlite.engine.plan.proposal import Proposal, propose_part
from heatlite.engine.plan.request import Request
from heatlite.engine.plan.restart import begin_rollback
from heatlite.engine.query.group_templates import group_template
from heatlite.engine.session import Outcome, Session
from heatlite.engine.state import definitions, loading, preconditions
from heatlite.engine.state.log import masking_errors
from heatlite.errors import Refused
from heatlite.plugin.stack import StackResource
from heatlite.scheduler import Task
from heatlite.store.operation import OperationRecord, Phase
from heatlite.store.records import Stack
from heatlite.template.definition import Definition

#: The file name given to a nested template that has no file, such as a group's.
_WRITTEN = "<template>"


def nested_definition(scope: Scope) -> Definition:
    """Return a nested stack's present definition, with all the files that it can see.

    A direct update amends this.
    """
    bound = scope.bound
    around, name = bound.library.definition, bound.template.file
    if scope.record.direct_target is not None:
        return around
    files = dict(around.files)
    if bound.template.source is None or name not in files:
        name = _WRITTEN
        files[name] = json.dumps(bound.template.source or group_template(scope), default=str)
    given = {key: bound.parameters[key] for key in bound.given if key in bound.parameters}
    layers = around.environments if scope.record.last_edit else ()
    return Definition(name, files, layers, given, fetched=around.fetched)


def update(session: Session, child_id: str, request: Request | None) -> Outcome:
    """Apply the request's definition to the nested stack. Without a request, continue after a crash."""
    propose = functools.partial(_propose, session, child_id, request)
    proposal = agree(session, propose, session.requester, supersedes=False)
    planned = proposal.context
    tree, record = planned.tree, planned.operation
    operation = session.operation(tree, record)
    operation.context.nested_needs, operation.context.awaited = (
        planned.nested_needs,
        planned.awaited,
    )
    _converge(session, operation, tree.find_nested(child_id), proposal)
    if operation.stop.reason and operation.stop.rolls_back:
        operation = _roll_back(session, Operation(session.services, operation.journal, record))
    return session.conclude(operation)


def resume(session: Session, record: OperationRecord) -> Outcome:
    """Continue the stored update, or its rollback."""
    assert record.subject is not None
    if record.rollback_cause is None:
        return update(session, record.subject, None)
    tree = session.own()
    return session.conclude(_roll_back(session, session.operation(tree, tree.root.operation)))


def _propose(session: Session, child_id: str, request: Request | None) -> Proposal:
    services = session.services
    tree = loading.load_tree(services.store, session.name)
    root, child, record = tree.root, tree.find_nested(child_id), tree.root.operation
    preconditions.check_usable(root)
    preconditions.check_not_suspended(root)
    if record.moves or record.takeovers or record.restores:
        preconditions.check_settled(root)
    services.connect(tree)
    if request is not None:
        record = session.asked(record.successor("update_child", "UPDATE"))
    with masking_errors(tree.secrets):
        owner = _owner(services, services.context(tree, record), child)
        if request is not None:
            _set_target(owner, record, request)
        planner = Planner(owner.context)
        with owner.context.library.totalling():
            planner.plan_stack(scope := _bind(owner))
        if scope.bound.library.environment().event_sinks:
            raise Refused("event_sinks belong in the environment of the root stack")
        return propose_part(services, planner)


def _set_target(owner: Node, record: OperationRecord, request: Request) -> None:
    """Note the request in the operation's record and the nested stack's. Nothing is committed."""
    child = owner.child_record
    assert owner.child_scope is not None
    record.subject, record.rollback = child.id, request.rollback
    if child.direct_target is None:
        child.direct_last_good = _stored_form(owner, nested_definition(owner.child_scope))
    child.direct_target = _stored_form(owner, request.definition)
    child.rolls_back, child.tags = request.rollback, list(request.tags or ())
    child.timeout_given = int(request.timeout_minutes) if request.timeout_minutes else None


def _stored_form(owner: Node, definition: Definition) -> dict[str, Any]:
    """The definition as plain data, without the files that the parent stack has too."""
    around = owner.scope.bound.library.definition.files
    own = {name: text for name, text in definition.files.items() if around.get(name) != text}
    return dataclasses.asdict(dataclasses.replace(definition, files=own, unreadable={}))


def _converge(
    session: Session, operation: Operation, child: Stack, proposal: Proposal | None = None
) -> None:
    """Bring the nested stack to its stored target, and clean up within it."""
    run, tree, record = operation.execution, operation.tree, operation.record
    operation.stop.subject = child

    def converge() -> Task:
        owner = _owner(session.services, operation.context, child)
        scope = owner.child_scope = _bind(owner)
        assert isinstance(owner.resource, StackResource)
        owner.resource.child_edited(list(scope.bound.resources))
        yield from Executor(run, scope)()
        record.phase = Phase.CLEAN_UP if record.phase is Phase.FORWARD else record.phase
        child.direct_last_good = child.direct_target
        tree.save(child)
        tree.save(tree.root)
        yield from clean_up_after_apply(operation, owner.open_child())

    minutes = child.timeout_given or tree.root.timeout_minutes
    reason = record.rollback_cause and f"Rolled back after: {record.rollback_cause}"
    with session.running(operation, minutes, proposal, reason):
        # What the cloud deleted along with an old resource is made again.
        while operation.run(converge) and run.has_lost_rows:
            run.has_lost_rows = False
        if not operation.stop.interrupted:
            context = session.services.context(tree)
            tree.root.outputs = renewed_outputs(_root_as_built(session.services, context))


def _roll_back(session: Session, operation: Operation) -> Operation:
    record = operation.record
    assert record.subject is not None
    child = operation.tree.find_nested(record.subject)
    record.action, child.direct_target = "ROLLBACK", child.direct_last_good
    begin_rollback(operation.context)
    _converge(session, operation, child)
    return operation


def _root_as_built(services: EngineServices, context: EvaluationContext) -> Scope:
    definition = definitions.latest_definition(services.store, context.tree.root)
    assert definition is not None
    return as_built(context, definition, AsBuilt())


def _owner(services: EngineServices, context: EvaluationContext, child: Stack) -> Node:
    """Return the node of the resource that owns the nested stack, with the stacks above it evaluated."""
    scope: Scope | None = _root_as_built(services, context)
    row = context.tree.row(child.owner_id or "")
    assert row is not None
    for step in context.tree.lineage(row):
        node = scope.nodes.get(step.name) if scope else None
        if node is None or node.row is not step or node.child_scope is None:
            cause = "the template of its parent no longer leads to it"
            raise Refused(f"stack {child.name!r} cannot be updated: {cause}")
        scope = node.child_scope
    assert node is not None
    return node


def _bind(owner: Node) -> Scope:
    assert isinstance(owner.resource, StackResource)
    return bind_child(owner, owner.resource.child_definition(), as_built=True)
