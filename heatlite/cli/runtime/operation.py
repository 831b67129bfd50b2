"""Runs one operation for a user: asks for consent, shows progress, and explains how it ended."""

import contextlib
import functools
import getpass
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator

from heatlite.cli.config import Config
from heatlite.cli.display import drift, plans, report, terminal
from heatlite.cli.display.progress import Progress
from heatlite.cli.runtime.backend import open_stacks
from heatlite.engine import TAKE_OVER, Action, Drift, Plan, Requester, Result, Stacks
from heatlite.errors import Refused
from heatlite.scheduler import green, now, sharing
from heatlite.store.records import Event, StoreError

_AGAIN = "run the same command again"


def operate(
    arguments: Namespace,
    work: Callable[[Stacks, Requester], Result],
    config: Config | None = None,
    user: "User | None" = None,
) -> int:
    """Run `work` on the stacks, print the stack and how the operation ended, and return the status."""
    began, user = now(), user or User(arguments)
    with open_stacks(arguments, config) as stacks:
        try:
            outcome = work(stacks, user)
        except StoreError as error:
            if not user.has_begun:
                raise
            raise StoreError(f"{error}\nTo continue: remove the cause, and {_AGAIN}") from error
    calls = terminal.counted(outcome.cloud_calls, "cloud call")
    stack, seconds = outcome.stack, now() - began - user.seconds_asking
    try:
        report.show_stack(stack, arguments)
    finally:
        terminal.say(
            *(f"Left in the cloud: {path} {physical_id}" for path, physical_id in outcome.retained),
            f"{stack.state} in {seconds:.1f} s, with {calls}.",
        )
        if stack.failed:
            terminal.say(*_explanation(outcome, arguments, user.has_interrupted))
    return terminal.FAILED if stack.failed else terminal.DONE


def _explanation(outcome: Result, arguments: Namespace, interrupted: bool) -> list[str]:
    """Return the lines that say why an operation failed, and what to run next."""
    stack, command = outcome.stack, functools.partial(report.command_line, arguments)
    if outcome.stopped_by == TAKE_OVER:
        # A newer command has taken the stack over. Running this one again would undo its work.
        return [f"heatlite: {stack.reason}"]
    if stack.action == "CHECK":
        steps = [("To put it right:", command("apply", stack.name, "--repair"))]
    else:
        was_stopped = interrupted or outcome.stopped_by is not None
        steps = [("To continue:", _AGAIN if was_stopped else f"remove the cause, and {_AGAIN}")]
    steps += [("To see what happened:", command("events", stack.name))]
    if not stack.was_built and stack.action != "DELETE":
        steps += [("To remove the stack:", command("delete", stack.name))]
    if arguments.format != "json" and sys.stdout.isatty() and sys.stderr.isatty():
        # The stack has just been shown on the same terminal, with its failure.
        return terminal.columns(steps)
    facts = terminal.columns([*report.failure_facts(stack), *steps], "  ")
    return [f"heatlite: {stack.reason}", *facts]


class User(Requester):
    """Shows an operation's plan and progress to the user, and asks for their consent."""

    def __init__(self, arguments: Namespace) -> None:
        # A container may run under a user id that has no name.
        with contextlib.suppress(KeyError, OSError):
            self.user = getpass.getuser()
        self.agrees_to_all = arguments.yes
        self.seconds_asking = 0.0
        self.has_begun = self.has_interrupted = False
        self._arguments = arguments
        self._progress = Progress(arguments.name) if terminal.can_redraw() else None
        self._display = contextlib.ExitStack()

    def warn(self, message: str) -> None:
        terminal.say(*plans.warning_lines(message))

    def drifted(self, found: list[Drift]) -> None:
        # A saved plan has settled whether it repairs.
        repairs = self._arguments.repair or bool(self._arguments.plan)
        terminal.say(*drift.before_plan(found, repairs))

    def confirm(self, plan: Plan) -> None:
        terminal.say(*plans.as_lines(plan))
        if not self.agrees_to_all:
            self._ask()
        if self._progress is not None:
            for change in plan.changes:
                if change.action is Action.DELETE:
                    self._progress.expect(change.path, change.type)

    @contextlib.contextmanager
    def running(self, interrupt: Callable[[], None]) -> Iterator[None]:
        self.has_begun = True
        with sharing.enabled(), green.on_termination(lambda: self._stop(interrupt)), self._display:
            if self._progress is not None:
                from heatlite.cli.display.live import LiveTree

                self._display.enter_context(LiveTree(self._progress))
            yield

    def event(self, event: Event) -> None:
        if self._progress is not None:
            self._progress.record(event)
        elif event.action != "INIT" or event.reason:
            terminal.say(report.event_line(event))

    def _ask(self) -> None:
        if not terminal.can_ask():
            raise Refused(
                "nothing was changed: this needs consent, and there is no terminal to ask on; "
                "give --yes to agree"
            )
        asked = now()
        if not terminal.agrees("Go ahead?"):
            raise Refused("nothing was changed")
        self.seconds_asking += now() - asked

    def _stop(self, interrupt: Callable[[], None]) -> None:
        """Handle Ctrl-C: the first asks the operation to stop, and the second ends the process."""
        if self.has_interrupted:
            # Exit at once. That is as safe as any crash, and the only way out of a call that hangs.
            self._display.close()
            terminal.say("heatlite: interrupted; run the same command again to continue")
            os._exit(terminal.FAILED)
        self.has_interrupted = True
        terminal.say("Stopping once the calls under way are answered. Ctrl-C again stops now.")
        interrupt()
