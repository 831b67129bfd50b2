"""`heatlite output`: print the value of one output, unmasked, for a script to use."""

import sys
from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.errors import HeatliteError, Refused, nearest


def add_to(commands: Any) -> None:
    summary = "Print the bare value of one output."
    add = flags.command(commands, "output", run, summary, flags.stack_name, patch=False)
    add("key", metavar="KEY", help="the output's name")


def run(arguments: Namespace) -> int:
    from heatlite.cli.runtime.stored import read_stack

    stack, key = read_stack(arguments), arguments.key
    if key not in stack.outputs:
        hint = nearest(key, stack.outputs) if stack.outputs else f" (it is {stack.state})"
        raise Refused(f"stack {arguments.name!r} has no output {key!r}{hint}")
    if key in stack.output_errors:
        raise HeatliteError(f"output {key!r} failed: {stack.output_errors[key]}")
    value = (stack.outputs | stack.secret_outputs)[key]
    if value is None and key in stack.secret_outputs:
        raise Refused(f"output {key!r} holds a secret, which your role may not see")
    if arguments.format == "json":
        terminal.show_json(value)
    elif sys.stdout.isatty():
        terminal.show(*terminal.as_text(value).split("\n"))
    else:
        terminal.write(terminal.as_text(value) + "\n")
    return terminal.DONE
