"""`heatlite signal`: send a signal to a resource."""

import argparse
from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal


def add_to(commands: Any) -> None:
    summary = "Send a signal to a resource, such as a wait handle or a scaling policy."
    flags.command(commands, "signal", run, summary, flags.stack_name, flags.resource_path, _payload)


def _payload(parser: argparse.ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--data", metavar="JSON", help="what the signal says")
    add("--data-file", metavar="FILE", help="the same, from a file")


def run(arguments: Namespace) -> int:
    from heatlite.cli.config import Config
    from heatlite.cli.inputs.definition import parse_json
    from heatlite.cli.runtime.backend import open_stacks
    from heatlite.cli.runtime.operation import User
    from heatlite.template.gather import read_text

    config, file = Config(arguments), arguments.data_file
    text = arguments.data if file is None else read_text(file, config.settings("limits"))
    details = None if text is None else parse_json(text, file or "--data")
    with open_stacks(arguments, config) as stacks:
        stacks.signal(arguments.name, arguments.resource, details, User(arguments))
    terminal.say(f"{arguments.resource} has handled the signal.")
    return terminal.DONE
