"""Asks the user to approve a plan that would replace, delete or erase something.

`Requester` is the engine's interface to its caller, which the command line and the service
implement. `agree` plans, asks the requester, and takes the stack's lock.
"""

import contextlib
import hashlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from heatlite.engine.plan.describe import Plan, describe, refusal_of, warnings_of
from heatlite.engine.plan.drift import Drift
from heatlite.engine.plan.proposal import Proposal
from heatlite.engine.state.lock import Ownership
from heatlite.engine.state.preconditions import Busy
from heatlite.errors import Refused
from heatlite.store.records import Event, Stack


class Observer:
    """Receives an operation's warnings and events. This base class ignores them."""

    def accepted(self, root: Stack) -> None:
        """The store now says that the operation is in progress. This may be called twice."""

    def warn(self, message: str) -> None:
        """Called with something that the user should know, and that does not stop the operation."""

    def event(self, event: Event) -> None:
        """Called with each change of state.

        `INIT_COMPLETE` announces a resource that has yet to start. This must not let other green
        threads run.
        """


class Requester(Observer):
    """The caller of an operation, who is told of its progress and answers its questions.

    The command line and the service subclass it. This base class agrees to everything.
    """

    user: str | None = None
    #: Whether the request came through Heat's API. Nobody can then be asked, and the operation is
    #: finished even after a crash.
    unattended = False
    #: With `--remote`, the name under which the client follows the operation. The service finishes
    #: such an operation after a crash.
    ticket: str | None = None
    #: Whether `confirm` is sure to agree, so that a service need not wait for it.
    agrees_to_all = False
    #: Whether its apply or delete stops the work that is running, rather than give way to it.
    supersedes = True
    #: Whether it continues the stored operation of a process that has died or shut down.
    continues = False

    def check(self, root: Stack) -> None:
        """Called before any running work is stopped, and again before the operation begins.

        It may raise to refuse the operation, and may change the stack's record.
        """

    def drifted(self, found: list[Drift]) -> None:
        """Called with the drift that an apply has found, before any question."""

    def confirm(self, plan: Plan) -> None:
        """Called before anything is replaced, deleted or erased. Raises `Refused` to decline."""

    def save(self, data: dict[str, Any]) -> None:
        """Keep the data for `adopt`, with its secrets in clear, before an abandon forgets it."""
        raise Refused("there is nowhere to save the stack's data")

    def hidden_values(self, names: list[str]) -> dict[str, str]:
        """Give the values of the parameters that Heat hides from an import."""
        raise Refused(f"Heat does not reveal the hidden parameters {', '.join(names)}")

    def running(self, interrupt: Callable[[], None]) -> AbstractContextManager[object]:
        """Entered for as long as things are being changed. `interrupt()` stops that cleanly."""
        return contextlib.nullcontext()


#: For the service's previews and cancels, which start no operation.
UNATTENDED = Requester()
UNATTENDED.unattended = True


def confirm(requester: Requester, proposal: Proposal) -> None:
    """Show the plan to the requester, who raises `Refused` to decline.

    A remote user answers while the stack is not locked. The plan's consent keys therefore tie the
    answer to these losses, and to the stack as it is now.
    """
    root, plan = proposal.context.tree.root, describe(proposal)
    version = f"{root.id} {root.epoch}" if root.epoch else "new"
    keys = (f"{version} {key}".encode(errors="replace") for key in proposal.needing_consent())
    plan.consent_keys = sorted(hashlib.sha256(key).hexdigest()[:32] for key in keys)
    requester.confirm(plan)


def agree(
    lock: Ownership, propose: Callable[[], Proposal], requester: Requester, supersedes: bool = True
) -> Proposal:
    """Plan, get consent, take the stack's lock, and return the approved proposal.

    If another command holds the lock, it is stopped only once consent is given. The stack is then
    planned again, and the requester is asked about anything new.
    """
    agreed: set[str] = set()
    warned: set[str] = set()
    shown: list[Drift] = []

    def ask() -> Proposal:
        proposal = propose()
        requester.check(proposal.context.tree.root)
        if refusal := refusal_of(proposal):
            raise Refused(refusal)
        if not requester.unattended:
            if found := [one for one in proposal.found.drift.values() if one not in shown]:
                requester.drifted(found)
                shown.extend(found)
            for warning in warnings_of(proposal):
                if warning not in warned:
                    requester.warn(warning)
                    warned.add(warning)
            # The questions of an operation that is continued were answered before it began.
            agreed.update(proposal.questions if requester.continues else ())
            if (needed := proposal.needing_consent()) - agreed:
                confirm(requester, proposal)
                agreed.update(needed)
        proposal.approve()
        return proposal

    if not lock.try_acquire(requester.continues):
        if not (supersedes and requester.supersedes):
            raise Busy(lock.name, lock.holder())
        ask()
        who = f" ({holder})" if (holder := lock.holder()) else ""
        requester.warn(f"another command{who} is working on this stack: stopping it first")
        lock.take_over()
    return ask()
