"""`heatlite adopt`: build a stack around the cloud objects of an abandoned one."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags


def add_to(commands: Any) -> None:
    summary = "Build a stack around the objects of an abandoned one."
    add = flags.command(
        commands, "adopt", run, summary, flags.stack_name, flags.show_secrets, flags.yes
    )
    add("--adopt-file", metavar="FILE", required=True, help="what abandon wrote")


def run(arguments: Namespace) -> int:
    from heatlite.cli.config import Config
    from heatlite.cli.inputs.definition import parse_json
    from heatlite.cli.runtime.operation import operate
    from heatlite.template.gather import read_text

    config, file = Config(arguments), arguments.adopt_file
    data = parse_json(read_text(file, config.settings("limits")), file)
    return operate(arguments, lambda stacks, user: stacks.adopt(arguments.name, data, user), config)
