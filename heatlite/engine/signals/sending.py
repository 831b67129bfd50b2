"""Sends a signal to a resource, and waits until it has been handled.

The signal is stored as a command for whichever process holds the stack's lock. If none does, the
sender takes the lock and handles the stack's pending signals itself, in `serve`.
"""

import contextlib
import sys
from typing import Any

from heatlite.engine.apply.history import History
from heatlite.engine.apply.journal import Journal
from heatlite.engine.apply.operation import Operation
from heatlite.engine.evaluate.services import EngineServices
from heatlite.engine.plan.consent import Requester
from heatlite.engine.signals.dispatch import SignalDispatcher
from heatlite.engine.signals.record_only import SignalRecorder, are_record_only
from heatlite.engine.state.address import Address
from heatlite.engine.state.lock import SIGNAL, Ownership
from heatlite.engine.state.partial_tree import PartialTree
from heatlite.engine.state.tree import Tree
from heatlite.errors import HeatliteError, Refused
from heatlite.scheduler import TaskRunner, now, sleep
from heatlite.store.records import ANSWER, Stack

_POLL, _LONG_POLL = 0.05, 1.0
_EXPLAIN_WAIT_AFTER = 5.0


class SignalRefused(Refused):
    """A resource rejected a signal. `kind` names the cause, if the API has a special reply for it."""

    def __init__(self, message: str, kind: str | None) -> None:
        super().__init__(message)
        self.kind = kind


def send(services: EngineServices, root: Stack, requester: Requester, **signal: Any) -> None:
    """Commit the signal and wait for its answer. If no process holds the lock, handle it here."""
    store, name = services.store, root.name
    ticket = store.post(name, SIGNAL, stack_id=root.id, user=requester.user, **signal)
    requester.accepted(root)
    began = now()
    explain_at: float | None = began + _EXPLAIN_WAIT_AFTER
    ownership = Ownership(store, name)
    while (command := store.command(ticket)) is not None and command.kind != ANSWER:
        with ownership:
            is_ours = ownership.try_acquire_for_signals()
            if is_ours and serve(services, ownership, requester):
                continue
        if explain_at is not None and now() >= explain_at:
            who = f" ({holder})" if (holder := ownership.holder()) else ""
            requester.warn(
                f"the signal is stored, and waits for the command that holds the stack{who}"
            )
            explain_at = None
        # Nobody works on a stack whose operation waits for an engine, so its lock is best left free.
        is_waiting = is_ours and any(one.operation.is_due for one in store.roots(name))
        # Poll less often as the wait grows, since a resize takes minutes.
        pause = min(max(_POLL, (now() - began) / 10), _LONG_POLL)
        TaskRunner(sleep, _LONG_POLL if is_waiting else pause)()
    if command is None:
        raise Refused(f"the signal did not count: stack {name!r} has been deleted")
    store.drop_commands([command])
    if command.arguments["refused"]:
        cause = f"the signal did not count: {command.arguments['error']}"
        raise SignalRefused(cause, command.arguments.get("kind"))
    if command.arguments["error"] is not None:
        raise HeatliteError(f"the signal was accepted, but failed: {command.arguments['error']}")


def serve(
    services: EngineServices,
    ownership: Ownership,
    requester: Requester,
    after: Operation | None = None,
) -> Tree | None:
    """Take the stack's lock, handle signals until none is pending, and release the lock.

    `after` is the operation that this process has just ended, if any. Return the stack's tree, or
    None if there was nothing to do.
    """
    store, name, tree = services.store, ownership.name, None
    # The resources whose signals have yet to reach the outputs and the metadata.
    news = {Address()} if after and after.inbox.has_new_signals else set()
    while ownership.try_acquire_for_signals():
        pending = ownership.signals()
        if not (roots := store.roots(name)):
            store.drop_commands(pending)
        elif pending or news:
            # After an operation, these events count as its own, so none of those are pruned.
            events_kept = sys.maxsize if after else services.settings.events_kept
            part = PartialTree(store, roots[0])
            is_record_only = not news and are_record_only(services, part, pending)
            if roots[0].operation.is_due and not is_record_only:
                # Whichever engine takes up the operation handles them, as if it were running now.
                break
            services.connect(tree := part)
            history = History(store, tree, services.settings.revisions_kept)
            journal = Journal(store, tree, requester, events_kept, history)
            dispatcher = (
                SignalRecorder(services, journal, part)
                if is_record_only
                else SignalDispatcher(services, journal)
            )
            stop, inbox = dispatcher.stop, dispatcher.inbox
            inbox.has_new_signals = bool(news)
            inbox.addressees = news or ({Address()} if tree.root.signalled else set())
            with requester.running(stop.interrupt) if pending else contextlib.nullcontext():
                dispatcher()
            if stop.reason is not None and stop.stopped_by is None:
                cause = "interrupted" if stop.interrupted else tree.secrets.mask(stop.reason)
                raise HeatliteError(f"{cause}; the next command handles any signal that is left")
            # Only a dispatcher can resolve the outputs again.
            is_unfinished = is_record_only and inbox.has_new_signals and stop.reason is None
            if news := inbox.addressees if is_unfinished else set():
                continue
        ownership.release()
        # A signal that came just before the release found the stack locked, and its sender may be
        # gone.
        if not ownership.signals():
            break
    return tree
