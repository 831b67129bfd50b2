"""`heatlite hook clear`: let resources that are paused at a hook continue."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal

HOOKS = [f"{when}-{what}" for when in ("pre", "post") for what in ("create", "update", "delete")]


def add_to(commands: Any) -> None:
    hook = flags.family(commands, "hook", "Work with the hooks at which an operation pauses.")
    add = flags.command(hook, "clear", clear, "Let paused resources go on.", flags.stack_name)
    add("resources", metavar="RESOURCE", nargs="+", help="a path, as `resources` lists it")
    for name in HOOKS:
        add(f"--{name}", dest="hooks", action="append_const", const=name, help="clear this hook")


def clear(arguments: Namespace) -> int:
    from heatlite.cli.runtime.backend import open_stacks

    with open_stacks(arguments) as stacks:
        for path in arguments.resources:
            for asked in arguments.hooks or [None]:
                for hook in stacks.clear_hook(arguments.name, path, asked):
                    terminal.say(f"Cleared the hook {hook} of {path}.")
    return terminal.DONE
