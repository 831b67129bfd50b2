"""`heatlite import`: copy a running stack from Heat, without changing its cloud objects."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from heatlite.cli import flags
from heatlite.cli.display import terminal
from heatlite.errors import Refused

if TYPE_CHECKING:
    from heatlite.cli.config import Config
    from heatlite.engine import Stacks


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
    add("--retire", action="store_true", help="then have Heat abandon it, even if imported earlier")


def run(arguments: Namespace) -> int:
    from heatlite.cli.config import Config
    from heatlite.cli.runtime.backend import open_stacks

    if arguments.retire and arguments.dry_run:
        raise Refused("--retire changes Heat, so it cannot be part of a --dry-run")
    config = Config(arguments)
    with open_stacks(arguments, config) as stacks:
        name = arguments.name
        if not (arguments.retire and stacks.is_held_by_heat(name)):
            name = _import(arguments, config, stacks)
        if arguments.retire:
            for one in stacks.retire_in_heat(name):
                terminal.say(f"Heat made {one} after the import, and no stack manages it now.")
            terminal.say("Heat no longer has a record of the stack.")
        elif not arguments.dry_run:
            terminal.say(
                "Heat still has its record of them, and deleting the stack there would delete them: "
                "run this again with --retire, or do as the manual's page 'Coming from Heat' says."
            )
    return terminal.DONE


def _import(arguments: Namespace, config: "Config", stacks: "Stacks") -> str:
    """Import the stack, which the user may have named by its id, and return its name."""
    from heatlite.cli.display import report
    from heatlite.cli.inputs.definition import read_definition
    from heatlite.cli.runtime.operation import User
    from heatlite.engine import Destination

    class Importer(User):
        def hidden_values(self, names: list[str]) -> dict[str, str]:
            return _ask(names)

    given = read_definition(Namespace(**vars(arguments), template=None, environment=[]), config)
    service = None
    if arguments.project:
        domain = config.settings("stack_domain").stack_user_domain_name
        service = Destination(config.settings("api").public_url, bool(domain))
    url, dry_run, user = arguments.heat_url, arguments.dry_run, Importer(arguments)
    imported = stacks.import_from_heat(arguments.name, given, url, dry_run, user, service)
    if dry_run and arguments.format != "json":
        rows = ((one.path, one.plugin, one.physical_id) for one in imported.resources)
        terminal.show(*terminal.columns(rows))
    else:
        report.show_stack(imported.stack, arguments)
    resources = terminal.counted(len(imported.resources), "resource")
    would = f"Would import {resources}. Nothing was stored."
    terminal.say(would if dry_run else f"Imported {resources}.")
    return imported.stack.name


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
