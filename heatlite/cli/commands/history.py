"""`heatlite history`: list who has changed a stack, or show the plan of one such change."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from heatlite.cli import flags
from heatlite.cli.display import terminal

if TYPE_CHECKING:
    from heatlite.engine import Plan, RevisionView


def add_to(commands: Any) -> None:
    summary = "List a stack's revisions: who changed what, and when."
    add = flags.command(commands, "history", run, summary, flags.stack_name, patch=False)
    text = "show the plan that this revision carried out"
    add("--revision", metavar="N", type=flags.whole_number, help=text)


def run(arguments: Namespace) -> int:
    from heatlite.cli.display import report
    from heatlite.cli.runtime.backend import open_stacks

    with open_stacks(arguments) as stacks:
        if arguments.revision is not None:
            return _show_plan(arguments, *stacks.revision(arguments.name, arguments.revision))
        found = [_as_json(revision) for revision in stacks.history(arguments.name)]
    keys = ("revision", "time", "user", "action", "status", "summary", "message")
    return report.show_table(arguments, found, {key: key.upper() for key in keys})


def _show_plan(arguments: Namespace, revision: RevisionView, plan: Plan | None) -> int:
    from heatlite.cli.display import drift, plans
    from heatlite.engine import Plan, plan_as_json

    facts = _as_json(revision)
    if arguments.format == "json":
        terminal.show_json(facts | plan_as_json(plan or Plan(arguments.name)))
        return terminal.DONE
    if plan is not None:
        del facts["summary"]
    terminal.show(*terminal.columns((f"{k.capitalize()}:", v) for k, v in facts.items() if v))
    if plan is not None:
        terminal.show("", *drift.before_plan(plan.drift, repairs=True), *plans.as_lines(plan))
        terminal.say(*(line for one in plan.warnings for line in plans.warning_lines(one)))
    return terminal.DONE


def _as_json(revision: RevisionView) -> dict[str, Any]:
    from heatlite.store.records import timestamp

    facts = dict(vars(revision), time=timestamp(revision.time))
    return {"revision": facts.pop("number"), **facts}
