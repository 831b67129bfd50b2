"""`heatlite apply`: create or update a stack, or continue an interrupted change."""

from __future__ import annotations

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from heatlite.cli import flags

if TYPE_CHECKING:
    from heatlite.engine import Requester, Result, Stacks


def add_to(commands: Any) -> None:
    summary = "Create or update a stack, or continue an interrupted change."
    shared = flags.stack_name, flags.show_secrets, flags.desired_state, flags.yes
    add = flags.command(commands, "apply", run, summary, *shared)
    minutes = flags.amount_of("minutes")
    add("--timeout", metavar="MINUTES", type=minutes, help="fail after this long")
    add("--plan", metavar="FILE", help="do exactly what plan --out saved, without asking")
    add("--rollback", action="store_true", help="on failure, go back to the last good state")


def run(arguments: Namespace) -> int:
    from heatlite.cli.config import Config
    from heatlite.cli.inputs.request import read_request, read_saved_plan
    from heatlite.cli.runtime.operation import operate
    from heatlite.engine import RunOptions

    config, name = Config(arguments), arguments.name
    options = RunOptions(arguments.timeout, arguments.rollback, arguments.message)

    def work(stacks: Stacks, user: Requester) -> Result:
        if arguments.plan:
            saved = read_saved_plan(arguments)
            return stacks.apply_saved(name, saved, arguments.plan, options, user)
        return stacks.apply(name, read_request(arguments, config), options, user)

    # Whoever gives a saved plan has reviewed it, so there is no need to ask again.
    arguments.yes |= bool(arguments.plan)
    return operate(arguments, work, config)
