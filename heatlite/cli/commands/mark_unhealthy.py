"""`heatlite mark-unhealthy`: mark a resource for replacement by the next apply."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal


def add_to(commands: Any) -> None:
    summary = "Have the next apply replace a resource."
    add = flags.command(
        commands, "mark-unhealthy", run, summary, flags.stack_name, flags.resource_path
    )
    add("reason", metavar="REASON", nargs="?", default="marked by the user", help="why")
    add("--reset", action="store_true", help="take the mark off")


def run(arguments: Namespace) -> int:
    from heatlite.cli.runtime.backend import open_stacks

    reason = None if arguments.reset else arguments.reason
    with open_stacks(arguments) as stacks:
        stacks.mark_unhealthy(arguments.name, arguments.resource, reason)
    fate = "is not marked unhealthy" if arguments.reset else "will be replaced by the next apply"
    terminal.say(f"{arguments.resource} {fate}.")
    return terminal.DONE
