"""Delivers signals to resources during an operation, and wakes the resources that wait for them.

The sender stores a signal as a `Command`, and the process that runs the stack's operation passes it
to `SignalInbox.accept`. That finds the resource (a `Node`), runs its handler on a green thread, and
records an answer for the sender. A resource in `wait` sleeps on a `Doorbell`, which rings after each
signal to that resource or to one that it depends on, such as its wait handle.

A signal stays in the store until the commit that holds its answer, so a crash only repeats it.
"""

import functools
import inspect
import math
import uuid
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar

from heatlite.engine.apply.journal import Journal
from heatlite.engine.apply.stopping import StopController
from heatlite.engine.evaluate.context import EvaluationContext
from heatlite.engine.evaluate.scope import Node, stored_node
from heatlite.engine.state.address import Address
from heatlite.errors import Refused
from heatlite.plugin.failure import ResourceFailure, describe
from heatlite.plugin.host import Wait
from heatlite.plugin.resource import Resource
from heatlite.scheduler import Cancelled, PollingTaskGroup, Task, TaskRunner, now, wall_time
from heatlite.scheduler.doorbell import Doorbell, doorbell
from heatlite.store.records import Command
from heatlite.template.faults import InvalidValue

#: The id of the signal that this green thread handles. One resource may handle several at once.
SIGNAL_ID: ContextVar[str] = ContextVar("signal_id")
_FIRST_POLL, _LONGEST_POLL = 0.25, 3.0


def may_change_stack(kind: type[Resource]) -> bool:
    """Return whether a signal to that type may change its stack, as scaling does.

    Only a `handle_signal` that is a generator can.
    """
    handler = getattr(kind, "handle_signal", None)
    return handler is not None and inspect.isgeneratorfunction(inspect.unwrap(handler))


class SignalInbox:
    """The signals that one operation is handling, and its resources that wait for a signal."""

    def __init__(self, context: EvaluationContext, journal: Journal, stop: StopController) -> None:
        #: Each resource that waits, and for what.
        self.waiting: dict[Node, str] = {}
        #: Whether a resource has accepted any signal.
        self.has_new_signals = False
        #: The resources that signals were for. The root's address stands for any.
        self.addressees: set[Address] = set()
        #: Runs a handler that may change the stack. While it is None, such a signal is left for later.
        self.react: Callable[[Node, Command], Task] | None = None
        #: Delivers any other signal.
        self.record_signal: Callable[[Node, Command], Task] = self.deliver
        self._context, self._journal, self._stop = context, journal, stop
        self._listeners: dict[str, dict[Doorbell, None]] = defaultdict(dict)
        self._waiting_at: dict[Address, list[Node]] = defaultdict(list)
        self._seen: set[int] = set()
        self._running: dict[int, TaskRunner] = {}
        context.free_later(self)

    def __bool__(self) -> bool:
        return bool(self._running)

    def accept(self, signal: Command) -> None:
        """Start to handle a stored signal on a green thread of its own, or answer it with a refusal."""
        if signal.id in self._seen or self._stop.interrupted:
            return
        self._seen.add(signal.id)
        try:
            node = self._addressee(signal)
        except (Refused, InvalidValue) as error:
            self._answer(signal, str(error), refused=True)
            return
        self.addressees.add(node.address)
        is_reaction = may_change_stack(type(node.resource)) and node not in self.waiting
        handle = self.react if is_reaction else self.record_signal
        if handle is not None:
            task = functools.partial(self._handle, handle, node, signal)
            self._running[signal.id] = runner = TaskRunner(PollingTaskGroup([task]))
            runner.start()

    def step(self) -> None:
        for number, runner in list(self._running.items()):
            if runner.step():
                del self._running[number]

    def cancel(self) -> None:
        for runner in self._running.values():
            runner.cancel()
        self._running.clear()

    def deliver(self, node: Node, signal: Command) -> Task:
        """Pass a signal to the resource's plugin, and wake the resources that wait on that resource."""
        yield from node.resource.signal(signal.arguments["details"])
        self.announce()
        node.forget_attributes()
        node.touch()
        for bell in self._listeners.get(node.row.id, ()):
            bell.ring()

    def announce(self) -> None:
        """Record that a signal may have made the stack's outputs and metadata out of date."""
        tree, self.has_new_signals = self._context.tree, True
        if not tree.root.signalled:
            tree.root.signalled = True
            tree.save(tree.root)

    def wait(self, node: Node, wait: Wait) -> Task:
        """Sleep until `wait` has nothing missing, checking after each signal. Raises at its timeout."""
        bell, sources = doorbell(), [node.row.id, *node.row.requires]
        deadline, pause = now() + wait.timeout, _FIRST_POLL
        guest = wait.guest if self._context.signal_service.plays_guests else None
        for source in sources:
            self._listeners[source][bell] = None
        self._waiting_at[node.address].append(node)
        self._stop.sleepers[bell] = None
        try:
            while (missing := wait.missing()) is not None:
                self._stop.keep_waiting(node)
                if guest is not None:
                    for resource, details in guest():
                        SIGNAL_ID.set(uuid.uuid4().hex)
                        yield from resource.signal(details)
                    guest = None
                    continue
                if now() >= deadline:
                    raise wait.expired(missing)
                if self.waiting.get(node) != missing:
                    self.waiting[node] = missing
                    row = node.row
                    self._journal.set_state(node, row.action, row.status, f"waiting for {missing}")
                bell.expect()
                bell.ring_at(min(deadline, now() + pause if wait.poll else math.inf))
                pause = min(pause * 1.5, _LONGEST_POLL)
                yield
        finally:
            self.waiting.pop(node, None)
            self._waiting_at[node.address].remove(node)
            self._stop.sleepers.pop(bell, None)
            for source in sources:
                self._listeners[source].pop(bell, None)

    def _addressee(self, signal: Command) -> Node:
        """Return the resource that a signal is for, or raise `Refused`.

        If the name has several rows (stored records), as during a replacement, the waiting one is chosen.
        """
        tree, path = self._context.tree, signal.arguments["path"]
        if signal.arguments["stack_id"] != tree.root.id:
            raise Refused("the stack has been deleted")
        row_id = signal.arguments.get("row")
        address = Address.parse(path)
        waiting = (node for node in self._waiting_at.get(address, ()) if node in self.waiting)
        node = next((node for node in waiting if row_id in (None, node.row.id)), None)
        if node is None and (row := tree.find(path)) and tree.address(row) != address:
            # The path has a dotted name without its quotes. Try again with the proper spelling.
            signal.arguments["path"] = str(tree.address(row))
            return self._addressee(signal)
        node = node or stored_node(self._context, row)
        if row_id not in (None, node.row.id):
            raise Refused(f"{path} has been replaced")
        if not node.row.started:
            raise Refused(f"{path} has not been created yet")
        if not node.resource.handles("signal"):
            raise Refused(f"{path} is of the type {node.row.type}, which takes no signals")
        return node

    def _handle(self, handle: Callable[[Node, Command], Task], node: Node, signal: Command) -> Task:
        # Include the stack's id: after an adoption, a resource may remember another store's numbers.
        SIGNAL_ID.set(f"{self._context.tree.root.id}-{signal.id}")
        try:
            yield from handle(node, signal)
        except GeneratorExit as stop:
            # A signal that was interrupted, or that changes no stack, stays unanswered for the next
            # holder of the stack's lock.
            if handle is self.react and not self._stop.interrupted:
                self._answer(signal, self._stop.reason or "it was cancelled")
            if not isinstance(stop, Cancelled):
                raise
        except Exception as error:
            own = isinstance(error, ResourceFailure) and error.path == node.path
            cause = error.__cause__ if own else error
            refused = isinstance(cause, InvalidValue | Refused)
            reason = error.reason if isinstance(error, ResourceFailure) and own else describe(error)
            self._journal.log_bug(f"a signal to {node.path}", error)
            outcome = "did not count" if refused else "failed"
            failure = ResourceFailure(node.path, "SIGNAL", cause or error)
            self._journal.report(node, f"a signal {outcome}: {reason}", failure)
            self._answer(signal, reason, refused, failure.facts.get("kind"))
        else:
            self._answer(signal, None)

    def _answer(
        self, signal: Command, error: str | None, refused: bool = False, kind: str | None = None
    ) -> None:
        answer = {"error": self._context.secrets.mask(error), "refused": refused, "kind": kind}
        answer["at"] = wall_time()
        self._context.tree.changes.answers[signal.id] = answer
