"""`heatlite drift`: list how the cloud differs from what the stack last applied."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal


def add_to(commands: Any) -> None:
    summary = "List what was changed or deleted behind heatlite's back."
    flags.command(commands, "drift", run, summary, flags.stack_name, flags.exit_code)


def run(arguments: Namespace) -> int:
    from heatlite.cli.display import drift, report
    from heatlite.cli.runtime.backend import open_stacks
    from heatlite.engine import drift_as_json

    with open_stacks(arguments) as stacks:
        found = stacks.drift(arguments.name)
    if arguments.format == "json":
        terminal.show_json(drift_as_json(found))
    elif found:
        terminal.show(*drift.as_lines(found))
        if drift.is_repairable(found):
            repair = report.command_line(arguments, "apply", arguments.name, "--repair")
            terminal.say(f"To put it right: {repair}")
    else:
        terminal.show(f"Stack {arguments.name} has not drifted.")
    return terminal.DIFFERS if arguments.exit_code and found else terminal.DONE
