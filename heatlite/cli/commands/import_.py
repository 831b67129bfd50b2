"""`heatlite import`: copy a running stack from Heat, without changing its cloud objects."""

from argparse import Namespace
from typing import Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.errors import Refused


def add_to(commands: Any) -> None:
    summary = "Take a running stack out of Heat, without touching its objects."
    add = flags.command(
        commands,
        "import",
        run,
        summary,
        flags.stack_name,
        flags.show_secrets,
        flags.parameters,
        flags.project,
    )
    add("--dry-run", action="store_true", help="check and list all, and store nothing")
    add("--heat-url", metavar="URL", help="Heat's endpoint, if the catalog names another")


def run(arguments: Namespace) -> int:
    from heatlite.cli.config import Config
    from heatlite.cli.display import report
    from heatlite.cli.inputs.definition import read_definition
    from heatlite.cli.runtime.backend import open_stacks
    from heatlite.cli.runtime.operation import User

    class Importer(User):
        def hidden_values(self, names: list[str]) -> dict[str, str]:
            return _ask(names)

    config, user = Config(arguments), Importer(arguments)
    given = read_definition(Namespace(**vars(arguments), template=None, environment=[]), config)
    with open_stacks(arguments, config) as stacks:
        url, dry_run = arguments.heat_url, arguments.dry_run
        imported = stacks.import_from_heat(arguments.name, given, url, dry_run, user)
    if arguments.dry_run and arguments.format != "json":
        rows = ((one.path, one.plugin, one.physical_id) for one in imported.resources)
        terminal.show(*terminal.columns(rows))
    else:
        report.show_stack(imported.stack, arguments)
    resources = terminal.counted(len(imported.resources), "resource")
    if arguments.dry_run:
        terminal.say(f"Would import {resources}. Nothing was stored.")
    else:
        terminal.say(
            f"Imported {resources}. Heat still has its record of them, and deleting the stack there "
            "would delete them: retire it as the manual's page 'Moving from Heat' says."
        )
    return terminal.DONE


def _ask(names: list[str]) -> dict[str, str]:
    """Ask on the terminal for the values of hidden parameters, twice each."""
    import getpass

    if not terminal.can_ask():
        raise Refused(
            f"Heat does not reveal the hidden parameters {', '.join(names)}, and there is no "
            "terminal to ask on: give each with --parameter-file KEY=FILE or -P KEY=VALUE"
        )
    terminal.say("Heat does not reveal these hidden parameters. Give the values that it was given.")
    answers = {}
    for name in names:
        try:
            answers[name] = getpass.getpass(f"{terminal.clean(name)}: ")
            is_sure = getpass.getpass("Once more: ") == answers[name]
        except EOFError:
            is_sure = False
        if not is_sure:
            raise Refused(f"nothing was imported: no two answers for {name} agree")
    return answers
