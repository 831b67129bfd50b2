"""`heatlite plan`: show what `apply` would change, and optionally save that plan."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.errors import Refused


def add_to(commands: Any) -> None:
    summary = "Show what apply would change."
    add = flags.command(
        commands, "plan", run, summary, flags.stack_name, flags.desired_state, flags.exit_code
    )
    add("--show-origins", action="store_true", help="say where each parameter's value came from")
    add("--out", metavar="FILE", help="save the plan, for apply --plan")


def run(arguments: Namespace) -> int:
    from heatlite.cli.config import Config
    from heatlite.cli.display import drift, plans, report
    from heatlite.cli.inputs import plan_files
    from heatlite.cli.inputs.request import read_request
    from heatlite.cli.runtime.backend import open_stacks
    from heatlite.engine import plan_as_json

    config = Config(arguments)
    request = read_request(arguments, config)
    with open_stacks(arguments, config) as stacks:
        if arguments.out is None:
            proposed = stacks.plan(arguments.name, request)
        else:
            saved = stacks.save_plan(arguments.name, request, arguments.message)
            proposed = saved.plan
            if saved.file is not None:
                plan_files.write(arguments.out, saved.file)
    origins = proposed.parameter_origins
    if arguments.format == "json":
        asked_for = {"parameter_origins": origins} if arguments.show_origins else {}
        terminal.show_json(plan_as_json(proposed) | asked_for)
    else:
        if arguments.show_origins:
            terminal.show("Parameters come from:", *terminal.columns(origins.items(), "  "))
        terminal.show(*drift.before_plan(proposed.drift, request.repair), *plans.as_lines(proposed))
        terminal.say(*(line for one in proposed.warnings for line in plans.warning_lines(one)))
    if proposed.refusal is not None:
        raise Refused(proposed.refusal)
    if arguments.out is not None:
        line = report.command_line(arguments, "apply", arguments.name, "--plan", arguments.out)
        terminal.say(f"To do exactly this: {line}")
    return (
        terminal.DIFFERS
        if arguments.exit_code and (proposed.changes or proposed.outputs)
        else terminal.DONE
    )
