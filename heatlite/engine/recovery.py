"""Lets the service continue an operation whose engine process has died or shut down.

Each stack stores a record of its last operation. `resume` reads the kind of operation from that,
and runs it again. Work that was finished is not repeated.
"""

from dataclasses import replace

from heatlite.engine import nested_update
from heatlite.engine.apply.update import may_roll_back, roll_back
from heatlite.engine.engine import Engine
from heatlite.engine.plan.consent import Requester
from heatlite.engine.plan.request import Request
from heatlite.engine.session import Outcome, Session
from heatlite.engine.signals.sending import serve
from heatlite.engine.state.loading import load_tree
from heatlite.store.operation import Phase
from heatlite.store.records import FAILED, IN_PROGRESS, Stack


def resume(engine: Engine, root: Stack, requester: Requester) -> Outcome | None:
    """Continue the stack's stored operation, or else handle its pending signals."""
    name, record = root.name, root.operation
    if not record.is_due:
        with Session(engine.services, name, requester) as session:
            serve(engine.services, session, requester)
    elif record.kind == "update_child":
        _resume_nested(engine, root, requester)
    elif record.rollback_cause is not None:
        with Session(engine.services, name, requester) as session:
            operation = session.operation(tree := session.own(), tree.root.operation)
            with requester.running(operation.stop.interrupt):
                if record.phase is Phase.ROLLBACK or may_roll_back(operation):
                    roll_back(operation)
    elif root.status == FAILED and record.kind not in ("delete_child", "delete_snapshot"):
        # The operation had failed or been cancelled, and was only waiting for work under way.
        give_up(engine, name, requester, root.reason)
    elif record.kind == "apply":
        snapshot = record.subject if record.phase is Phase.FORWARD else None
        request = Request(engine.definition(name), root.timeout_minutes, repair=record.repair)
        request = replace(request, snapshot=snapshot, targets=tuple(record.targets))
        return engine.apply(name, request, requester)
    elif record.kind in ("delete", "abandon"):
        return engine.delete(name, requester)
    elif record.subject is not None:
        outcome: Outcome = getattr(engine, record.kind)(name, record.subject, requester)
        return outcome
    else:
        return engine.perform(name, record.kind, requester)
    return None


def _resume_nested(engine: Engine, root: Stack, requester: Requester) -> None:
    record = root.operation
    child = load_tree(engine.services.store, root.name).find_nested(record.subject or "")
    if child.status == FAILED and record.rollback_cause is None:
        return give_up(engine, root.name, requester, child.reason)
    with Session(engine.services, root.name, requester) as session:
        nested_update.resume(session, record)


def give_up(engine: Engine, name: str, requester: Requester, reason: str) -> None:
    """End the stack's stored operation as failed, and leave nothing in progress."""
    with Session(engine.services, name, requester) as session:
        journal = session.journal(tree := session.own())
        journal.mark_interrupted(spare=tree.root)
        if tree.root.status == IN_PROGRESS:
            journal.set_stack_state(tree.root, tree.root.action, FAILED, reason)
        tree.root.operation.ended = True
        tree.save(tree.root)
        journal.save_now()
